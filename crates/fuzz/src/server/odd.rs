//! The protocol pass: malformed and out-of-order messages, each in the guise of a call.

use std::time::{Duration, Instant};

use serde_json::json;
use toolcanary_protocol::{Error as WireError, Reply, Revision, odd_messages};
use toolcanary_text::shorten;

use super::Server;
use crate::catalog::ODD_MESSAGE;
use crate::error::Error;
use crate::input::Input;
use crate::observation::{Fault, Stall};

/// Most get no answer, and it is the ping after each that tells.
const WAIT_FOR_ANSWER: Duration = Duration::from_millis(2);
const PINGS: usize = 2;
const PATIENCE: Duration = Duration::from_secs(2);
const AT_WORK: Duration = Duration::from_millis(20);

/// Each input, and whether it takes a launch of its own. Those come last.
pub(crate) fn odd_inputs(revision: Revision) -> Vec<(Input, bool)> {
    let mut messages = odd_messages(revision);
    messages.sort_by_key(|message| message.before_handshake);
    let inputs = messages.into_iter().map(|message| {
        let shown =
            json!({"what": message.what, "sent": shorten(&String::from_utf8_lossy(&message.bytes), 160)});
        (Input::single(&format!("{ODD_MESSAGE}{}", message.name), shown), message.before_handshake)
    });
    inputs.collect()
}

impl Server<'_> {
    fn patience_for_a_start(&self) -> Duration {
        self.launcher.start_time() * 3 + PATIENCE
    }

    /// A launch is dear, so one gets all the opening messages, and they get one each only if it fails.
    /// Over HTTP they would arrive as a single message.
    fn survives_all_openings(&self) -> Result<bool, Error> {
        if let Some(known) =
            self.launcher.survives_openings.get().copied().or(self.http.as_ref().map(|_| false))
        {
            return Ok(known);
        }
        let openings = odd_messages(self.client().revision()).into_iter().filter(|it| it.before_handshake);
        let lines = openings.map(|it| it.bytes).collect::<Vec<_>>().join(&b'\n');
        let has_started = self.launcher.attempt(Some(lines), self.patience_for_a_start())?.is_ok();
        Ok(*self.launcher.survives_openings.get_or_init(|| has_started))
    }

    pub(super) fn send_odd(&mut self, name: &str) -> Result<Result<Reply, Fault>, Error> {
        let mut messages = odd_messages(self.client().revision()).into_iter();
        let Some(message) = messages.find(|message| name.strip_prefix(ODD_MESSAGE) == Some(message.name))
        else {
            return Ok(Ok(Reply {
                is_error: true,
                text: format!("there is no tool {name}"),
                ..Reply::default()
            }));
        };
        if message.before_handshake {
            if self.survives_all_openings()? {
                return Ok(Ok(Reply::default()));
            }
            let attempt = self.launcher.attempt(Some(message.bytes), self.patience_for_a_start())?;
            return Ok(match attempt.err().and_then(|failure| Some((failure.end?, failure.log))) {
                Some((end, log)) => Err(Fault::Died { end, log }),
                None => Ok(Reply::default()),
            });
        }
        let (client, started, cpu) = (&mut self.clients[0], Instant::now(), self.sandbox.cpu_time());
        let patience = self.launcher.options.call_timeout.min(PATIENCE);
        // A server that is on its way out may still answer the first.
        let mut pinged = client
            .send_raw(&message.bytes, WAIT_FOR_ANSWER)
            .and_then(|_| (0..PINGS).try_for_each(|_| client.ping(patience)));
        // One that is at work may be slow to die, or to recover.
        if matches!(pinged, Err(WireError::Timeout)) && self.sandbox.cpu_time() > cpu + AT_WORK {
            pinged = client.ping(PATIENCE);
        }
        let waited = started.elapsed();
        let cpu_share = self.sandbox.cpu_time().saturating_sub(cpu).div_duration_f64(waited);
        let stall = Stall { waited, waited_in_full: true, cpu_share, answers_ping: false };
        self.conclude(pinged.map(|()| Reply::default()), stall)
    }
}
