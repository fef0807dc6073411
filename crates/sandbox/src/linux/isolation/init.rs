//! The sandbox's first process. It confines itself, starts what we ask for, and stays, so
//! that the children of a launcher which has exited live on until we let go.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Resource, Rlimit, WaitOptions};

use super::control::{Answer, InitConfig, InitRequest, Program};
use super::{connector, filter};
use crate::constants::{HELPER_FLAG, INIT_ROLE, LOW_PORTS_ROLE};
use crate::limits::Limits;
use crate::linux::instrumentation::map::Coverage;
use crate::{channel, network};

/// A binary that launches sandboxes must call this first in `main`, and exit if it gives a status.
pub fn run_helper_if_asked() -> Option<ExitCode> {
    let words: Vec<String> =
        std::env::args_os().skip(1).take(4).map(|word| word.to_string_lossy().into()).collect();
    let result = match words.as_slice() {
        [flag, role, control, map] if flag == HELPER_FLAG && role == INIT_ROLE => run(control, map),
        [flag, role] if flag == HELPER_FLAG && role == LOW_PORTS_ROLE => network::bind_low_ports(),
        _ => return None,
    };
    if let Err(error) = result {
        eprintln!("{error}");
        return Some(ExitCode::from(127));
    }
    Some(ExitCode::SUCCESS)
}

fn run(control: &str, map: &str) -> io::Result<()> {
    let mut control = UnixStream::from(adopt(control)?);
    let map = adopt(map)?;
    std::os::unix::fs::symlink(format!("/proc/1/fd/{}", map.as_raw_fd()), Coverage::MAP_PATH)?;
    close_all_but(&[control.as_raw_fd(), map.as_raw_fd()])?;
    control.write_all(b"\n")?;
    network::bind_decoy_port(&control)?;

    let (config, _) = channel::receive::<InitConfig>(&control)?;
    let (mut child_ends, alarm) = UnixStream::pair()?;
    signal_hook::low_level::pipe::register(libc::SIGCHLD, alarm)?;
    restrict(config.limits)?;
    // The modes of a target's files must not depend on the user's shell.
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
    config.identity.assume()?;
    filter::install(config.is_observed).map_err(io::Error::other)?;

    // Staying keeps the files and listeners there to be examined.
    loop {
        let mut watched = [PollFd::new(&control, PollFlags::IN), PollFd::new(&child_ends, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut watched, None))?;
        let [is_asked, has_orphans] = watched.map(|it| !it.revents().is_empty());
        if has_orphans && child_ends.read(&mut [0; 256]).is_ok() {
            while matches!(rustix::process::wait(WaitOptions::NOHANG), Ok(Some(_))) {}
        }
        if is_asked {
            match channel::receive(&control) {
                Ok((request, lent)) => serve(request, lent, &config.working_folder, &control)?,
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
                Err(error) => return Err(error),
            }
        }
    }
}

fn serve(request: InitRequest, mut lent: Vec<OwnedFd>, folder: &Path, host: &UnixStream) -> io::Result<()> {
    let result = match request {
        InitRequest::Server(program) => return start_server(&program, lent, folder),
        InitRequest::Step(program) => start_step(&program, lent.pop(), folder).map(|()| None),
        InitRequest::Socket { ipv6 } => connector::make_socket(ipv6).map(Some),
    };
    match result {
        Ok(socket) => channel::send(host, &Answer::Ok(()), socket.as_ref().map(AsFd::as_fd).as_slice()),
        Err(error) => channel::send(host, &Answer::Err(error.raw_os_error().unwrap_or(libc::EIO)), &[]),
    }
}

fn start_server(program: &Program, lent: Vec<OwnedFd>, folder: &Path) -> io::Result<()> {
    let [input, output] = lent.try_into().or_else(|_| give_up_own_pipes())?;
    let mut command = command(program, folder)?;
    command.stdin(input).stdout(output).spawn().map_err(|error| {
        io::Error::other(format!("{} could not be run: {error}", command.get_program().display()))
    })?;
    Ok(())
}

/// They must close when the target lets go of them.
fn give_up_own_pipes() -> io::Result<[OwnedFd; 2]> {
    let pipes = [io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?];
    let null = std::fs::File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    Ok(pipes)
}

fn start_step(program: &Program, output: Option<OwnedFd>, folder: &Path) -> io::Result<()> {
    let output = output.ok_or(rustix::io::Errno::BADF)?;
    let mut command = command(program, folder)?;
    // In a group of its own, a script's `kill 0` does not end the server.
    command.process_group(0).stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output).spawn()?;
    Ok(())
}

fn command(program: &Program, folder: &Path) -> io::Result<Command> {
    let (name, arguments) = program.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(name);
    command
        .args(arguments)
        .env_clear()
        .envs(&program.env)
        .current_dir(program.folder.as_deref().unwrap_or(folder));
    Ok(command)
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
