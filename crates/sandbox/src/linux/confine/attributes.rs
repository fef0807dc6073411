//! Changes of a file's mode, owner and times, which Landlock would allow anywhere.

use std::path::PathBuf;

use rustix::fs::{AtFlags, Gid, Mode, OFlags, Timespec, Timestamps, Uid};
use rustix::io::{Errno, Result};

use super::notification::Call;
use super::supervisor::{HeldFile, Supervisor};
use crate::confinement::Refusal;

enum Change {
    Mode(u64),
    Owner(u64, u64),
    /// Where the two times lie in the caller's memory, or 0 for now.
    Times(u64),
}

/// Makes the change if the server may write the file.
pub(super) fn change(supervisor: &Supervisor, call: &Call) -> Result<()> {
    let (folder, pointer, flags, change) = decode(call.number, call.arguments).ok_or(Errno::NOSYS)?;
    let path = if pointer == 0 { PathBuf::new() } else { call.path(pointer)? };
    let is_for_a_link = flags & libc::AT_SYMLINK_NOFOLLOW as u64 != 0 && !path.as_os_str().is_empty();
    let file =
        HeldFile::open(call, folder, &path, if is_for_a_link { OFlags::NOFOLLOW } else { OFlags::empty() })?;
    if !file.path.is_absolute() {
        return Err(Errno::PERM);
    }
    if !supervisor.grants.may_write(&file.path) {
        return Err(supervisor.refuse(Refusal::Write(file.path)));
    }
    match change {
        Change::Mode(mode) => {
            rustix::fs::chmod(file.handle(), Mode::from_bits_truncate(mode as u32 & 0o7777))
        }
        Change::Owner(user, group) => {
            let given = |id: u64| Some(id as u32).filter(|id| *id != u32::MAX);
            let (user, group) = (given(user).map(Uid::from_raw), given(group).map(Gid::from_raw));
            rustix::fs::chownat(&file.descriptor, "", user, group, AtFlags::EMPTY_PATH)
        }
        Change::Times(pointer) => {
            let times = Timestamps {
                last_access: time(call, pointer, 0)?,
                last_modification: time(call, pointer, 1)?,
            };
            rustix::fs::utimensat(&file.descriptor, "", &times, AtFlags::EMPTY_PATH)
        }
    }
}

/// The descriptor to start from, where the path lies or 0 for none, the flags, and the change.
fn decode(number: i64, [a, b, c, d, e, _]: [u64; 6]) -> Option<(u64, u64, u64, Change)> {
    Some(match number {
        libc::SYS_fchmod => (a, 0, 0, Change::Mode(b)),
        libc::SYS_fchmodat => (a, b, 0, Change::Mode(c)),
        libc::SYS_fchown => (a, 0, 0, Change::Owner(b, c)),
        libc::SYS_fchownat => (a, b, e, Change::Owner(c, d)),
        libc::SYS_utimensat => (a, b, d, Change::Times(c)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chmod => (libc::AT_FDCWD as u64, a, 0, Change::Mode(b)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chown => (libc::AT_FDCWD as u64, a, 0, Change::Owner(b, c)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_lchown => (libc::AT_FDCWD as u64, a, libc::AT_SYMLINK_NOFOLLOW as u64, Change::Owner(b, c)),
        _ => return None,
    })
}

fn time(call: &Call, pointer: u64, index: u64) -> Result<Timespec> {
    if pointer == 0 {
        return Ok(Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_NOW });
    }
    let word = |number: u64| call.word(pointer.wrapping_add((index * 2 + number) * 8)).map(u64::cast_signed);
    Ok(Timespec { tv_sec: word(0)?, tv_nsec: word(1)? })
}
