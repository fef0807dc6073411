//! What a guard and its hub say to each other, one JSON value a line.

use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, SystemTime};

use rustix::io::Errno;
use rustix::net::{RecvFlags, recv};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::provenance::{Inquiry, Ledger, Opinion, Reply};

const WRITE_TIMEOUT: Duration = Duration::from_secs(5);
const READ_BYTES: usize = 64 << 10;
/// The most secrets that one conversation shares. Beyond it, the oldest are forgotten.
pub(super) const MAX_SECRETS: usize = 4096;

/// A secret's name and its value.
pub(super) type Secret = (String, String);

/// What a guard has seen go to the agent.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Seen {
    User(String),
    Reply(Box<Reply>),
}

impl Seen {
    pub fn tell(&self, ledger: &mut Ledger) {
        match self {
            Self::User(text) => ledger.hear_user(text),
            Self::Reply(reply) => ledger.hear_reply(reply),
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::User(text) => text.len(),
            Self::Reply(reply) => reply.news.len(),
        }
    }
}

/// What a conversation no longer knows, since a hub died with it.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Loss {
    pub replies: bool,
    pub secrets: bool,
}

/// A message to the hub.
#[derive(Serialize, Deserialize)]
pub(super) enum FromGuard {
    /// Starts a connection, and is answered with [`FromHub::Welcome`].
    Join {
        conversation: String,
        guard: String,
    },
    /// The next note has this number. With a gap, some before it can no longer be told.
    Resume {
        from: u64,
        has_gap: bool,
    },
    /// Each guard numbers its notes from 0.
    Note(SystemTime, Seen),
    Secrets(Vec<Secret>),
    /// Without an inquiry, it asks only that all that came before it has taken effect.
    Question(u64, Option<Inquiry>),
}

/// A message to a guard.
#[derive(Serialize, Deserialize)]
pub(super) enum FromHub {
    /// How many of the guard's notes the hub has heard.
    Welcome(u64),
    Secrets(Vec<Secret>),
    Answer(u64, Opinion, Loss),
    /// The conversation is over, and with it so many of the guard's notes.
    Ended(u64),
}

pub(super) fn line_of(message: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).unwrap_or_default();
    line.push(b'\n');
    line
}

/// One end of a connection. After an error it is of no more use.
pub(super) struct Wire {
    pub stream: UnixStream,
    buffer: Vec<u8>,
    /// The start of a line whose end has not arrived.
    partial: Vec<u8>,
}

impl Wire {
    pub fn new(stream: UnixStream) -> io::Result<Self> {
        stream.set_nonblocking(false)?;
        // macOS refuses this once the other side has closed, whose last lines can still be read.
        let _ = stream.set_write_timeout(Some(WRITE_TIMEOUT));
        Ok(Self { stream, buffer: vec![0; READ_BYTES], partial: Vec::new() })
    }

    pub fn send(&mut self, line: &[u8]) -> io::Result<()> {
        self.stream.write_all(line)
    }

    /// Adds the messages that have arrived, without waiting. Those before an error are added too.
    pub fn receive<T: DeserializeOwned>(&mut self, messages: &mut Vec<T>) -> io::Result<()> {
        loop {
            let count = match recv(&self.stream, &mut self.buffer[..], RecvFlags::DONTWAIT) {
                Ok((0, _)) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok((count, _)) => count,
                Err(Errno::AGAIN) => return Ok(()),
                Err(Errno::INTR) => continue,
                Err(error) => return Err(error.into()),
            };
            for piece in self.buffer[..count].split_inclusive(|byte| *byte == b'\n') {
                self.partial.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    messages.push(serde_json::from_slice(&std::mem::take(&mut self.partial))?);
                }
            }
        }
    }
}
