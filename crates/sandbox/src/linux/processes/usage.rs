//! What a sandbox's processes hold, as `/proc` tells it.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use rustix::fs::{RawDir, readlinkat_raw};

use super::Tid;
use crate::readings::Usage;

pub(crate) fn of(processes: &[Tid], total: usize) -> Usage {
    let descriptors =
        processes.iter().filter_map(|process| std::fs::read_dir(format!("/proc/{process}/fd")).ok());
    Usage {
        processes: total as u64,
        descriptors: descriptors.flatten().count() as u64,
        memory_bytes: processes.iter().filter_map(|process| status_bytes(*process, "RssAnon:")).sum(),
    }
}

/// As the sandbox's own `/proc` lists them, which is a mount that the target cannot replace.
pub(crate) fn process_total(init: Tid) -> usize {
    let entries = std::fs::read_dir(format!("/proc/{init}/root/proc")).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit)).count()
}

pub(crate) fn take_peak(process: Tid) -> Option<u64> {
    const RESET_PEAK: &str = "5";
    let peak = status_bytes(process, "VmHWM:");
    let _ = std::fs::write(format!("/proc/{process}/clear_refs"), RESET_PEAK);
    peak
}

/// The number in one line of `/proc/TID/status`.
pub(crate) fn status_field<T: FromStr>(tid: Tid, field: &str) -> Option<T> {
    field_in(&format!("/proc/{tid}/status"), field)
}

fn status_bytes(process: Tid, field: &str) -> Option<u64> {
    Some(status_field::<u64>(process, field)? * 1024)
}

fn field_in<T: FromStr>(file: &str, field: &str) -> Option<T> {
    let bytes = std::fs::read(file).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    text.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next())?.parse().ok()
}

#[allow(unsafe_code)]
pub(crate) fn cpu_clock(process: Tid) -> Option<Duration> {
    let mut clock = 0;
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: each call writes only to the local that it is lent.
    let is_read = unsafe {
        libc::clock_getcpuclockid(process, &raw mut clock) == 0
            && libc::clock_gettime(clock, &raw mut time) == 0
    };
    is_read.then(|| Duration::new(time.tv_sec.unsigned_abs(), time.tv_nsec as u32))
}

/// The sum of some fields of `/proc/PID/stat`, numbered as in proc(5).
fn stat_field(process: Tid, fields: &[usize]) -> u64 {
    let bytes = std::fs::read(format!("/proc/{process}/stat")).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    // The name may hold anything, parentheses included.
    let words: Vec<&str> = text.rsplit(')').next().unwrap_or_default().split_whitespace().collect();
    fields.iter().filter_map(|field| words.get(field - 3)?.parse::<u64>().ok()).sum()
}

/// Includes the time of children that have ended.
pub(crate) fn cpu_time(processes: &[Tid]) -> Duration {
    from_ticks(processes.iter().map(|process| stat_field(*process, &[14, 15, 16, 17])).sum())
}

pub(super) fn from_ticks(ticks: u64) -> Duration {
    Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second().max(1))
}

pub(super) fn threads(process: Tid) -> impl Iterator<Item = Tid> {
    let entries = std::fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// Whether each of its threads waits for something other than a core or the tracer.
pub(super) fn is_asleep(process: Tid) -> bool {
    threads(process).all(|thread| matches!(status_field(thread, "State:"), Some('S' | 'Z') | None))
}

pub(crate) fn tasks(processes: &[Tid]) -> u64 {
    processes.iter().map(|process| stat_field(*process, &[20])).sum()
}

/// Whether the processes hold more than `limit` bytes. Resident sizes are cheap but count shared
/// pages many times over, so they only decide whether the exact figure is worth reading.
pub(crate) fn memory_exceeds(processes: &[Tid], limit: u64) -> bool {
    let pages: u64 = processes.iter().map(|process| stat_field(*process, &[24])).sum();
    pages * rustix::param::page_size() as u64 > limit
        && processes.iter().filter_map(|process| proportional_size(*process)).sum::<u64>() > limit
}

fn proportional_size(process: Tid) -> Option<u64> {
    Some(field_in::<u64>(&format!("/proc/{process}/smaps_rollup"), "Pss:")? * 1024)
}

/// A process, and the number of one of its descriptors.
pub(crate) type Descriptor = (Tid, u32);

/// The open pipes and event descriptors. Those of a server that is ready are its event loop's, and stay.
pub(crate) fn event_descriptors(processes: &[Tid]) -> HashSet<Descriptor> {
    let mut found = HashSet::new();
    each_link(processes, &HashSet::new(), |descriptor, link| {
        let is_standard = descriptor.1 <= 2;
        if !is_standard && (link.starts_with(b"pipe:") || link.starts_with(b"anon_inode:")) {
            found.insert(descriptor);
        }
    });
    found
}

pub(crate) fn open_files(processes: &[Tid], event_descriptors: &HashSet<Descriptor>) -> HashSet<PathBuf> {
    links_that_start("/", processes, event_descriptors)
}

pub(crate) fn sockets(processes: &[Tid]) -> HashSet<PathBuf> {
    links_that_start("socket:", processes, &HashSet::new())
}

fn links_that_start(start: &str, processes: &[Tid], skipped: &HashSet<Descriptor>) -> HashSet<PathBuf> {
    let mut links = HashSet::new();
    each_link(processes, skipped, |_, link| {
        if link.starts_with(start.as_bytes()) {
            links.insert(OsStr::from_bytes(link).into());
        }
    });
    links
}

/// Asked after each input that changes a file, so it walks no path twice.
fn each_link(processes: &[Tid], skipped: &HashSet<Descriptor>, mut visit: impl FnMut(Descriptor, &[u8])) {
    for &process in processes {
        let Ok(folder) = File::open(format!("/proc/{process}/fd")) else { continue };
        let mut names = [MaybeUninit::uninit(); 4096];
        let mut link = [MaybeUninit::uninit(); 4096];
        let mut entries = RawDir::new(&folder, &mut names);
        while let Some(Ok(entry)) = entries.next() {
            if let Some(number) = entry.file_name().to_str().ok().and_then(|name| name.parse().ok())
                && !skipped.contains(&(process, number))
                && let Ok((link, _)) = readlinkat_raw(&folder, entry.file_name(), &mut link)
            {
                visit((process, number), link);
            }
        }
    }
}
