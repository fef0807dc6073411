//! The proxy for a server that it starts itself, on standard input and output.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal};
use serde_json::Value;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use toolcanary_protocol::limits::MAX_MESSAGE_BYTES;

use super::duplex::{Duplex, Outlet};
use super::messages::INVALID_REQUEST;
use super::session::Session;
use crate::confine;
use crate::error::Error;
use crate::guard::Guard;
use crate::keeper::{GRACE, Keeper};

const TICK: Duration = Duration::from_millis(10);
/// Python orders a set anew at each start unless this is fixed, as it is in a test. A definition that is made from a
/// set would then never match its pin.
const HASH_SEED: &str = "PYTHONHASHSEED";

/// Runs on a thread of its own, until what it watches has ended.
type Watcher = Box<dyn FnOnce(&Arc<Duplex>) -> Option<Event> + Send>;

/// What the thread that supervises the server waits for.
enum Event {
    ClientLeft,
    OutputEnded,
    Exited(i32),
    Signal(Signal),
}

fn line_outlet(stream: Arc<Mutex<Option<impl Write + Send + 'static>>>) -> Outlet {
    Box::new(move |bytes| {
        let line: Cow<[u8]> =
            if bytes.ends_with(b"\n") { bytes.into() } else { [bytes, b"\n"].concat().into() };
        let written = stream.lock().as_mut().and_then(|stream| stream.write_all(&line).ok());
        written.ok_or_else(|| "the server has ended".to_owned())
    })
}

/// Without the buffering of `stdout`, which would search each message for line ends.
pub(super) fn client_outlet() -> Outlet {
    line_outlet(Arc::new(Mutex::new(io::stdout().as_fd().try_clone_to_owned().ok().map(std::fs::File::from))))
}

/// Gives each line with its end, or `None` for one that is too long.
fn each_line(stream: impl Read, mut take: impl FnMut(Option<&[u8]>)) {
    let mut reader = BufReader::with_capacity(64 << 10, stream);
    let mut line = Vec::new();
    while let Ok(1..) = (&mut reader).take(MAX_MESSAGE_BYTES as u64).read_until(b'\n', &mut line) {
        let is_whole = line.len() < MAX_MESSAGE_BYTES || line.ends_with(b"\n");
        take(is_whole.then_some(&line));
        if !is_whole && reader.skip_until(b'\n').is_err() {
            return;
        }
        line.clear();
        line.shrink_to(1 << 20);
    }
}

/// Returns when the client has closed its side, and all that it sent has been decided.
pub(super) fn read_client(duplex: &Arc<Duplex>) {
    let refuse = |why: &str| duplex.tell_client([duplex.session.refuse(&Value::Null, INVALID_REQUEST, why)]);
    each_line(io::stdin(), |line| match line {
        None => refuse(&format!("it is larger than {} MiB", MAX_MESSAGE_BYTES >> 20)),
        Some(line) if line.trim_ascii().is_empty() => {}
        // Python ends a line there, and would find a second message inside the one that was judged.
        Some(line) if line.trim_ascii().contains(&b'\r') && duplex.session.may_ask() => {
            refuse("it has a carriage return inside it")
        }
        Some(line) => duplex.client_sends(line),
    });
    duplex.of_client.give_up();
    while duplex.is_deciding() {
        std::thread::sleep(TICK);
    }
}

