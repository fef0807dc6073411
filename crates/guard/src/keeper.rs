//! The keeper: a small process that ends the server when the guard ends, however that happens.
//!
//! It reads a pipe from the guard, which closes on SIGKILL too. The server is often the child of a launcher,
//! so the keeper ends a whole process tree: its own process group, and the server's descendants outside it.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, getpid, kill_process, kill_process_group};

use crate::processes::{self, Process};

/// How long a server gets to end by itself, and again after it has been told to.
pub(crate) const GRACE: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(20);

/// The guard's end of the pipe. Dropping it ends what is left of the server, and waits for that.
pub(crate) struct Keeper {
    process: Child,
    server: Option<Pid>,
}

impl Keeper {
    /// In a group of its own, so that it outlives a signal to the guard's.
    pub fn start(command: &[OsString]) -> io::Result<Self> {
        let (program, words) = command.split_first().ok_or(io::ErrorKind::NotFound)?;
        let mut command = Command::new(program);
        command.args(words).env_clear().current_dir("/").process_group(0);
        let process = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        Ok(Self { process, server: None })
    }

    /// The process group for the server.
    pub fn group(&self) -> i32 {
        Pid::from_child(&self.process).as_raw_nonzero().get()
    }

    pub fn keep(&mut self, server: Pid) {
        self.server = Some(server);
        self.tell("keep", server.as_raw_nonzero().get());
    }

    /// Sends the signal to the server and to all that it has started.
    pub fn signal(&mut self, signal: Signal) {
        if !self.tell("signal", signal.as_raw())
            && let Some(server) = self.server
        {
            let _ = kill_process(server, signal);
        }
    }

    fn tell(&mut self, order: &str, number: i32) -> bool {
        let line = format!("{order} {number}\n");
        self.process.stdin.as_mut().is_some_and(|pipe| pipe.write_all(line.as_bytes()).is_ok())
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.process.wait();
    }
}

/// Takes a guard's orders on standard input. When that closes, it ends the server's processes and itself.
pub fn serve_keeper() {
    let mut tree = ProcessTree::default();
    for line in io::stdin().lines().map_while(Result::ok) {
        match line.split_once(' ').and_then(|(order, number)| Some((order, number.parse().ok()?))) {
            Some(("keep", server)) => tree.0.extend(processes::find(server)),
            Some(("signal", signal)) => tree.signal(Signal::from_named_raw(signal).unwrap_or(Signal::TERM)),
            _ => {}
        }
    }
    tree.signal(Signal::TERM);
    let deadline = Instant::now() + GRACE;
    while !tree.0.is_empty() && Instant::now() < deadline {
        std::thread::sleep(TICK);
        tree.refresh();
    }
    tree.signal(Signal::KILL);
    // For whatever was started after the last look.
    let _ = kill_process_group(getpid(), Signal::KILL);
}

/// The server's processes that still ran at the last look. One stays a member when its parent dies.
#[derive(Default)]
struct ProcessTree(Vec<Process>);

impl ProcessTree {
    fn refresh(&mut self) {
        let keeper = getpid().as_raw_nonzero().get();
        let running = processes::all().into_iter().filter(|it| !it.is_zombie && it.id != keeper);
        let was_member =
            |process: &Process| self.0.iter().any(|it| it.id == process.id && it.started == process.started);
        let (mut members, mut others): (Vec<_>, Vec<_>) =
            running.partition(|it| it.group == keeper || was_member(it));
        let mut next = 0;
        while let Some(parent) = members.get(next).map(|member| member.id) {
            members.extend(others.extract_if(.., |it| it.parent == parent));
            next += 1;
        }
        self.0 = members;
    }

    fn signal(&mut self, signal: Signal) {
        self.refresh();
        for member in self.0.iter().filter_map(|it| Pid::from_raw(it.id)) {
            let _ = kill_process(member, signal);
        }
    }
}
