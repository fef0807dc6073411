//! The seccomp filters of a confined server: which calls go to the supervisor, and which are denied.

use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, SOCK_DGRAM, SOCK_RAW, SOCK_STREAM};
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{BackendError, BpfProgram, SeccompAction, SeccompCmpOp};

use crate::linux::isolation::filter::{
    Rules, always, compile, deny_unknown, errno, escapes, has_flag, ignored, when,
};
use crate::linux::trace::numbers::{
    SYS_FCHMODAT2, SYS_FILE_SETATTR, SYS_REMOVEXATTRAT, SYS_SETXATTRAT, numbers,
};

/// With the rights that were refused, this is the mode of `faccessat` by which `refusals.c` speaks.
const REFUSAL_MODE: u64 = 0x7c00;
/// The bits of a socket's type that are no flags.
const TYPE: SeccompCmpOp = MaskedEq(0xf);
const FS_IOC_FSSETXATTR: u64 = 0x401c_5820;

const SUPERVISED: &[i64] = numbers![
    libc::SYS_connect, libc::SYS_listen, libc::SYS_fchmod, libc::SYS_fchmodat, libc::SYS_fchown,
    libc::SYS_fchownat, libc::SYS_utimensat;
    libc::SYS_chmod, libc::SYS_chown, libc::SYS_lchown
];

/// They fail as on a kernel without them, and programs fall back to calls that are judged.
const ABSENT: &[i64] = numbers![
    libc::SYS_io_uring_setup, libc::SYS_clone3, SYS_FCHMODAT2, SYS_FILE_SETATTR,
    // Other processes' System V objects and message queues lie outside any folder.
    libc::SYS_shmget, libc::SYS_shmat, libc::SYS_shmctl, libc::SYS_msgget, libc::SYS_msgsnd, libc::SYS_msgrcv,
    libc::SYS_msgctl, libc::SYS_semget, libc::SYS_semop, libc::SYS_semtimedop, libc::SYS_semctl,
    libc::SYS_mq_open, libc::SYS_mq_unlink;
    libc::SYS_utime, libc::SYS_utimes, libc::SYS_futimesat
];

/// They fail as on a file system without extended attributes, which programs expect.
const UNSUPPORTED: &[i64] = &[
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    SYS_SETXATTRAT,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    SYS_REMOVEXATTRAT,
];

/// The filters that decide by themselves, and the one that hands calls to the supervisor.
pub(super) struct Filters {
    pub deciding: Vec<BpfProgram>,
    pub notifying: BpfProgram,
}

impl Filters {
    pub fn new(landlock_version: i64) -> Result<Self, BackendError> {
        let mut absent = always(ABSENT);
        let mut forbidden = forbidden()?;
        if landlock_version < 3 {
            // That Landlock lets any file be emptied, and a filter cannot read the flags of `openat2`.
            absent.extend(always(&[libc::SYS_openat2]));
            forbidden.extend(truncations()?);
        }
        let deciding = vec![
            deny_unknown(),
            compile(absent, errno(libc::ENOSYS))?,
            compile(always(UNSUPPORTED), errno(libc::EOPNOTSUPP))?,
            compile(pretended()?, errno(0))?,
            compile(forbidden, errno(libc::EPERM))?,
            compile(other_sockets()?, errno(libc::EPROTONOSUPPORT))?,
        ];
        // seccompiler has no action for a notification.
        let mut notifying = compile(supervised()?, SeccompAction::Trace(0))?;
        for step in &mut notifying {
            if u32::from(step.code) == libc::BPF_RET | libc::BPF_K && step.k == libc::SECCOMP_RET_TRACE {
                step.k = libc::SECCOMP_RET_USER_NOTIF;
            }
        }
        Ok(Self { deciding, notifying })
    }
}

fn supervised() -> Result<Rules, BackendError> {
    let mut rules = always(SUPERVISED);
    let datagram = |family: i32| when(&[(0, Eq, family as u64), (1, TYPE, SOCK_DGRAM as u64)]);
    rules.insert(libc::SYS_socket, vec![datagram(AF_INET)?, datagram(AF_INET6)?]);
    rules.insert(libc::SYS_faccessat, vec![when(&[(2, MaskedEq(0xffff_fff8), REFUSAL_MODE)])?]);
    Ok(rules)
}

