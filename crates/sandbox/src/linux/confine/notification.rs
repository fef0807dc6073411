//! Seccomp notifications: a thread of the server waits in a system call, for us to give the result.
#![allow(unsafe_code)]

use std::ffi::OsString;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, Result};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags};

use crate::linux::processes::address::Address;
use crate::linux::processes::{Tid, memory};

const MAX_PATH_BYTES: usize = 4096;
/// From Linux 6.6 on, this has the two sides wake each other on one core, which is several times quicker.
const SYNC_WAKE_UP: usize = 1;

/// The source of a server's notifications. Once it is closed, each call that would notify fails.
pub(super) struct Notifications(Arc<OwnedFd>);

/// One call that waits. If it is dropped without an answer, it fails.
pub(super) struct Call {
    source: Arc<OwnedFd>,
    id: u64,
    tid: Tid,
    pub number: i64,
    pub arguments: [u64; 6],
}

impl Notifications {
    pub fn new(source: OwnedFd) -> Self {
        // SAFETY: this request takes its flags by value.
        unsafe { libc::ioctl(source.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
        Self(Arc::new(source))
    }
}

impl Iterator for Notifications {
    type Item = Call;

    /// It ends when the last of the server's processes has.
    fn next(&mut self) -> Option<Call> {
        loop {
            let mut watched = [PollFd::new(&self.0, PollFlags::IN)];
            rustix::io::retry_on_intr(|| poll(&mut watched, None)).ok()?;
            if !watched[0].revents().contains(PollFlags::IN) {
                return None;
            }
            let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
            let mut notice = libc::seccomp_notif { id: 0, pid: 0, flags: 0, data };
            // This fails if the thread has been interrupted meanwhile.
            if request(&self.0, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice).is_ok() {
                let libc::seccomp_notif { id, pid, data, .. } = notice;
                let (source, tid) = (self.0.clone(), pid.cast_signed());
                return Some(Call { source, id, tid, number: data.nr.into(), arguments: data.args });
            }
        }
    }
}

impl Call {
    /// Only the first answer counts.
    pub fn answer(&self, result: Result<()>) {
        let error = result.err().map_or(0, |errno| -errno.raw_os_error());
        let mut response = libc::seccomp_notif_resp { id: self.id, val: 0, error, flags: 0 };
        let _ = request(&self.source, libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response);
    }

    /// Has the call return a copy of this descriptor.
    pub fn answer_with(&self, descriptor: BorrowedFd, closes_on_exec: bool) -> Result<()> {
        let mut addition = libc::seccomp_notif_addfd {
            id: self.id,
            flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
            srcfd: descriptor.as_raw_fd().cast_unsigned(),
            newfd: 0,
            newfd_flags: if closes_on_exec { libc::O_CLOEXEC.cast_unsigned() } else { 0 },
        };
        request(&self.source, libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut addition)
    }

    /// Our own descriptor for the file behind one of the caller's.
    pub fn borrow(&self, descriptor: u64) -> Result<OwnedFd> {
        let open = |id: Option<Tid>| {
            rustix::process::pidfd_open(id.and_then(Pid::from_raw).ok_or(Errno::SRCH)?, PidfdFlags::empty())
        };
        // Only a process's first thread can be opened.
        let process = open(Some(self.tid)).or_else(|_| open(self.process_id()))?;
        self.still_waits()?;
        rustix::process::pidfd_getfd(process, descriptor as i32, PidfdGetfdFlags::empty())
    }

    fn process_id(&self) -> Option<Tid> {
        let status = std::fs::read(format!("/proc/{}/status", self.tid)).ok()?;
        String::from_utf8_lossy(&status)
            .lines()
            .find_map(|line| line.strip_prefix("Tgid:"))?
            .trim()
            .parse()
            .ok()
    }

    /// While it does, no other thread can have its id.
    pub fn still_waits(&self) -> Result<()> {
        request(&self.source, libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { self.id })
    }

    pub fn address(&self, pointer: u64, length: u64) -> Option<Address> {
        Address::read(self.tid, pointer, length & 0xffff_ffff)
    }

    pub fn word(&self, pointer: u64) -> Result<u64> {
        memory::read_word(self.tid, pointer).ok_or(Errno::FAULT)
    }

    pub fn path(&self, pointer: u64) -> Result<PathBuf> {
        let bytes = memory::read_string(self.tid, pointer, MAX_PATH_BYTES).ok_or(Errno::FAULT)?;
        Ok(OsString::from_vec(bytes).into())
    }

    /// A path by which we get where the caller would, starting from its descriptor `folder`.
    pub fn reach(&self, folder: u64, path: &Path) -> PathBuf {
        let own = PathBuf::from(format!("/proc/{}", self.tid));
        let start = match folder as i32 {
            libc::AT_FDCWD => own.join("cwd"),
            descriptor => own.join(format!("fd/{descriptor}")),
        };
        match path.strip_prefix("/proc/self") {
            Ok(rest) => own.join(rest),
            Err(_) if path.as_os_str().is_empty() => start,
            Err(_) => start.join(path),
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.answer(Err(Errno::AGAIN));
    }
}

/// `T` has to be the type that the request takes.
fn request<T>(source: &OwnedFd, request: libc::Ioctl, argument: &mut T) -> Result<()> {
    // SAFETY: each caller in this file passes the structure that its request reads or fills.
    let result = unsafe { libc::ioctl(source.as_raw_fd(), request, std::ptr::from_mut(argument)) };
    if result < 0 {
        Err(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO))
    } else {
        Ok(())
    }
}
