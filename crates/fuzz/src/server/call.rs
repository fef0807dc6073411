//! Makes one call, and finds out what has become of a server that does not answer it.

use std::time::{Duration, Instant};

use toolcanary_protocol::{Client, Error as WireError, Reply};
use toolcanary_report::Call;
use toolcanary_sandbox::End;

use super::{PING_TIMEOUT, Server};
use crate::error::Error;
use crate::observation::{Fault, Stall};

/// A server that is still loading files when its time is up may take this many times as long.
const BUSY_EXTENSION: u32 = 3;
const NO_TOOL: &str = "toolcanary-no-such-tool";

impl Server<'_> {
    pub(super) fn call(&mut self, call: &Call, patience: Duration) -> Result<Result<Reply, Fault>, Error> {
        let Some((server, name)) = self.launcher.route(&call.tool) else { return self.send_odd(&call.tool) };
        let client = &mut self.clients[server];
        // The wait is split so that its last part can be measured without a cost to every call.
        let last_part = (patience / 4).min(Duration::from_millis(500));
        let started = Instant::now();
        let mut result = client.call_tool(&name, &call.arguments, patience - last_part);
        let mut cpu_share = 0.0;
        while matches!(result, Err(WireError::Timeout)) {
            let (cpu, activity) = (self.sandbox.cpu_time(), self.sandbox.activity());
            result = client.keep_waiting(last_part);
            cpu_share = self.sandbox.cpu_time().saturating_sub(cpu).div_duration_f64(last_part);
            let is_loading = cpu_share > 0.1 && self.sandbox.activity() != activity;
            if !is_loading || started.elapsed() > patience.saturating_mul(BUSY_EXTENSION) {
                break;
            }
        }
        let waited = started.elapsed();
        let mut answers_ping = false;
        if matches!(result, Err(WireError::Timeout)) {
            answers_ping = client.ping(PING_TIMEOUT).is_ok();
            result = client.keep_waiting(Duration::from_millis(1));
        }
        if answers_ping
            && matches!(result, Err(WireError::Timeout))
            && let Some(bytes) = size_if_dropped(client, call)
        {
            self.launcher.note_dropped_size(bytes);
            let kilobytes = bytes.div_ceil(1000);
            return Ok(Err(Fault::Lost(format!(
                "the server dropped a message of {kilobytes} KB without a reply, so no other as long was sent"
            ))));
        }
        if result.is_ok() {
            self.launcher.log(|| serde_json::json!({"tool": name, "arguments": call.arguments}));
        }
        let waited_in_full = patience >= self.launcher.options.call_timeout;
        self.conclude(result, Stall { waited, waited_in_full, cpu_share, answers_ping })
    }

    /// `stall` describes the wait, in case it was in vain.
    pub(super) fn conclude(
        &mut self,
        result: Result<Reply, WireError>,
        stall: Stall,
    ) -> Result<Result<Reply, Fault>, Error> {
        Ok(match result {
            Ok(reply) => Ok(reply),
            Err(_) if self.launcher.control.must_stop() => return Err(Error::Stopped),
            Err(WireError::Closed | WireError::GaveUp | WireError::Io(_)) => Err(self.death()),
            Err(WireError::Timeout | WireError::NotReading) => Err(Fault::Stalled(stall)),
            Err(other) => Err(Fault::Lost(other.to_string())),
        })
    }

    pub(super) fn death(&mut self) -> Fault {
        // The pipe closes a moment before the exit is reported and the last of the log is read.
        self.launcher.control.wait(Duration::from_secs(1), || self.sandbox.end().is_some());
        std::thread::sleep(Duration::from_millis(20));
        let mut log = self.sandbox.take_log();
        self.launcher.redactor.redact(&mut log);
        match self.sandbox.end() {
            Some(end @ End::Stopped(_)) => Fault::Lost(format!("the server {end}")),
            Some(end) => Fault::Died { end, log },
            None => Fault::Lost("the server closed the connection".to_owned()),
        }
    }
}

/// A server with a limit on its lines never sees a long call, whichever tool it is of. That is no hang of the tool's.
fn size_if_dropped(client: &mut Client, call: &Call) -> Option<usize> {
    let mut ask = |arguments| client.call_tool(NO_TOOL, arguments, PING_TIMEOUT * 3);
    let nothing = serde_json::json!({});
    (ask(&nothing).is_ok() && matches!(ask(&call.arguments), Err(WireError::Timeout)))
        .then(|| call.arguments.to_string().len())
}