/// All but TCP, UDP, Unix sockets that have to connect, and the list of the machine's interfaces.
fn other_sockets() -> Result<Rules, BackendError> {
    // A datagram can name its recipient in memory, where no filter reads.
    let mut denied = Vec::new();
    for kind in [SOCK_DGRAM, SOCK_RAW] {
        denied.push(when(&[(0, Eq, AF_UNIX as u64), (1, TYPE, kind as u64)])?);
    }
    let pairs = [denied.clone(), vec![when(&[(0, Ne, AF_UNIX as u64)])?]].concat();
    denied.push(when(&[AF_UNIX, AF_INET, AF_INET6, AF_NETLINK].map(|family| (0, Ne, family as u64)))?);
    denied.push(when(&[(0, Eq, AF_NETLINK as u64), (2, Ne, libc::NETLINK_ROUTE as u64)])?);
    for family in [AF_INET, AF_INET6].map(|family| (0, Eq, family as u64)) {
        for kind in (0..=0xf).filter(|kind| ![SOCK_STREAM, SOCK_DGRAM].contains(kind)) {
            denied.push(when(&[family.clone(), (1, TYPE, kind as u64)])?);
        }
        let stream = (1, TYPE, SOCK_STREAM as u64);
        denied.push(when(&[family, stream, (2, Ne, 0), (2, Ne, libc::IPPROTO_TCP as u64)])?);
    }
    Ok(Rules::from([(libc::SYS_socket, denied), (libc::SYS_socketpair, pairs)]))
}

fn option(level: i32, name: i32) -> Result<seccompiler::SeccompRule, BackendError> {
    when(&[(1, Eq, level as u64), (2, Eq, name as u64)])
}

/// Resolvers set these options on what they take for a UDP socket, and give up if that fails.
fn pretended() -> Result<Rules, BackendError> {
    let mut rules = ignored()?;
    let options = vec![option(libc::SOL_IP, libc::IP_RECVERR)?, option(libc::SOL_IPV6, libc::IPV6_RECVERR)?];
    rules.insert(libc::SYS_setsockopt, options);
    Ok(rules)
}

fn forbidden() -> Result<Rules, BackendError> {
    let mut rules = escapes()?;
    // Fast Open connects without `connect`.
    for (call, flags) in [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)] {
        rules.insert(call, vec![has_flag(flags, libc::MSG_FASTOPEN as u64)?]);
    }
    // A routing header would send a packet to another address first.
    let routing = [libc::IPV6_RTHDR, libc::IPV6_2292RTHDR, libc::IPV6_2292PKTOPTIONS];
    let routing = routing.into_iter().map(|name| option(libc::SOL_IPV6, name));
    rules.insert(libc::SYS_setsockopt, routing.collect::<Result<_, _>>()?);
    // These type into the user's terminal, or change a file that is open only for reading.
    let requests = [libc::TIOCSTI, libc::TIOCLINUX, libc::FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR];
    let requests = requests.into_iter().map(|request| when(&[(1, Eq, request)]));
    rules.insert(libc::SYS_ioctl, requests.collect::<Result<_, _>>()?);
    Ok(rules)
}

/// The ways to empty a file without opening it for writing.
fn truncations() -> Result<Rules, BackendError> {
    let without_writing = |flags: u8| {
        let mask = MaskedEq((libc::O_ACCMODE | libc::O_TRUNC) as u64);
        let modes = [libc::O_RDONLY, libc::O_ACCMODE].into_iter();
        modes
            .map(|mode| when(&[(flags, mask.clone(), (mode | libc::O_TRUNC) as u64)]))
            .collect::<Result<_, _>>()
    };
    let mut rules = always(&[libc::SYS_truncate]);
    rules.insert(libc::SYS_openat, without_writing(2)?);
    #[cfg(target_arch = "x86_64")]
    rules.insert(libc::SYS_open, without_writing(1)?);
    Ok(rules)
}
