//! Sends malformed and out-of-order messages, and sees whether the server lives on.

use std::time::{Duration, Instant};

use toolcanary_protocol::{Error as WireError, Reply, malformed_messages};

use super::session::{Answer, Session, no_such_tool};
use crate::error::Error;
use crate::execute::executor::Executor;
use crate::input::{Action, Call};
use crate::observation::{Fault, Stall};

/// Most get no answer, and it is the ping after each that tells.
const ANSWER_TIMEOUT: Duration = Duration::from_millis(2);
/// A server that is on its way out may still answer the first.
const PINGS: usize = 2;
const RECOVERY_TIMEOUT: Duration = Duration::from_secs(2);
/// A server that has used this much CPU time since the message is at work on it.
const AT_WORK: Duration = Duration::from_millis(20);

pub(super) fn send(session: &mut Session, call: &Call) -> Result<Answer, Error> {
    let mut messages = malformed_messages(session.links.clients[0].revision()).into_iter();
    let Some(message) = messages.find(|message| Action::malformed(message.name) == call.action) else {
        return Ok(Ok(no_such_tool(call)));
    };
    if message.before_handshake {
        return send_before_handshake(session, message.bytes);
    }
    let (started, cpu) = (Instant::now(), session.sandbox.cpu_time());
    let timeout = session.launcher.options.call_timeout.min(RECOVERY_TIMEOUT);
    let client = &mut session.links.clients[0];
    let sent = client.send_raw(&message.bytes, ANSWER_TIMEOUT);
    let mut pinged = sent.and_then(|_| (0..PINGS).try_for_each(|_| client.ping(timeout)));
    // One that is at work may be slow to die, or to recover.
    if matches!(pinged, Err(WireError::Timeout)) && session.sandbox.cpu_time() > cpu + AT_WORK {
        pinged = client.ping(RECOVERY_TIMEOUT);
    }
    let waited = started.elapsed();
    let cpu_share = session.sandbox.cpu_time().saturating_sub(cpu).div_duration_f64(waited);
    let stall = Stall { waited, waited_in_full: true, cpu_share, ..Stall::default() };
    session.conclude(pinged.map(|()| Reply::default()), stall)
}

/// This takes a launch of its own.
fn send_before_handshake(session: &Session, message: Vec<u8>) -> Result<Answer, Error> {
    if !survives_all_openings(session)?
        && let Err(failure) = session.launcher.attempt(Some(message), start_timeout(session))?
        && let Some(end) = failure.end
    {
        return Ok(Err(Fault::Died { end, log: failure.log }));
    }
    Ok(Ok(Reply::default()))
}

/// A launch is dear, so one gets all the opening messages, and they get one each only if it fails.
fn survives_all_openings(session: &Session) -> Result<bool, Error> {
    let launcher = session.launcher;
    if let Some(known) = launcher.survives_openings.get() {
        return Ok(*known);
    }
    // Over HTTP they would arrive as a single message.
    if session.links.http.is_some() {
        return Ok(false);
    }
    let messages = malformed_messages(session.links.clients[0].revision()).into_iter();
    let openings: Vec<_> = messages.filter(|it| it.before_handshake).map(|it| it.bytes).collect();
    let has_started = launcher.attempt(Some(openings.join(&b'\n')), start_timeout(session))?.is_ok();
    Ok(*launcher.survives_openings.get_or_init(|| has_started))
}

/// A server that has started before need not be given the user's whole timeout.
fn start_timeout(session: &Session) -> Duration {
    session.launcher.start_time() * 3 + RECOVERY_TIMEOUT
}
