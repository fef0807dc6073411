//! The sandbox's first process. It confines itself, starts the user's command, and stays, so
//! that the children of a launcher which has exited live on until we let go.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::{Resource, Rlimit};
use serde::{Deserialize, Serialize};

use crate::coverage::Coverage;
use crate::identity::Identity;
use crate::limits::Limits;

/// Sent over the control socket, so that no secret shows in a process list.
#[derive(Serialize, Deserialize)]
pub(crate) struct Orders {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub working_folder: PathBuf,
    pub identity: Identity,
    pub limits: Limits,
}

pub(crate) fn run(control: &str, map: &str) -> io::Result<()> {
    let mut control = UnixStream::from(adopt(control)?);
    let map = adopt(map)?;
    std::os::unix::fs::symlink(format!("/proc/1/fd/{}", map.as_raw_fd()), Coverage::MAP_PATH)?;
    close_all_but(&[control.as_raw_fd(), map.as_raw_fd()])?;
    control.write_all(b"\n")?;
    crate::network::bind_decoy_port(&control)?;

    let mut control = BufReader::new(control);
    let mut line = String::new();
    control.read_line(&mut line)?;
    let orders: Orders = serde_json::from_str(&line)?;
    let (program, arguments) = orders.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let null = std::fs::File::options().read(true).write(true).open("/dev/null")?;

    restrict(orders.limits)?;
    orders.identity.assume()?;
    crate::filter::install().map_err(io::Error::other)?;
    let mut command = Command::new(program);
    command.args(arguments).env_clear().envs(&orders.env).current_dir(&orders.working_folder);
    let child =
        command.spawn().map_err(|error| io::Error::other(format!("{program} could not be run: {error}")))?;

    // The pipes must close when the target lets go of them.
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    rustix::stdio::dup2_stderr(&null)?;
    drop(child);
    while !matches!(
        rustix::process::wait(rustix::process::WaitOptions::empty()),
        Err(rustix::io::Errno::CHILD)
    ) {}
    // Staying keeps the files and listeners there to be examined.
    control.read(&mut [0]).map(drop)
}

#[allow(unsafe_code)]
fn adopt(number: &str) -> io::Result<OwnedFd> {
    let number: RawFd = number.parse().map_err(io::Error::other)?;
    std::fs::read_link(format!("/proc/self/fd/{number}"))?;
    // SAFETY: it is open, as just checked, and was passed for us alone to own.
    let descriptor = unsafe { OwnedFd::from_raw_fd(number) };
    rustix::io::fcntl_setfd(&descriptor, rustix::io::FdFlags::CLOEXEC)?;
    Ok(descriptor)
}

/// Whatever our own caller left open must not reach the target, not even through `/proc/1/fd`.
#[allow(unsafe_code)]
fn close_all_but(kept: &[RawFd]) -> io::Result<()> {
    let names = std::fs::read_dir("/proc/self/fd")?.flatten().map(|entry| entry.file_name());
    let open: Vec<RawFd> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|it| *it > 2 && !kept.contains(it)) {
        // SAFETY: nothing in this process uses a descriptor other than those kept.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}

fn restrict(limits: Limits) -> io::Result<()> {
    let caps = [
        (Resource::Nproc, limits.tasks),
        // Runtimes map more than they touch; the watchdog holds the real total.
        (Resource::Data, limits.memory_bytes * 2),
        (Resource::Nofile, 4096),
        (Resource::Core, 0),
    ];
    for (resource, cap) in caps {
        let cap = Some(rustix::process::getrlimit(resource).maximum.map_or(cap, |most| most.min(cap)));
        rustix::process::setrlimit(resource, Rlimit { current: cap, maximum: cap })?;
    }
    Ok(())
}
