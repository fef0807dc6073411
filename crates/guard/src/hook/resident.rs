//! The process that judges one session's events, one after the other.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::event::{Answer, Event};
use super::router::SetUp;
use super::session::Session;
use crate::clock::IDLE_CONVERSATION;
use crate::error::Error;
use crate::processes;

/// Holds the number of the client's process.
pub(super) const CLIENT_VARIABLE: &str = "TOOLCANARY_CLIENT_PROCESS";
const TICK: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(5);

/// Serves until the client has ended or rests. Returns at once if another process serves this socket.
pub fn serve_resident(socket: &Path, set_up: &SetUp) -> Result<(), Error> {
    // A client may end all that is left of a hook's process group.
    let _ = rustix::process::setsid();
    let Some((listener, _lock)) = crate::socket::claim(socket)? else { return Ok(()) };
    let client = std::env::var(CLIENT_VARIABLE).ok().and_then(|id| processes::find(id.parse().ok()?));
    let is_running = |known: &processes::Process| {
        processes::find(known.id).is_some_and(|now| now.started == known.started && !now.is_zombie)
    };
    let mut session = None;
    let mut last_event = Instant::now();
    loop {
        if poll(&mut [PollFd::new(&listener, PollFlags::IN)], Some(&TICK)) == Ok(1) {
            let _ = listener.accept().and_then(|(stream, _)| respond(stream, &mut session, set_up));
            if let Some(session) = &mut session {
                session.settle();
            }
            last_event = Instant::now();
        } else if !client.as_ref().is_some_and(is_running) || last_event.elapsed() > IDLE_CONVERSATION {
            let _ = std::fs::remove_file(socket);
            let lock = socket.with_extension("lock");
            return std::fs::remove_file(&lock).map_err(Error::at(&lock));
        }
    }
}

fn respond<'a>(
    mut stream: UnixStream,
    session: &mut Option<Session<'a>>,
    set_up: &'a SetUp,
) -> io::Result<()> {
    // macOS refuses this once the other side has closed.
    let _ = stream.set_read_timeout(Some(TRANSFER_TIMEOUT));
    let mut request = Vec::new();
    stream.read_to_end(&mut request)?;
    let event: Event = serde_json::from_slice(&request)?;
    session.take_if(|it| it.is_outdated());
    let answered = match session {
        Some(session) => session.answer(&event),
        None => Session::open(set_up, &event).and_then(|opened| session.insert(opened).answer(&event)),
    };
    let answer =
        answered.unwrap_or_else(|why| Answer::to_fault(event.steps.last(), &why, (set_up.only_watches)()));
    stream.write_all(&serde_json::to_vec(&answer)?)
}
