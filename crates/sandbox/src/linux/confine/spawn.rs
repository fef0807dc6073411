//! Starts a command with its rules and filters in place before its first instruction.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use rustix::thread::{CapabilitySet, CapabilitySets};
use seccompiler::BpfProgram;

use super::filter::Filters;
use super::notification::Notifications;
use super::{failed_to, files};
use crate::channel;
use crate::confinement::ConfineError;

pub(super) fn confined(
    mut command: Command,
    ruleset: OwnedFd,
) -> Result<(Child, Notifications), ConfineError> {
    let filters = Filters::new(files::landlock_version()?).map_err(io::Error::other);
    let filters = filters.map_err(failed_to("make its seccomp filters"))?;
    let (ours, theirs) = UnixStream::pair().map_err(failed_to("make a socket"))?;
    // SAFETY: `restrict` only makes system calls. It allocates nothing and takes no lock.
    unsafe { command.pre_exec(move || restrict(&ruleset, &filters, &theirs)) };
    let child = command.spawn().map_err(failed_to("start it"))?;
    drop(command);
    let received = channel::receive_descriptor(&ours);
    Ok((child, Notifications::new(received.map_err(failed_to("start the network filter"))?)))
}

/// Runs between fork and exec, and sends the parent the descriptor for notifications.
fn restrict(ruleset: &OwnedFd, filters: &Filters, parent: &UnixStream) -> io::Result<()> {
    // Whatever our own caller left open would be a way out.
    // SAFETY: it takes no pointer, and only marks descriptors.
    checked(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) })?;
    // From here on, not even root gets a capability back by starting a program.
    rustix::thread::set_no_new_privs(true)?;
    // Root may still use files of any owner, as far as Landlock allows them.
    let kept = rustix::thread::capabilities(None)?.permitted & CapabilitySet::DAC_OVERRIDE;
    let inheritable = CapabilitySet::empty();
    rustix::thread::set_capabilities(None, CapabilitySets { effective: kept, permitted: kept, inheritable })?;
    // SAFETY: it takes no pointer, and `ruleset` is open.
    checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) })?;

    // A signal must not end the wait for a call that the supervisor has begun to make.
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    let listener = install(&filters.notifying, flags)?;
    // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
    let listener = unsafe { OwnedFd::from_raw_fd(listener as i32) };
    for filter in &filters.deciding {
        install(filter, 0)?;
    }
    channel::send_descriptor(parent, listener.as_fd())
}

fn install(filter: &BpfProgram, flags: libc::c_ulong) -> io::Result<i64> {
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut().cast() };
    // SAFETY: `program` describes `filter`, whose steps have the kernel's layout, and the kernel copies both.
    checked(unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program)
    })
}

fn checked(result: i64) -> io::Result<i64> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
