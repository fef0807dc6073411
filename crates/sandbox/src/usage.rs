//! What a sandbox's processes hold, as `/proc` tells it.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use crate::trace::Tid;

/// The numbers of `/proc/PID/stat` that follow the program's name and state.
fn stat_field(process: Tid, fields: &[usize]) -> u64 {
    let bytes = std::fs::read(format!("/proc/{process}/stat")).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    // The name may hold anything, parentheses included.
    let words: Vec<&str> = text.rsplit(')').next().unwrap_or_default().split_whitespace().collect();
    fields.iter().filter_map(|field| words.get(field - 3)?.parse::<u64>().ok()).sum()
}

/// Includes the time of children that have ended.
pub(crate) fn cpu_time(processes: &[Tid]) -> Duration {
    let ticks: u64 = processes.iter().map(|process| stat_field(*process, &[14, 15, 16, 17])).sum();
    Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second().max(1))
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
    let text = std::fs::read_to_string(format!("/proc/{process}/smaps_rollup")).ok()?;
    let kib = text.lines().find_map(|line| line.strip_prefix("Pss:")?.split_whitespace().next())?;
    Some(kib.parse::<u64>().ok()? * 1024)
}

pub(crate) fn open_files(processes: &[Tid]) -> HashSet<PathBuf> {
    let folders =
        processes.iter().filter_map(|process| std::fs::read_dir(format!("/proc/{process}/fd")).ok());
    folders.flatten().flatten().filter_map(|entry| std::fs::read_link(entry.path()).ok()).collect()
}
