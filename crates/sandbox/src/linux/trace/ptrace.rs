//! Safe wrappers for the few `ptrace` and `wait` requests that the tracer makes.
//! They take raw signal numbers, because targets use real-time signals too.
#![allow(unsafe_code)]

use std::io;

use crate::linux::processes::Tid;
use crate::readings::Exit;

const PTRACE_GET_SYSCALL_INFO: u32 = 0x420e;

/// Why a traced thread needs attention.
pub(super) enum Stop {
    Ended(Exit),
    SyscallEntry,
    SyscallExit,
    Spawned {
        child: Option<Tid>,
    },
    /// It replaced its program; a thread that does so takes over its leader's id.
    Executed {
        former: Tid,
    },
    /// Stopped by job control, and to stay so until it is continued.
    JobControl,
    Attached,
    Signal(i32),
}

fn request(request: u32, tid: Tid, address: usize, data: usize) -> io::Result<()> {
    // SAFETY: the requests made here read only integers, or write to memory of the stated size
    // that the caller has lent for the duration of the call.
    let result = unsafe { libc::syscall(libc::SYS_ptrace, request as usize, tid, address, data) };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

pub(crate) fn seize(tid: Tid) -> io::Result<()> {
    let options = libc::PTRACE_O_TRACESECCOMP
        | libc::PTRACE_O_TRACESYSGOOD
        | libc::PTRACE_O_TRACEFORK
        | libc::PTRACE_O_TRACEVFORK
        | libc::PTRACE_O_TRACECLONE
        | libc::PTRACE_O_TRACEEXEC
        | libc::PTRACE_O_EXITKILL;
    request(libc::PTRACE_SEIZE as _, tid, 0, options as usize)
}

// A thread can be killed at any moment, so a failure to resume it is not an error.
pub(super) fn resume(tid: Tid, signal: i32) {
    let _ = request(libc::PTRACE_CONT as _, tid, 0, signal as usize);
}

pub(super) fn resume_until_syscall_exit(tid: Tid) {
    let _ = request(libc::PTRACE_SYSCALL as _, tid, 0, 0);
}

pub(super) fn leave_stopped(tid: Tid) {
    let _ = request(libc::PTRACE_LISTEN as _, tid, 0, 0);
}

/// Waits for this thread's own children and tracees; `None` once there are none.
pub(super) fn wait() -> Option<(Tid, Stop)> {
    let mut status = 0;
    let tid = loop {
        // SAFETY: `status` outlives the call.
        let tid = unsafe { libc::waitpid(-1, &raw mut status, libc::__WALL | libc::__WNOTHREAD) };
        if tid > 0 {
            break tid;
        }
        if io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
            return None;
        }
    };
    if libc::WIFEXITED(status) {
        return Some((tid, Stop::Ended(Exit::Exited(libc::WEXITSTATUS(status)))));
    }
    if libc::WIFSIGNALED(status) {
        return Some((tid, Stop::Ended(Exit::Signalled(libc::WTERMSIG(status)))));
    }
    let signal = libc::WSTOPSIG(status);
    let stop = match status >> 16 {
        0 if signal == libc::SIGTRAP | 0x80 => Stop::SyscallExit,
        0 => Stop::Signal(signal),
        libc::PTRACE_EVENT_SECCOMP => Stop::SyscallEntry,
        libc::PTRACE_EVENT_EXEC => Stop::Executed { former: event_message(tid).unwrap_or(tid) },
        libc::PTRACE_EVENT_STOP if signal == libc::SIGTRAP => Stop::Attached,
        libc::PTRACE_EVENT_STOP => Stop::JobControl,
        _ => Stop::Spawned { child: event_message(tid) },
    };
    Some((tid, stop))
}

fn event_message(tid: Tid) -> Option<Tid> {
    let mut message: libc::c_ulong = 0;
    request(libc::PTRACE_GETEVENTMSG as _, tid, 0, &raw mut message as usize).ok()?;
    Tid::try_from(message).ok()
}

/// `struct ptrace_syscall_info` as words: three of header, then the entry's or the exit's fields.
fn syscall_info(tid: Tid) -> Option<[u64; 11]> {
    let mut info = [0u64; 11];
    request(PTRACE_GET_SYSCALL_INFO, tid, size_of_val(&info), info.as_mut_ptr() as usize).ok()?;
    Some(info)
}

pub(super) fn syscall_entry(tid: Tid) -> Option<(i64, [u64; 6])> {
    let [_, _, _, number, arguments @ .., _] = syscall_info(tid)?;
    Some((number.cast_signed(), arguments))
}

/// The call's value, or its errno.
pub(super) fn syscall_result(tid: Tid) -> Option<Result<i64, i32>> {
    let value = syscall_info(tid)?[3].cast_signed();
    Some(if (-4095..0).contains(&value) { Err(-value as i32) } else { Ok(value) })
}