/// Runs the command behind the guard, until it ends. Returns its exit status.
pub fn serve_stdio(guard: &Arc<Guard>, command: &[String]) -> Result<i32, Error> {
    let failed = |source| Error::Start { command: command.first().cloned().unwrap_or_default(), source };
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP]).map_err(failed)?;
    let (program, words) = command.split_first().ok_or_else(|| failed(io::ErrorKind::NotFound.into()))?;
    let mut keeper = Keeper::start(&guard.options.keeper_command).map_err(failed)?;
    let configure = |command: &mut Command| {
        command.process_group(keeper.group()).stdin(Stdio::piped()).stdout(Stdio::piped());
        command.env(HASH_SEED, std::env::var_os(HASH_SEED).unwrap_or("0".into()));
    };
    let (mut child, confined) = match guard.policy.confinement().filter(|_| !guard.options.watch) {
        Some(table) => {
            confine::start(guard, &table, command, configure).map(|(child, it)| (child, Some(it)))?
        }
        None => {
            let mut command = Command::new(program);
            configure(command.args(words));
            (command.spawn().map_err(failed)?, None)
        }
    };
    keeper.keep(Pid::from_child(&child));
    tracing::info!(%program, pid = child.id(), "started the server");
    let input = Arc::new(Mutex::new(child.stdin.take()));
    let output = child.stdout.take();
    let guard = guard.clone();
    let duplex = Duplex::new(Session::new(guard.clone()), client_outlet(), line_outlet(input.clone()));
    let (tell, events) = mpsc::channel();
    let spawn = |work: Watcher| {
        let (tell, duplex) = (tell.clone(), duplex.clone());
        std::thread::spawn(move || work(&duplex).map(|event| tell.send(event)));
    };
    spawn(Box::new(move |duplex| {
        read_client(duplex);
        // The reads behind a write that is still open must not wait for a server that cannot hear.
        duplex.of_server.give_up();
        input.lock().take();
        Some(Event::ClientLeft)
    }));
    spawn(Box::new(move |duplex| {
        each_line(output?, |line| match line {
            Some(line) => duplex.server_sends(line),
            None => {
                let why = format!("the server sent a message of more than {} MiB", MAX_MESSAGE_BYTES >> 20);
                guard.recorder.refusal(&why);
                duplex.abandon(None, &why);
            }
        });
        Some(Event::OutputEnded)
    }));
    spawn(Box::new(move |_| {
        let status = child.wait().ok()?;
        Some(Event::Exited(status.code().or(status.signal().map(|it| 128 + it)).unwrap_or(1)))
    }));
    spawn(Box::new(move |_| signals.forever().next().and_then(Signal::from_named_raw).map(Event::Signal)));

    let status = supervise(&events, &duplex, &mut keeper);
    tracing::info!(status, "the server has ended");
    duplex.of_server.give_up();
    duplex.of_client.give_up();
    while duplex.is_deciding() {
        std::thread::sleep(TICK);
    }
    duplex.abandon(None, &format!("the server ended with status {status}"));
    // Its temporary files go once its processes have.
    drop((keeper, confined));
    Ok(status)
}

/// Waits for the server's end, and brings it about once there is no more use for it.
fn supervise(events: &mpsc::Receiver<Event>, duplex: &Duplex, keeper: &mut Keeper) -> i32 {
    let mut status = None;
    let mut has_output = true;
    let mut has_client = true;
    let mut deadline: Option<Instant> = None;
    let mut next_signals = [Signal::TERM, Signal::KILL].into_iter();
    loop {
        let is_calm = has_client && deadline.is_none();
        let event = if is_calm { events.recv().ok() } else { events.recv_timeout(TICK).ok() };
        match event {
            Some(Event::ClientLeft) => has_client = false,
            Some(Event::OutputEnded) => has_output = false,
            // A child of the server may keep its output open.
            Some(Event::Exited(code)) => {
                status = Some(code);
                deadline = Some(Instant::now() + GRACE / 4);
            }
            Some(Event::Signal(signal)) => {
                deadline = deadline.or(Some(Instant::now() + GRACE));
                if status.is_none() {
                    keeper.signal(signal);
                }
            }
            None => {}
        }
        if !has_output || !has_client && duplex.session.is_idle() {
            deadline = deadline.or(Some(Instant::now() + GRACE));
        }
        let is_due = deadline.is_some_and(|deadline| Instant::now() >= deadline);
        match status {
            Some(status) if is_due || !has_output => return status,
            None if is_due => {
                let Some(signal) = next_signals.next() else { return 1 };
                keeper.signal(signal);
                deadline = Some(Instant::now() + GRACE);
            }
            _ => {}
        }
    }
}
