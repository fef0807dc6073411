//! The hub's own process. With one thread, it knows what one guard has told before it answers another.

use std::collections::HashMap;
use std::io;
use std::os::unix::net::UnixListener;
use std::path::Path;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::conversation::Conversation;
use super::roster::Roster;
use super::wire::{FromGuard, FromHub, Wire, line_of};
use crate::clock::IDLE_CONVERSATION;
use crate::error::Error;
use crate::provenance::Inquiry;

/// The most conversations that are kept without a guard.
const MAX_UNATTENDED: usize = 64;
const TICK: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

/// One guard's connection.
struct Member {
    wire: Wire,
    guard: String,
    conversation: String,
    /// The number of the last secret that it has been sent.
    last_secret: u64,
    question: Option<(u64, Option<Inquiry>)>,
}

/// All that a hub holds.
struct HubProcess<'a> {
    socket: &'a Path,
    members: Vec<Member>,
    conversations: HashMap<String, Conversation>,
}

/// Returns at once if another process serves this socket.
pub fn serve_hub(socket: &Path) -> Result<(), Error> {
    let Some((listener, _lock)) = crate::socket::claim(socket)? else { return Ok(()) };
    // Taking a reply in must not push aside the guard that is passing it on.
    let _ = rustix::process::nice(10);
    listener.set_nonblocking(true).map_err(Error::at(socket))?;
    let mut server = HubProcess { socket, members: Vec::new(), conversations: HashMap::new() };
    loop {
        let streams = server.members.iter().map(|it| PollFd::new(&it.wire.stream, PollFlags::IN));
        let mut watched: Vec<_> = streams.chain([PollFd::new(&listener, PollFlags::IN)]).collect();
        let is_quiet = poll(&mut watched, Some(&TICK)) == Ok(0);
        server.listen(&listener);
        // A second round takes in all that was sent before a question of the first.
        if server.members.iter().any(|member| member.question.is_some()) {
            server.listen(&listener);
        }
        server.respond();
        server.end_conversations();
        if is_quiet && server.members.is_empty() && server.conversations.is_empty() {
            let _ = std::fs::remove_file(socket.with_extension("lock"));
            let removed = std::fs::remove_file(socket).map_err(Error::at(socket));
            Roster::clear_all_idle(socket);
            return removed;
        }
    }
}

impl HubProcess<'_> {
    fn listen(&mut self, listener: &UnixListener) {
        while let Ok((stream, _)) = listener.accept() {
            self.members.extend(Wire::new(stream).map(Member::new));
        }
        let socket = self.socket;
        self.with_each_member(|member, conversations| member.read(socket, conversations));
    }

    /// Secrets go first, since an answer says that every guard has been sent them.
    fn respond(&mut self) {
        self.with_each_member(Member::send_secrets);
        for (name, conversation) in &mut self.conversations {
            conversation
                .settle(|guard| self.members.iter().any(|it| it.guard == guard && it.conversation == *name));
        }
        self.with_each_member(Member::answer);
    }

    /// Drops each member for which the step fails. Its guard then joins again, if it still runs.
    fn with_each_member(
        &mut self,
        step: impl Fn(&mut Member, &mut HashMap<String, Conversation>) -> io::Result<()>,
    ) {
        self.members.retain_mut(|member| {
            let has_failed = step(member, &mut self.conversations).is_err();
            if has_failed && let Some(conversation) = self.conversations.get_mut(&member.conversation) {
                conversation.doubt();
            }
            !has_failed
        });
    }

    fn end_conversations(&mut self) {
        let mut unattended = Vec::new();
        self.conversations.retain(|name, conversation| {
            let mut members =
                self.members.iter_mut().filter(|member| member.conversation == *name).peekable();
            if members.peek().is_none() {
                unattended.push((conversation.last_use(), name.clone()));
                return !conversation.end_if_over();
            }
            if conversation.last_use().elapsed() > IDLE_CONVERSATION {
                conversation.start_anew();
                for member in members {
                    let _ = member.send(&FromHub::Ended(conversation.heard(&member.guard)));
                }
            }
            true
        });
        // Its roster stays, so that a guard that comes back to it learns of the loss.
        if unattended.len() > MAX_UNATTENDED
            && let Some((_, oldest)) = unattended.iter().min()
        {
            self.conversations.remove(oldest);
        }
    }
}

impl Member {
    fn new(wire: Wire) -> Self {
        Self { wire, guard: String::new(), conversation: String::new(), last_secret: 0, question: None }
    }

    fn send(&mut self, message: &FromHub) -> io::Result<()> {
        self.wire.send(&line_of(message))
    }

    fn read(&mut self, socket: &Path, conversations: &mut HashMap<String, Conversation>) -> io::Result<()> {
        let mut messages = Vec::new();
        let received = self.wire.receive(&mut messages);
        for message in messages {
            if let FromGuard::Join { conversation, guard } = &message {
                self.conversation.clone_from(conversation);
                self.guard.clone_from(guard);
                let begin = || Conversation::new(Roster::of(socket, conversation));
                conversations.entry(conversation.clone()).or_insert_with(begin);
            }
            let conversation = conversations.get_mut(&self.conversation).ok_or(io::ErrorKind::InvalidData)?;
            match message {
                FromGuard::Join { .. } => {
                    conversation.doubt();
                    self.send(&FromHub::Welcome(conversation.heard(&self.guard)))?;
                }
                FromGuard::Resume { from, has_gap } => conversation.resume(&self.guard, from, has_gap),
                FromGuard::Note(time, seen) => conversation.note(&self.guard, time, seen),
                FromGuard::Secrets(secrets) => conversation.add_secrets(secrets),
                FromGuard::Question(number, inquiry) => self.question = Some((number, inquiry)),
            }
        }
        received
    }

    fn send_secrets(&mut self, conversations: &mut HashMap<String, Conversation>) -> io::Result<()> {
        let unsent = conversations.get(&self.conversation).and_then(|it| it.secrets_after(self.last_secret));
        let Some((secrets, last)) = unsent else { return Ok(()) };
        self.last_secret = last;
        self.send(&FromHub::Secrets(secrets))
    }

    fn answer(&mut self, conversations: &mut HashMap<String, Conversation>) -> io::Result<()> {
        let settled = conversations.get_mut(&self.conversation).filter(|it| !it.is_in_doubt());
        let Some(conversation) = settled else { return Ok(()) };
        let Some((number, inquiry)) = self.question.take() else { return Ok(()) };
        let (opinion, loss) = conversation.answer(inquiry.as_ref());
        self.send(&FromHub::Answer(number, opinion, loss))
    }
}
