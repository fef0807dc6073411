//! The seccomp filters: which system calls are traced, and which are denied.

use std::collections::BTreeMap;

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use crate::linux::trace::numbers::{ALWAYS_TRACED, FIRST_UNKNOWN};

pub(crate) type Rules = BTreeMap<i64, Vec<SeccompRule>>;

/// Calls that would hide effects from the tracer, or memory from the watchdog. They fail as
/// on an old kernel, which makes programs fall back to the calls that are watched.
const ABSENT: &[i64] = &[
    libc::SYS_io_uring_setup,
    libc::SYS_clone3,
    libc::SYS_memfd_create,
    libc::SYS_memfd_secret,
    libc::SYS_msgget,
    libc::SYS_semget,
];

const FORBIDDEN: &[i64] = &[
    libc::SYS_ptrace,
    libc::SYS_process_vm_writev,
    libc::SYS_pidfd_getfd,
    libc::SYS_open_by_handle_at,
    libc::SYS_setns,
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_syslog,
];

/// Enough for the small interlock segments that databases use.
const MAX_SHARED_SEGMENT_BYTES: u64 = 64 << 10;

/// Installs the filters on this process and all that it starts.
pub(crate) fn install(is_traced: bool) -> Result<(), seccompiler::Error> {
    seccompiler::apply_filter(&deny_unknown())?;
    let filters = [
        (if is_traced { traced()? } else { Rules::new() }, SeccompAction::Trace(0)),
        (always(ABSENT), errno(libc::ENOSYS)),
        (ignored()?, errno(0)),
        (forbidden()?, errno(libc::EPERM)),
    ];
    for (rules, action) in filters {
        seccompiler::apply_filter(&compile(rules, action)?)?;
    }
    Ok(())
}

/// The filter also kills a process that calls through another architecture's ABI.
pub(crate) fn compile(rules: Rules, action: SeccompAction) -> Result<BpfProgram, BackendError> {
    SeccompFilter::new(rules, SeccompAction::Allow, action, std::env::consts::ARCH.try_into()?)?.try_into()
}

pub(crate) fn errno(errno: i32) -> SeccompAction {
    SeccompAction::Errno(errno.unsigned_abs())
}

pub(crate) fn always(numbers: &[i64]) -> Rules {
    numbers.iter().map(|number| (*number, Vec::new())).collect()
}

pub(crate) fn when(conditions: &[(u8, SeccompCmpOp, u64)]) -> Result<SeccompRule, BackendError> {
    let conditions = conditions.iter().map(|(argument, operator, value)| {
        SeccompCondition::new(*argument, SeccompCmpArgLen::Dword, operator.clone(), *value)
    });
    SeccompRule::new(conditions.collect::<Result<_, _>>()?)
}

pub(crate) fn has_flag(argument: u8, flag: u64) -> Result<SeccompRule, BackendError> {
    when(&[(argument, SeccompCmpOp::MaskedEq(flag), flag)])
}

fn traced() -> Result<Rules, BackendError> {
    let mut rules = always(ALWAYS_TRACED);
    // With an empty path these are `fstat`, which says nothing new.
    let by_path = SeccompCmpOp::MaskedEq(libc::AT_EMPTY_PATH as u64);
    rules.insert(libc::SYS_newfstatat, vec![when(&[(3, by_path.clone(), 0)])?]);
    rules.insert(libc::SYS_statx, vec![when(&[(2, by_path, 0)])?]);
    rules.insert(libc::SYS_write, vec![when(&[(0, SeccompCmpOp::Eq, 2)])?]);
    let addressed = SeccompCondition::new(4, SeccompCmpArgLen::Qword, SeccompCmpOp::Ne, 0)?;
    rules.insert(libc::SYS_sendto, vec![SeccompRule::new(vec![addressed])?]);
    Ok(rules)
}

/// A process that is not dumpable would close its `/proc` entries to the tracer.
pub(crate) fn ignored() -> Result<Rules, BackendError> {
    let set_dumpable = when(&[(0, SeccompCmpOp::Eq, libc::PR_SET_DUMPABLE as u64)])?;
    Ok(Rules::from([(libc::SYS_prctl, vec![set_dumpable])]))
}

/// The ways round a filter, and into other processes or the kernel.
pub(crate) fn escapes() -> Result<Rules, BackendError> {
    let mut rules = always(FORBIDDEN);
    let new_user = has_flag(0, libc::CLONE_NEWUSER as u64)?;
    rules.insert(libc::SYS_unshare, vec![new_user.clone()]);
    rules.insert(libc::SYS_clone, vec![new_user, has_flag(0, libc::CLONE_UNTRACED as u64)?]);
    // A filter with a listener would outrank ours.
    rules.insert(libc::SYS_seccomp, vec![has_flag(1, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER)?]);
    Ok(rules)
}

fn forbidden() -> Result<Rules, BackendError> {
    let mut rules = escapes()?;
    // Some other families, such as vsock, are not confined by a network namespace.
    let confined = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
    rules.insert(libc::SYS_socket, vec![when(&confined.map(|family| (0, SeccompCmpOp::Ne, family as u64)))?]);
    let large =
        SeccompCondition::new(1, SeccompCmpArgLen::Qword, SeccompCmpOp::Gt, MAX_SHARED_SEGMENT_BYTES)?;
    rules.insert(libc::SYS_shmget, vec![SeccompRule::new(vec![large])?]);
    Ok(rules)
}

/// Calls that are newer than the tracer, and those of x32, which pass the architecture test under high numbers.
/// seccompiler has no rule for a range.
pub(crate) fn deny_unknown() -> BpfProgram {
    let step = |code: u32, jt: u8, jf: u8, k: u32| seccompiler::sock_filter { code: code as u16, jt, jf, k };
    vec![
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 0, 1, FIRST_UNKNOWN),
        step(libc::BPF_RET | libc::BPF_K, 0, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
        step(libc::BPF_RET | libc::BPF_K, 0, 0, libc::SECCOMP_RET_ALLOW),
    ]
}
