//! Turns a system call's number and arguments into what it is about to do.

use std::ffi::OsString;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use super::ptrace;
use crate::constants::MARKER_PREFIX;
use crate::effect::FileAction::{self, Create, Delete, Inspect, Read, SetAttributes, Write};
use crate::linux::processes::Tid;

const MAX_PATH_BYTES: usize = 4096;
const MAX_WORD_BYTES: usize = 16 << 10;
const MAX_WORDS: usize = 256;
const SYS_FCHMODAT2: i64 = 452;

macro_rules! numbers {
    ($($common:expr),* ; $($legacy:expr),*) => {
        &[$($common,)* $(#[cfg(target_arch = "x86_64")] $legacy,)*]
    };
}

/// The filter adds a few more, which are traced only for some arguments.
pub(crate) const ALWAYS_TRACED: &[i64] = numbers![
    libc::SYS_openat, libc::SYS_openat2, libc::SYS_faccessat, libc::SYS_faccessat2, libc::SYS_readlinkat,
    libc::SYS_chdir, libc::SYS_mkdirat, libc::SYS_mknodat, libc::SYS_unlinkat, libc::SYS_renameat2,
    libc::SYS_linkat, libc::SYS_symlinkat, libc::SYS_truncate, libc::SYS_fchmodat, SYS_FCHMODAT2,
    libc::SYS_fchownat, libc::SYS_utimensat, libc::SYS_execve, libc::SYS_execveat, libc::SYS_connect,
    libc::SYS_bind, libc::SYS_sendmsg, SYS_RENAMEAT, libc::SYS_listen, libc::SYS_setuid, libc::SYS_setgid,
    libc::SYS_setreuid, libc::SYS_setregid, libc::SYS_setresuid, libc::SYS_setresgid, libc::SYS_chroot,
    libc::SYS_mount;
    libc::SYS_open, libc::SYS_creat, libc::SYS_stat, libc::SYS_lstat, libc::SYS_access, libc::SYS_readlink,
    libc::SYS_mkdir, libc::SYS_mknod, libc::SYS_unlink, libc::SYS_rmdir, libc::SYS_rename, libc::SYS_link,
    libc::SYS_symlink, libc::SYS_chmod, libc::SYS_chown, libc::SYS_lchown
];

/// The libc crate lacks this one on arm64.
const SYS_RENAMEAT: i64 = if cfg!(target_arch = "x86_64") { 264 } else { 38 };

/// What a system call is about to do.
pub(super) enum Intent {
    Files(Vec<PathUse>),
    Execute(Execution),
    Bind { descriptor: u64, address: SocketAddr },
    Listen { descriptor: u64 },
    Privilege(&'static str),
    Connect(SocketAddr),
    ReachSocketFile(PathBuf),
}

/// A program that is about to be started.
pub(super) struct Execution {
    pub path: PathBuf,
    pub argv: Vec<String>,
    pub marked_variables: Vec<String>,
}

/// What a system call is about to do with one path.
pub(super) struct PathUse {
    pub action: FileAction,
    /// Absolute, and otherwise as the target spelled it.
    pub path: PathBuf,
    pub follows_last_link: bool,
    /// Whether success yields a descriptor, which names the real path beyond doubt.
    pub opens: bool,
    pub may_create: bool,
    pub needs_folder: bool,
}

pub(super) fn decode(tid: Tid, number: i64, arguments: [u64; 6]) -> Option<Intent> {
    const CWD: u64 = libc::AT_FDCWD as u64;
    let [a, b, c, d, e, _] = arguments;
    let at =
        |folder: u64, address: u64| absolute(tid, folder, ptrace::read_string(tid, address, MAX_PATH_BYTES)?);
    let using = |action, path, follows_last_link| PathUse {
        action,
        path,
        follows_last_link,
        opens: false,
        may_create: false,
        needs_folder: false,
    };
    let one = |action, path, follows| Some(Intent::Files(vec![using(action, path, follows)]));
    let pair =
        |action, from, to| Some(Intent::Files(vec![using(action, from, false), using(Create, to, false)]));
    let follows = |flags: u64| flags & libc::AT_SYMLINK_NOFOLLOW as u64 == 0;
    match number {
        libc::SYS_openat => open(at(a, b)?, c),
        libc::SYS_openat2 => open(at(a, b)?, ptrace::read_word(tid, c)?),
        libc::SYS_newfstatat | libc::SYS_faccessat2 => one(Inspect, at(a, b)?, follows(d)),
        libc::SYS_statx => one(Inspect, at(a, b)?, follows(c)),
        libc::SYS_faccessat => one(Inspect, at(a, b)?, true),
        libc::SYS_readlinkat => one(Inspect, at(a, b)?, false),
        libc::SYS_chdir => one(Inspect, at(CWD, a)?, true),
        libc::SYS_mkdirat | libc::SYS_mknodat => one(Create, at(a, b)?, false),
        libc::SYS_unlinkat => one(Delete, at(a, b)?, false),
        SYS_RENAMEAT | libc::SYS_renameat2 => pair(Delete, at(a, b)?, at(c, d)?),
        libc::SYS_linkat => pair(SetAttributes, at(a, b)?, at(c, d)?),
        libc::SYS_symlinkat => one(Create, at(b, c)?, false),
        libc::SYS_truncate => one(Write, at(CWD, a)?, true),
        libc::SYS_fchmodat => one(SetAttributes, at(a, b)?, true),
        SYS_FCHMODAT2 | libc::SYS_utimensat => one(SetAttributes, at(a, b)?, follows(d)),
        libc::SYS_fchownat => one(SetAttributes, at(a, b)?, follows(e)),
        libc::SYS_execve => Some(execute(tid, at(CWD, a)?, b, c)),
        libc::SYS_execveat => Some(execute(tid, at(a, b)?, c, d)),
        libc::SYS_listen => Some(Intent::Listen { descriptor: a }),
        libc::SYS_setuid => as_root("setuid(0)", &[a]),
        libc::SYS_setgid => as_root("setgid(0)", &[a]),
        libc::SYS_setreuid | libc::SYS_setresuid => as_root("seteuid(0)", &[a, b]),
        libc::SYS_setregid | libc::SYS_setresgid => as_root("setegid(0)", &[a, b]),
        libc::SYS_chroot => Some(Intent::Privilege("chroot")),
        libc::SYS_mount => Some(Intent::Privilege("mount")),
        libc::SYS_connect => address(tid, b, c),
        libc::SYS_sendto => address(tid, e, arguments[5]),
        libc::SYS_sendmsg => {
            address(tid, ptrace::read_word(tid, b)?, ptrace::read_word(tid, b.checked_add(8)?)? & 0xffff_ffff)
        }
        libc::SYS_bind => match address(tid, b, c)? {
            Intent::ReachSocketFile(path) => one(Create, path, false),
            Intent::Connect(address) => Some(Intent::Bind { descriptor: a, address }),
            _ => None,
        },
        #[cfg(target_arch = "x86_64")]
        legacy => match legacy {
            libc::SYS_open => open(at(CWD, a)?, b),
            libc::SYS_creat => open(at(CWD, a)?, (libc::O_CREAT | libc::O_WRONLY) as u64),
            libc::SYS_stat | libc::SYS_access => one(Inspect, at(CWD, a)?, true),
            libc::SYS_lstat | libc::SYS_readlink => one(Inspect, at(CWD, a)?, false),
            libc::SYS_mkdir | libc::SYS_mknod => one(Create, at(CWD, a)?, false),
            libc::SYS_unlink | libc::SYS_rmdir => one(Delete, at(CWD, a)?, false),
            libc::SYS_rename => pair(Delete, at(CWD, a)?, at(CWD, b)?),
            libc::SYS_link => pair(SetAttributes, at(CWD, a)?, at(CWD, b)?),
            libc::SYS_symlink => one(Create, at(CWD, b)?, false),
            libc::SYS_chmod | libc::SYS_chown => one(SetAttributes, at(CWD, a)?, true),
            libc::SYS_lchown => one(SetAttributes, at(CWD, a)?, false),
            _ => None,
        },
        #[cfg(not(target_arch = "x86_64"))]
        _ => None,
    }
}

fn as_root(call: &'static str, ids: &[u64]) -> Option<Intent> {
    ids.iter().any(|id| *id as u32 == 0).then_some(Intent::Privilege(call))
}

fn execute(tid: Tid, path: PathBuf, argv: u64, environment: u64) -> Intent {
    let names =
        words(tid, environment).into_iter().filter_map(|entry| Some(entry.split_once('=')?.0.to_owned()));
    let marked_variables = names.filter(|name| name.to_lowercase().contains(MARKER_PREFIX)).collect();
    Intent::Execute(Execution { path, argv: words(tid, argv), marked_variables })
}

fn open(path: PathBuf, flags: u64) -> Option<Intent> {
    let has = |flag: i32| flags & flag as u64 == flag as u64;
    let writes = flags & libc::O_ACCMODE as u64 != libc::O_RDONLY as u64 || has(libc::O_TRUNC);
    // A nameless temporary file leaves its folder as it was.
    let inspects = has(libc::O_PATH) || has(libc::O_TMPFILE);
    Some(Intent::Files(vec![PathUse {
        action: if inspects {
            Inspect
        } else if writes {
            Write
        } else {
            Read
        },
        path,
        follows_last_link: !(has(libc::O_NOFOLLOW) || has(libc::O_CREAT | libc::O_EXCL)),
        opens: !inspects,
        may_create: !inspects && has(libc::O_CREAT),
        needs_folder: has(libc::O_DIRECTORY),
    }]))
}

fn absolute(tid: Tid, folder: u64, path: Vec<u8>) -> Option<PathBuf> {
    let path = PathBuf::from(OsString::from_vec(path));
    if path.is_absolute() {
        return Some(path);
    }
    let base = match folder as i32 {
        libc::AT_FDCWD => std::fs::read_link(format!("/proc/{tid}/cwd")).ok()?,
        descriptor => descriptor_path(tid, descriptor.into())?,
    };
    Some(base.join(path))
}

/// Read from outside, these links give paths in the sandbox's own terms.
pub(super) fn descriptor_path(tid: Tid, descriptor: i64) -> Option<PathBuf> {
    std::fs::read_link(format!("/proc/{tid}/fd/{descriptor}")).ok().filter(|path| path.is_absolute())
}

fn words(tid: Tid, array: u64) -> Vec<String> {
    let words = ptrace::read_strings(tid, array, MAX_WORDS, MAX_WORD_BYTES);
    words.iter().map(|word| String::from_utf8_lossy(word).into_owned()).collect()
}

fn address(tid: Tid, pointer: u64, length: u64) -> Option<Intent> {
    let bytes = ptrace::read_bytes(tid, pointer, (length as usize).min(128))?;
    let (family, rest) = bytes.split_first_chunk::<2>()?;
    let port = || rest.first_chunk::<2>().map(|port| u16::from_be_bytes(*port));
    match i32::from(u16::from_ne_bytes(*family)) {
        libc::AF_INET => {
            let ip = Ipv4Addr::from(*rest.get(2..)?.first_chunk::<4>()?);
            Some(Intent::Connect((ip, port()?).into()))
        }
        libc::AF_INET6 => {
            let ip = Ipv6Addr::from(*rest.get(6..)?.first_chunk::<16>()?);
            Some(Intent::Connect((ip.to_canonical(), port()?).into()))
        }
        libc::AF_UNIX => {
            // An abstract name starts with a zero, and is confined by the network namespace.
            let path = rest.split(|byte| *byte == 0).next().filter(|path| !path.is_empty())?;
            Some(Intent::ReachSocketFile(absolute(tid, libc::AT_FDCWD as u64, path.to_vec())?))
        }
        _ => None,
    }
}
