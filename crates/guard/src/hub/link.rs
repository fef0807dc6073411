//! A guard's connection to its hub, and what it keeps to tell a new one.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tracing::{debug, trace};

use super::ANSWER_TIMEOUT;
use super::roster::Roster;
use super::wire::{FromGuard, FromHub, Loss, MAX_SECRETS, Secret, Seen, Wire, line_of};
use crate::provenance::{Inquiry, Opinion};

const START_TIMEOUT: Duration = Duration::from_secs(5);
/// For so long after a failure, only a call that has to be decided waits for the hub again.
const BACKOFF: Duration = Duration::from_secs(30);
const MAX_KEPT_BYTES: usize = 1 << 20;

/// A guard's side of the hub's protocol. It outlives any one connection.
#[derive(Default)]
pub(super) struct Link {
    socket: PathBuf,
    conversation: String,
    command: Vec<OsString>,
    guard: String,
    connection: Option<Connection>,
    failed_at: Option<Instant>,
    questions: u64,
    /// This guard's file in the roster.
    entry: Option<File>,
    /// How many notes there have been.
    told: u64,
    /// The latest of them.
    kept: VecDeque<Vec<u8>>,
    kept_bytes: usize,
    /// The notes before this number were dropped for their size, while they still mattered.
    dropped: u64,
    /// All of the conversation's.
    secrets: VecDeque<Secret>,
    /// Those among them that came from the hub, and have not been taken.
    arrived: Vec<Secret>,
    /// The hub has not confirmed that it has them all.
    has_unshared: bool,
}

/// One connection to one hub.
struct Connection {
    wire: Wire,
    is_welcomed: bool,
    /// From the latest answer. Before the first, secrets may still be missing.
    loss: Option<Loss>,
}

impl Link {
    pub fn new(socket: &Path, conversation: &str, command: &[OsString]) -> Self {
        Self {
            socket: socket.to_owned(),
            conversation: conversation.to_owned(),
            command: command.to_vec(),
            guard: crate::ids::nonce(),
            ..Self::default()
        }
    }

    /// If the hub does not get the note now, it learns from the roster that it has to wait for it.
    pub fn tell(&mut self, seen: Seen) {
        let line = line_of(&FromGuard::Note(SystemTime::now(), seen));
        if self.entry.is_none() && self.check_folder().is_ok() {
            self.entry = Roster::of(&self.socket, &self.conversation).enter(&self.guard).ok();
        }
        self.told += 1;
        if let Some(entry) = &self.entry {
            let _ = entry.set_len(self.told);
        }
        let is_sent = self.is_welcomed() && self.send(&line).is_ok();
        self.kept_bytes += line.len();
        self.kept.push_back(line);
        while self.kept_bytes > MAX_KEPT_BYTES && self.kept.len() > 1 {
            self.drop_oldest();
            self.dropped = self.first_kept();
        }
        if !is_sent {
            let _ = self.catch_up(false);
        }
    }

    pub fn share(&mut self, secrets: Vec<Secret>) -> io::Result<()> {
        if !secrets.is_empty() {
            self.has_unshared = true;
            self.keep_secrets(&secrets);
            // Otherwise they go with all others, once a hub has welcomed this guard.
            if self.is_welcomed() {
                let _ = self.send(&line_of(&FromGuard::Secrets(secrets)));
            }
        }
        if self.has_unshared {
            self.ask(None)?;
        }
        Ok(())
    }

    pub fn take_secrets(&mut self) -> Vec<Secret> {
        std::mem::take(&mut self.arrived)
    }

    /// Takes in what the hub has sent, and finds a new hub if that one has gone.
    pub fn catch_up(&mut self, insists: bool) -> io::Result<Loss> {
        let _ = self.receive();
        match self.connection.as_ref().and_then(|connection| connection.loss) {
            Some(loss) => Ok(loss),
            None if !insists && self.is_backing_off() => Err(io::ErrorKind::TimedOut.into()),
            None => self.ask(None).map(|(_, loss)| loss),
        }
    }

    /// As [`catch_up`](Self::catch_up), without waiting for an answer.
    pub fn stay_in_touch(&mut self) {
        let _ = self.receive();
        let is_needed = self.told > 0 || !self.secrets.is_empty();
        if self.connection.is_none() && is_needed {
            // After a failure it starts no hub, and joins one that another guard has started.
            let timeout = if self.is_backing_off() { Duration::ZERO } else { START_TIMEOUT };
            if self.connect(timeout).is_err() && !timeout.is_zero() {
                self.failed_at = Some(Instant::now());
            }
        }
    }

    pub fn ask(&mut self, inquiry: Option<&Inquiry>) -> io::Result<(Opinion, Loss)> {
        let deadline = Instant::now() + ANSWER_TIMEOUT;
        let mut answer = self.ask_once(inquiry, deadline);
        // The hub may have gone since the last time, and its successor may have been ending.
        for _ in 0..2 {
            if answer.is_err() && self.connection.is_none() && Instant::now() < deadline {
                answer = self.ask_once(inquiry, deadline);
            }
        }
        match &answer {
            Ok(_) => trace!(about_a_call = inquiry.is_some(), "the hub answered"),
            Err(error) => debug!(%error, "the hub gave no answer"),
        }
        self.failed_at = answer.is_err().then(Instant::now);
        self.has_unshared &= answer.is_err();
        answer
    }

