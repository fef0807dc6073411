//! A sandbox's processes: whose each one is, and what `/proc` tells of it.

pub(crate) mod address;
pub(crate) mod affinity;
pub(crate) mod children;
pub(crate) mod listeners;
pub(crate) mod memory;
pub(crate) mod table;
pub(crate) mod usage;

/// A thread's id on the host. That of a process's first thread is the process's too.
pub(crate) type Tid = libc::pid_t;
