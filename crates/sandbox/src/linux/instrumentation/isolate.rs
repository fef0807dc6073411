//! Runs work on hostile input in a forked process.
//!
//! A recursive parser can be made to overflow its stack or to backtrack for hours, and a thread
//! can be saved from neither.
#![allow(unsafe_code)]

use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;
use std::{fs, thread};

use rustix::process::{Pid, Resource, Rlimit, WaitOptions, setrlimit, waitpid};

const STACK_BYTES: usize = 64 << 20;
/// On top of what this process has already mapped.
const MEMORY_BYTES: u64 = 2 << 30;

/// Calls `work` on each item, and says for each whether it returned true. One that crashes or
/// takes more than `seconds_each` counts as false. No item is begun after `deadline`, so the
/// result may be shorter than `items`.
///
/// `work` runs in a copy of this process that has one thread: it may allocate and use files, but
/// must take no lock, and so must not log.
pub(super) fn each<T: Sync>(
    items: &[T],
    seconds_each: u32,
    deadline: Instant,
    work: impl Fn(&T) -> bool + Sync,
) -> io::Result<Vec<bool>> {
    let supervise = || {
        let mut results = Vec::new();
        while results.len() < items.len() && Instant::now() < deadline {
            let reported = in_child(|pipe| {
                for item in &items[results.len()..] {
                    // SAFETY: `alarm` only sets a timer, whose signal ends this child.
                    unsafe { libc::alarm(seconds_each) };
                    let result = work(item);
                    if pipe.write_all(&[result.into()]).is_err() || Instant::now() >= deadline {
                        break;
                    }
                }
            })?;
            results.extend(reported.iter().map(|byte| *byte != 0));
            if results.len() < items.len() && Instant::now() < deadline {
                results.push(false);
            }
        }
        Ok(results)
    };
    // The child lives on the stack of the thread that forks it.
    thread::scope(|scope| {
        thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, supervise)?
            .join()
            .unwrap_or_else(|_| Err(io::Error::other("the supervising thread panicked")))
    })
}

/// Returns what `body` wrote before it ended, in whatever way.
fn in_child(body: impl FnOnce(&mut PipeWriter)) -> io::Result<Vec<u8>> {
    let (mut reader, mut writer) = io::pipe()?;
    // SAFETY: the child takes no lock but the allocator's, which libc resets across a fork, and
    // leaves by `_exit` without returning into the caller.
    let pid = unsafe { libc::fork() };
    if pid < 0 {
        return Err(io::Error::last_os_error());
    }
    if pid == 0 {
        let _ = catch_unwind(AssertUnwindSafe(|| {
            confine(&writer);
            body(&mut writer);
        }));
        // SAFETY: ends the child without running the parent's destructors or exit handlers.
        unsafe { libc::_exit(0) };
    }
    drop(writer);
    let mut output = Vec::new();
    let read = reader.read_to_end(&mut output);
    drop(reader);
    let _ = rustix::io::retry_on_intr(|| waitpid(Pid::from_raw(pid), WaitOptions::empty()));
    read.map(|_| output)
}

/// Makes the child die quietly, hold none of the parent's files, and stay within its memory.
fn confine(pipe: &PipeWriter) {
    let keep = pipe.as_raw_fd();
    // SAFETY: the child never uses or drops the owners of the descriptors that it closes. The
    // signal calls get valid numbers and a set that lives across them.
    unsafe {
        libc::close(libc::STDERR_FILENO);
        libc::syscall(libc::SYS_close_range, 0, keep - 1, 0);
        libc::syscall(libc::SYS_close_range, keep + 1, libc::c_int::MAX, 0);
        for signal in 1..32 {
            libc::signal(signal, libc::SIG_DFL);
        }
        let mut none = std::mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
    }
    // A limit that cannot be set is already lower.
    let limit = |resource, bytes| {
        let _ = setrlimit(resource, Rlimit { current: Some(bytes), maximum: Some(bytes) });
    };
    limit(Resource::Core, 0);
    if let Some(mapped) = mapped_bytes() {
        limit(Resource::As, mapped + MEMORY_BYTES);
    }
}

fn mapped_bytes() -> Option<u64> {
    let sizes = fs::read_to_string("/proc/self/statm").ok()?;
    let pages: u64 = sizes.split(' ').next()?.parse().ok()?;
    Some(pages * rustix::param::page_size() as u64)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_crash_or_a_stall_loses_only_its_own_item() {
        let items = ["good", "crash", "good", "stall", "bad", "good"];
        let deadline = Instant::now() + Duration::from_secs(600);
        let results = each(&items, 1, deadline, |item| match *item {
            "crash" => std::process::abort(),
            "stall" => loop {
                thread::sleep(Duration::from_secs(1));
            },
            other => other == "good",
        });
        assert_eq!(results.unwrap(), [true, false, true, false, false, true]);
    }

    #[test]
    fn nothing_is_begun_after_the_deadline() {
        assert!(each(&[()], 1, Instant::now(), |()| true).unwrap().is_empty());
    }
}
