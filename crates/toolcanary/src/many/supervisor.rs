//! Gives a server a process of its own, so that no crash or hang of ours costs more than that server.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::child::ServerResult;
use super::server::ListedServer;
use crate::run::target::is_interrupted;

/// How long the process has to hand over what it has, once it is told to stop.
const GRACE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(20);

pub fn test(server: &ListedServer, timeout: Duration) -> ServerResult {
    supervise(server, timeout).unwrap_or_else(|error| {
        ServerResult::untested(format!("toolcanary could not run a process for it: {error}"))
    })
}

fn supervise(server: &ListedServer, timeout: Duration) -> io::Result<ServerResult> {
    let line = serde_json::to_string(server)? + "\n";
    // The child gets this process's own flags, and `-v` may stand before the verb.
    let mut words: Vec<_> = std::env::args_os().skip(1).collect();
    let after_verb = words.iter().position(|word| word == "fuzz").map_or(0, |verb| verb + 1);
    words.insert(after_verb, "--one-of-all".into());
    let mut command = Command::new(std::env::current_exe()?);
    command.args(words);
    // A group of its own takes an installer that hangs down with it.
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0).spawn()?;
    let (mut input, mut output) =
        child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    let talk = std::thread::spawn(move || {
        let mut text = String::new();
        let _ = input.write_all(line.as_bytes()).and_then(|()| output.read_to_string(&mut text));
        (text, input)
    });
    let (status, is_late) = wait(&mut child, timeout)?;
    tracing::debug!(server = %server.name, %status, is_late, "the process for a server has ended");
    // What a crash left behind might hold the output open.
    let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    let text = talk.join().map(|(text, _)| text).unwrap_or_default();
    let outcome = text.lines().last().and_then(|line| serde_json::from_str(line).ok());
    let mut outcome = outcome.unwrap_or_else(|| {
        if is_interrupted() {
            ServerResult::untested("the run was interrupted during its test")
        } else {
            ServerResult::untested(format!("toolcanary's process for it ended with no report ({status})"))
        }
    });
    if is_late && outcome.report.error.is_some() {
        let timeout = humantime::format_duration(timeout);
        outcome.report.error =
            Some(format!("it was stopped after {timeout}. To allow more, raise --server-timeout."));
    }
    Ok(outcome)
}

/// Waits for the process, and also says whether it ran past the timeout.
fn wait(child: &mut Child, timeout: Duration) -> io::Result<(ExitStatus, bool)> {
    let started = Instant::now();
    let pid = Pid::from_child(child);
    let mut told_to_stop: Option<Instant> = None;
    let mut is_late = false;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok((status, is_late));
        }
        match told_to_stop {
            None if started.elapsed() > timeout || is_interrupted() => {
                told_to_stop = Some(Instant::now());
                is_late = started.elapsed() > timeout;
                let _ = kill_process(pid, Signal::TERM);
            }
            Some(told) if told.elapsed() > GRACE.min(timeout) => _ = kill_process_group(pid, Signal::KILL),
            _ => {}
        }
        std::thread::sleep(POLL);
    }
}
