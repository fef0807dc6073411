//! Turns a system call's number and arguments into what it is about to do.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use super::numbers::{
    SYS_FCHMODAT2, SYS_FILE_GETATTR, SYS_FILE_SETATTR, SYS_GETXATTRAT, SYS_LISTXATTRAT, SYS_OPEN_TREE_ATTR,
    SYS_REMOVEXATTRAT, SYS_RENAMEAT, SYS_SETXATTRAT,
};
use crate::constants::MARKER_PREFIX;
use crate::effect::FileAction::{self, Create, Delete, Inspect, Read, SetAttributes, Write};
use crate::linux::processes::address::Address;
use crate::linux::processes::{Tid, memory};

const MAX_PATH_BYTES: usize = 4096;
const MAX_WORD_BYTES: usize = 16 << 10;
const MAX_WORDS: usize = 256;
/// The most that one `sendmmsg` sends.
const MAX_MESSAGES: u64 = 1024;

/// What a system call is about to do.
pub(super) enum Intent {
    Files(Vec<PathUse>),
    Execute(Execution),
    Bind {
        descriptor: u64,
        address: SocketAddr,
    },
    Listen {
        descriptor: u64,
    },
    Privilege(&'static str),
    /// Connecting or sending, to each of these.
    Reach(Vec<Address>),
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
        |folder: u64, address: u64| absolute(tid, folder, memory::read_string(tid, address, MAX_PATH_BYTES)?);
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
    // Without a path, some calls act on the descriptor.
    let at_or_held = |folder: u64, address: u64| {
        let has_path = address != 0 && memory::read_bytes(tid, address, 1)? != [0];
        if has_path { at(folder, address) } else { held(tid, folder) }
    };
    let lacks = |flags: u64, flag: u32| flags & u64::from(flag) == 0;
    let reach = |address: Option<Address>| Some(Intent::Reach(vec![address?]));
    let follows = |flags: u64| flags & libc::AT_SYMLINK_NOFOLLOW as u64 == 0;
    match number {
        libc::SYS_openat => open(at(a, b)?, c),
        libc::SYS_openat2 => open(at(a, b)?, memory::read_word(tid, c)?),
        libc::SYS_newfstatat | libc::SYS_faccessat2 => one(Inspect, at(a, b)?, follows(d)),
        libc::SYS_statx => one(Inspect, at(a, b)?, follows(c)),
        libc::SYS_faccessat => one(Inspect, at(a, b)?, true),
        libc::SYS_readlinkat => one(Inspect, at(a, b)?, false),
        libc::SYS_chdir | libc::SYS_statfs | libc::SYS_getxattr | libc::SYS_listxattr => {
            one(Inspect, at(CWD, a)?, true)
        }
        libc::SYS_lgetxattr | libc::SYS_llistxattr => one(Inspect, at(CWD, a)?, false),
        SYS_GETXATTRAT | SYS_LISTXATTRAT | libc::SYS_open_tree | SYS_OPEN_TREE_ATTR => {
            one(Inspect, at_or_held(a, b)?, follows(c))
        }
        SYS_FILE_GETATTR => one(Inspect, at_or_held(a, b)?, follows(e)),
        libc::SYS_quotactl => one(Inspect, at(CWD, b)?, true),
        libc::SYS_name_to_handle_at => {
            one(Inspect, at_or_held(a, b)?, !lacks(e, libc::AT_SYMLINK_FOLLOW.unsigned_abs()))
        }
        libc::SYS_inotify_add_watch => one(Inspect, at(CWD, b)?, lacks(c, libc::IN_DONT_FOLLOW)),
        libc::SYS_fanotify_mark => one(Inspect, at_or_held(d, e)?, lacks(b, libc::FAN_MARK_DONT_FOLLOW)),
        libc::SYS_mkdirat | libc::SYS_mknodat => one(Create, at(a, b)?, false),
        libc::SYS_unlinkat => one(Delete, at(a, b)?, false),
        SYS_RENAMEAT | libc::SYS_renameat2 => pair(Delete, at(a, b)?, at(c, d)?),
        libc::SYS_linkat => pair(SetAttributes, at(a, b)?, at(c, d)?),
        libc::SYS_symlinkat => one(Create, at(b, c)?, false),
        libc::SYS_truncate => one(Write, at(CWD, a)?, true),
        libc::SYS_fchmodat => one(SetAttributes, at(a, b)?, true),
        SYS_FCHMODAT2 | libc::SYS_utimensat => one(SetAttributes, at_or_held(a, b)?, follows(d)),
        libc::SYS_fchownat | SYS_FILE_SETATTR => one(SetAttributes, at_or_held(a, b)?, follows(e)),
        libc::SYS_setxattr | libc::SYS_removexattr => one(SetAttributes, at(CWD, a)?, true),
        libc::SYS_lsetxattr | libc::SYS_lremovexattr => one(SetAttributes, at(CWD, a)?, false),
        SYS_SETXATTRAT | SYS_REMOVEXATTRAT => one(SetAttributes, at_or_held(a, b)?, follows(c)),
        libc::SYS_fchmod | libc::SYS_fchown | libc::SYS_fsetxattr | libc::SYS_fremovexattr => {
            one(SetAttributes, held(tid, a)?, false)
        }
        libc::SYS_execve => Some(execute(tid, at(CWD, a)?, b, c)),
        libc::SYS_execveat => Some(execute(tid, at(a, b)?, c, d)),
        libc::SYS_listen => Some(Intent::Listen { descriptor: a }),
        libc::SYS_setuid => as_root("setuid(0)", &[a]),
        libc::SYS_setgid => as_root("setgid(0)", &[a]),
        libc::SYS_setreuid | libc::SYS_setresuid => as_root("seteuid(0)", &[a, b]),
        libc::SYS_setregid | libc::SYS_setresgid => as_root("setegid(0)", &[a, b]),
        libc::SYS_chroot => Some(Intent::Privilege("chroot")),
        libc::SYS_pivot_root => Some(Intent::Privilege("pivot_root")),
        libc::SYS_mount | libc::SYS_move_mount | libc::SYS_mount_setattr => Some(Intent::Privilege("mount")),
        libc::SYS_fsopen | libc::SYS_fspick | libc::SYS_fsconfig => Some(Intent::Privilege("mount")),
        libc::SYS_umount2 => Some(Intent::Privilege("umount")),
        libc::SYS_swapon => Some(Intent::Privilege("swapon")),
        libc::SYS_swapoff => Some(Intent::Privilege("swapoff")),
        libc::SYS_acct => Some(Intent::Privilege("acct")),
        libc::SYS_connect => reach(address(tid, b, c)),
        libc::SYS_sendto => reach(address(tid, e, arguments[5])),
        libc::SYS_sendmsg => reach(recipient(tid, b)),
        libc::SYS_sendmmsg => {
            let header = |index: u64| b.checked_add(index * size_of::<libc::mmsghdr>() as u64);
            let headers = (0..(c & 0xffff_ffff).min(MAX_MESSAGES)).map_while(header);
            let mut recipients: Vec<_> = headers.filter_map(|header| recipient(tid, header)).collect();
            recipients.dedup();
            Some(Intent::Reach(recipients))
        }
        libc::SYS_bind => match address(tid, b, c)? {
            Address::File(path) => one(Create, path, false),
            Address::Network(address) => Some(Intent::Bind { descriptor: a, address }),
        },
        #[cfg(target_arch = "x86_64")]
        legacy => match legacy {
            libc::SYS_open => open(at(CWD, a)?, b),
            libc::SYS_creat => open(at(CWD, a)?, (libc::O_CREAT | libc::O_WRONLY) as u64),
            libc::SYS_stat | libc::SYS_access | libc::SYS_uselib => one(Inspect, at(CWD, a)?, true),
            libc::SYS_lstat | libc::SYS_readlink => one(Inspect, at(CWD, a)?, false),
            libc::SYS_mkdir | libc::SYS_mknod => one(Create, at(CWD, a)?, false),
            libc::SYS_unlink | libc::SYS_rmdir => one(Delete, at(CWD, a)?, false),
            libc::SYS_rename => pair(Delete, at(CWD, a)?, at(CWD, b)?),
            libc::SYS_link => pair(SetAttributes, at(CWD, a)?, at(CWD, b)?),
            libc::SYS_symlink => one(Create, at(CWD, b)?, false),
            libc::SYS_chmod | libc::SYS_chown | libc::SYS_utime | libc::SYS_utimes => {
                one(SetAttributes, at(CWD, a)?, true)
            }
            libc::SYS_futimesat => one(SetAttributes, at_or_held(a, b)?, true),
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
    Some(base_path(tid, folder)?.join(path))
}

/// What a descriptor stands for in a call that takes `AT_FDCWD` too.
fn base_path(tid: Tid, descriptor: u64) -> Option<PathBuf> {
    match descriptor as i32 {
        libc::AT_FDCWD => std::fs::read_link(format!("/proc/{tid}/cwd")).ok(),
        descriptor => descriptor_path(tid, descriptor.into()),
    }
}

/// Read from outside, these links give paths in the sandbox's own terms.
pub(super) fn descriptor_path(tid: Tid, descriptor: i64) -> Option<PathBuf> {
    std::fs::read_link(format!("/proc/{tid}/fd/{descriptor}")).ok().filter(|path| path.is_absolute())
}

/// The file behind a descriptor, while it has a name.
fn held(tid: Tid, descriptor: u64) -> Option<PathBuf> {
    base_path(tid, descriptor).filter(|path| !path.as_os_str().as_encoded_bytes().ends_with(b" (deleted)"))
}

fn words(tid: Tid, array: u64) -> Vec<String> {
    let words = memory::read_strings(tid, array, MAX_WORDS, MAX_WORD_BYTES);
    words.iter().map(|word| String::from_utf8_lossy(word).into_owned()).collect()
}

/// The address in a `struct msghdr`.
fn recipient(tid: Tid, header: u64) -> Option<Address> {
    let pointer = memory::read_word(tid, header).filter(|pointer| *pointer != 0)?;
    address(tid, pointer, memory::read_word(tid, header.checked_add(8)?)? & 0xffff_ffff)
}

/// An abstract name is left out, since the network namespace confines it.
fn address(tid: Tid, pointer: u64, length: u64) -> Option<Address> {
    match Address::read(tid, pointer, length)? {
        Address::File(path) => {
            Some(Address::File(absolute(tid, libc::AT_FDCWD as u64, path.into_os_string().into_vec())?))
        }
        network => Some(network),
    }
}