    fn ask_once(&mut self, inquiry: Option<&Inquiry>, deadline: Instant) -> io::Result<(Opinion, Loss)> {
        if self.connection.is_none() {
            self.connect(START_TIMEOUT)?;
        }
        while !self.is_welcomed() {
            self.wait(deadline)?;
        }
        self.questions += 1;
        self.send(&line_of(&FromGuard::Question(self.questions, inquiry.cloned())))?;
        loop {
            if let Some(answer) = self.wait(deadline)? {
                return Ok(answer);
            }
        }
    }

    /// A hub that is slow keeps its connection, so that all that it was told counts when it goes on.
    fn wait(&mut self, deadline: Instant) -> io::Result<Option<(Opinion, Loss)>> {
        let left = deadline.checked_duration_since(Instant::now()).ok_or(io::ErrorKind::TimedOut)?;
        let stream = &self.connection.as_ref().ok_or(io::ErrorKind::NotConnected)?.wire.stream;
        let _ = poll(&mut [PollFd::new(stream, PollFlags::IN)], Timespec::try_from(left).ok().as_ref());
        self.receive()
    }

    /// Returns the answer to the latest question, if that has come.
    fn receive(&mut self) -> io::Result<Option<(Opinion, Loss)>> {
        let mut messages = Vec::new();
        let mut answer = None;
        let received =
            self.connection.as_mut().ok_or(io::ErrorKind::NotConnected)?.wire.receive(&mut messages);
        for message in messages {
            match message {
                FromHub::Welcome(heard) => _ = self.resume(heard),
                FromHub::Secrets(secrets) => self.receive_secrets(secrets),
                FromHub::Answer(number, opinion, loss) => {
                    if let Some(connection) = &mut self.connection {
                        connection.loss = Some(loss);
                    }
                    answer = (number == self.questions).then_some((opinion, loss));
                }
                FromHub::Ended(heard) => self.forget_before(heard),
            }
        }
        if let Err(error) = &received {
            debug!(%error, "the connection to the hub has ended");
            self.connection = None;
        }
        received.map(|()| answer)
    }

    /// Tells the hub what it has not heard.
    fn resume(&mut self, heard: u64) -> io::Result<()> {
        let from = heard.max(self.first_kept());
        debug!(notes = self.told.saturating_sub(from), "telling the hub what it has not heard");
        let mut lines = line_of(&FromGuard::Secrets(self.secrets.iter().cloned().collect()));
        lines.extend(line_of(&FromGuard::Resume { from, has_gap: heard < self.dropped }));
        for line in self.kept.iter().skip((from - self.first_kept()) as usize) {
            lines.extend(line);
        }
        if let Some(connection) = &mut self.connection {
            connection.is_welcomed = true;
        }
        self.send(&lines)
    }

    fn forget_before(&mut self, number: u64) {
        while self.first_kept() < number.min(self.told) {
            self.drop_oldest();
        }
        if self.dropped <= number {
            self.dropped = 0;
        }
        if let Some(loss) = self.connection.as_mut().and_then(|connection| connection.loss.as_mut()) {
            *loss = Loss::default();
        }
    }

    fn receive_secrets(&mut self, secrets: Vec<Secret>) {
        self.keep_secrets(&secrets);
        self.arrived.extend(secrets);
    }

    fn keep_secrets(&mut self, secrets: &[Secret]) {
        for secret in secrets {
            if !self.secrets.contains(secret) {
                self.secrets.truncate(MAX_SECRETS - 1);
                self.secrets.push_front(secret.clone());
            }
        }
    }

    fn first_kept(&self) -> u64 {
        self.told - self.kept.len() as u64
    }

    fn drop_oldest(&mut self) {
        self.kept_bytes -= self.kept.pop_front().map_or(0, |line| line.len());
    }

    fn is_welcomed(&self) -> bool {
        self.connection.as_ref().is_some_and(|connection| connection.is_welcomed)
    }

    fn is_backing_off(&self) -> bool {
        self.failed_at.is_some_and(|at| at.elapsed() < BACKOFF)
    }

    fn send(&mut self, line: &[u8]) -> io::Result<()> {
        let wire = &mut self.connection.as_mut().ok_or(io::ErrorKind::NotConnected)?.wire;
        let sent = wire.send(line);
        if sent.is_err() {
            // A hub that has died may have sent secrets that only this guard can pass on.
            let mut messages = Vec::new();
            let _ = wire.receive(&mut messages);
            self.connection = None;
            for message in messages {
                if let FromHub::Secrets(secrets) = message {
                    self.receive_secrets(secrets);
                }
            }
        }
        sent
    }

    /// Starts a hub if none listens, and waits so long for it.
    fn connect(&mut self, timeout: Duration) -> io::Result<()> {
        self.check_folder()?;
        let stream = crate::socket::connect_or_start(&self.socket, timeout, || self.start_hub())?;
        debug!(socket = %self.socket.display(), conversation = %self.conversation, "connected to the hub");
        self.connection = Some(Connection { wire: Wire::new(stream)?, is_welcomed: false, loss: None });
        let join = FromGuard::Join { conversation: self.conversation.clone(), guard: self.guard.clone() };
        self.send(&line_of(&join))
    }

    fn check_folder(&self) -> io::Result<()> {
        crate::private::claim_folder(self.socket.parent().unwrap_or(&self.socket))
    }

    fn start_hub(&self) -> io::Result<()> {
        let (program, words) = self.command.split_first().ok_or(io::ErrorKind::NotFound)?;
        let mut command = Command::new(program);
        command.args(words).arg(&self.socket).env_clear().current_dir("/").process_group(0);
        debug!("starting a hub, since none listens");
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        std::thread::spawn(move || child.wait());
        Ok(())
    }
}
