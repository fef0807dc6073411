//! The system calls that take a path or an address, on x86-64 and on arm64.

// The libc crate lacks these on one architecture or both. From 424 on, a call has one number everywhere.
pub(super) const SYS_RENAMEAT: i64 = if cfg!(target_arch = "x86_64") { 264 } else { 38 };
pub(crate) const SYS_FCHMODAT2: i64 = 452;
pub(crate) const SYS_SETXATTRAT: i64 = 463;
pub(super) const SYS_GETXATTRAT: i64 = 464;
pub(super) const SYS_LISTXATTRAT: i64 = 465;
pub(crate) const SYS_REMOVEXATTRAT: i64 = 466;
pub(super) const SYS_OPEN_TREE_ATTR: i64 = 467;
pub(super) const SYS_FILE_GETATTR: i64 = 468;
pub(crate) const SYS_FILE_SETATTR: i64 = 469;

/// The table has been gone through up to here. A later call may take a path, so the filter says that there is none.
pub(crate) const FIRST_UNKNOWN: u32 = 470;

/// The calls of both architectures, and after the semicolon those that only x86-64 has.
macro_rules! numbers {
    ($($common:expr),* ; $($legacy:expr),*) => {
        &[$($common,)* $(#[cfg(target_arch = "x86_64")] $legacy,)*]
    };
}
pub(crate) use numbers;

/// The filter adds a few more, which are traced only for some arguments.
pub(crate) const ALWAYS_TRACED: &[i64] = numbers![
    // Opening and looking.
    libc::SYS_openat, libc::SYS_openat2, libc::SYS_faccessat, libc::SYS_faccessat2, libc::SYS_readlinkat,
    libc::SYS_chdir, libc::SYS_statfs, libc::SYS_quotactl, libc::SYS_name_to_handle_at, libc::SYS_open_tree,
    SYS_OPEN_TREE_ATTR, libc::SYS_inotify_add_watch, libc::SYS_fanotify_mark, libc::SYS_getxattr,
    libc::SYS_lgetxattr, SYS_GETXATTRAT, libc::SYS_listxattr, libc::SYS_llistxattr, SYS_LISTXATTRAT,
    SYS_FILE_GETATTR,
    // Changing a folder or a file.
    libc::SYS_mkdirat, libc::SYS_mknodat, libc::SYS_unlinkat, SYS_RENAMEAT, libc::SYS_renameat2,
    libc::SYS_linkat, libc::SYS_symlinkat, libc::SYS_truncate,
    // Changing attributes, which a descriptor allows even if it is only for reading.
    libc::SYS_fchmod, libc::SYS_fchmodat, SYS_FCHMODAT2, libc::SYS_fchown, libc::SYS_fchownat,
    libc::SYS_utimensat, libc::SYS_setxattr, libc::SYS_lsetxattr, libc::SYS_fsetxattr, SYS_SETXATTRAT,
    libc::SYS_removexattr, libc::SYS_lremovexattr, libc::SYS_fremovexattr, SYS_REMOVEXATTRAT, SYS_FILE_SETATTR,
    // Programs and sockets.
    libc::SYS_execve, libc::SYS_execveat, libc::SYS_connect, libc::SYS_bind, libc::SYS_listen,
    libc::SYS_sendmsg, libc::SYS_sendmmsg,
    // Root's powers.
    libc::SYS_setuid, libc::SYS_setgid, libc::SYS_setreuid, libc::SYS_setregid, libc::SYS_setresuid,
    libc::SYS_setresgid, libc::SYS_chroot, libc::SYS_pivot_root, libc::SYS_mount, libc::SYS_umount2,
    libc::SYS_move_mount, libc::SYS_mount_setattr, libc::SYS_fsopen, libc::SYS_fspick, libc::SYS_fsconfig,
    libc::SYS_swapon, libc::SYS_swapoff, libc::SYS_acct;
    libc::SYS_open, libc::SYS_creat, libc::SYS_stat, libc::SYS_lstat, libc::SYS_access, libc::SYS_readlink,
    libc::SYS_uselib, libc::SYS_mkdir, libc::SYS_mknod, libc::SYS_unlink, libc::SYS_rmdir, libc::SYS_rename,
    libc::SYS_link, libc::SYS_symlink, libc::SYS_chmod, libc::SYS_chown, libc::SYS_lchown, libc::SYS_utime,
    libc::SYS_utimes, libc::SYS_futimesat
];
