//! The hub's own process. It has one thread, so that what one guard told it is known before another is answered.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{Note, PATIENCE};
use crate::IDLE_CONVERSATION;
use crate::error::Error;
use crate::provenance::Ledger;

/// Some agents start a server anew for each call.
const WITHOUT_GUARDS: Duration = Duration::from_secs(120);
const MOST_CONVERSATIONS: usize = 64;

struct Member {
    stream: UnixStream,
    unread: Vec<u8>,
    conversation: String,
    question: Option<Note>,
}

#[derive(Default)]
struct Conversations(HashMap<String, (Ledger, Instant)>);

/// Returns at once if another process serves this socket.
pub fn serve_hub(socket: &Path) -> Result<(), Error> {
    let claim = std::fs::File::create(socket.with_extension("lock")).map_err(Error::at(socket))?;
    if claim.try_lock().is_err() {
        return Ok(());
    }
    // Taking a reply in must not push aside the guard that is passing it on.
    let _ = rustix::process::nice(10);
    let _ = std::fs::remove_file(socket);
    let listener = UnixListener::bind(socket)
        .and_then(|it| it.set_nonblocking(true).map(|()| it))
        .map_err(Error::at(socket))?;
    let (mut members, mut conversations, mut buffer) =
        (Vec::<Member>::new(), Conversations::default(), vec![0; 64 << 10]);
    loop {
        let mut watched: Vec<_> = members
            .iter()
            .map(|it| PollFd::new(&it.stream, PollFlags::IN))
            .chain([PollFd::new(&listener, PollFlags::IN)])
            .collect();
        let is_quiet = poll(&mut watched, Some(&Timespec { tv_sec: 1, tv_nsec: 0 })) == Ok(0);
        // A second round takes in all that was sent before a question of the first.
        for round in 0..2 {
            let joining = std::iter::from_fn(|| listener.accept().ok())
                .filter(|(stream, _)| stream.set_nonblocking(true).is_ok());
            members.extend(joining.map(|(stream, _)| Member {
                stream,
                unread: Vec::new(),
                conversation: String::new(),
                question: None,
            }));
            members.retain_mut(|member| member.read(&mut buffer, &mut conversations));
            if round == 0 && members.iter().all(|member| member.question.is_none()) {
                break;
            }
        }
        members.retain_mut(|member| member.answer(&mut conversations).is_ok());
        conversations.0.retain(|name, (ledger, last)| {
            match members.iter().any(|member| member.conversation == *name) {
                true => last.elapsed() < IDLE_CONVERSATION,
                false => last.elapsed() < WITHOUT_GUARDS && ledger.is_worth_keeping(),
            }
        });
        if is_quiet && members.is_empty() && conversations.0.is_empty() {
            let _ = std::fs::remove_file(socket.with_extension("lock"));
            return std::fs::remove_file(socket).map_err(Error::at(socket));
        }
    }
}

impl Conversations {
    fn ledger(&mut self, name: &str) -> &mut Ledger {
        if self.0.len() >= MOST_CONVERSATIONS && !self.0.contains_key(name) {
            let oldest = self.0.values().map(|(_, last)| *last).min();
            self.0.retain(|_, (_, last)| Some(*last) != oldest);
        }
        let (ledger, last) =
            self.0.entry(name.to_owned()).or_insert_with(|| (Ledger::default(), Instant::now()));
        *last = Instant::now();
        ledger
    }
}

impl Member {
    /// Returns whether it is still there.
    fn read(&mut self, buffer: &mut [u8], conversations: &mut Conversations) -> bool {
        loop {
            let count = match self.stream.read(buffer) {
                Ok(0) => return false,
                Ok(count) => count,
                Err(error) => {
                    return matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted);
                }
            };
            for piece in buffer[..count].split_inclusive(|byte| *byte == b'\n') {
                self.unread.extend_from_slice(piece);
                match piece
                    .ends_with(b"\n")
                    .then(|| serde_json::from_slice(&std::mem::take(&mut self.unread)))
                {
                    Some(Ok(Note::Join(name))) => self.conversation = name,
                    Some(Ok(Note::User(text))) => conversations.ledger(&self.conversation).hear_user(&text),
                    Some(Ok(Note::Reply(reply))) => {
                        conversations.ledger(&self.conversation).hear_reply(&reply)
                    }
                    Some(Ok(question)) => self.question = Some(question),
                    _ => {}
                }
            }
        }
    }

    fn answer(&mut self, conversations: &mut Conversations) -> io::Result<()> {
        let Some(Note::Consider(attempt, arguments)) = self.question.take() else { return Ok(()) };
        let answer =
            serde_json::to_string(&conversations.ledger(&self.conversation).consider(&attempt, &arguments))?
                + "\n";
        self.stream.set_nonblocking(false).and(self.stream.set_write_timeout(Some(PATIENCE)))?;
        self.stream.write_all(answer.as_bytes())?;
        self.stream.set_nonblocking(true)
    }
}
