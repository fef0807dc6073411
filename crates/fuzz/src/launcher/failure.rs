//! Explains a server that did not start.

use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use toolcanary_protocol::Error as WireError;
use toolcanary_sandbox::{Effect, End, Sandbox};
use toolcanary_text::shorten;

use super::Launcher;
use crate::observation::missed_programs;

const LOG_LINES: usize = 15;

pub(crate) struct Failure {
    /// Which of the run's servers it was.
    server: usize,
    error: WireError,
    pub end: Option<End>,
    pub log: String,
    pub(super) effects: Vec<Effect>,
    /// The ports that it listened on.
    ports: Vec<u16>,
}

impl Failure {
    /// Programs that the server sought in vain and then complained of. One that is the command itself,
    /// or runs it, cannot be stood in for.
    pub(super) fn missing_programs(&self) -> impl Iterator<Item = &str> {
        let names = missed_programs(&self.effects).filter_map(|path| Path::file_name(path)?.to_str());
        names.filter(|name| self.log.contains(name) && self.end != Some(End::Exited(127)))
    }
}

impl Launcher<'_> {
    pub(super) fn examine_failure(&self, sandbox: &mut Sandbox, server: usize, error: WireError) -> Failure {
        if matches!(error.reason(), WireError::Closed | WireError::GaveUp) {
            self.control.wait(Duration::from_secs(1), || sandbox.end().is_some());
        }
        let ports = sandbox.listening().iter().map(|address| address.port()).collect();
        let mut log = sandbox.take_log();
        self.redactor.redact(&mut log);
        Failure { server, error, end: sandbox.end(), log, effects: sandbox.take_effects(), ports }
    }

    pub(super) fn explain(&self, failure: &Failure) -> String {
        let timeout = self.options.start_timeout;
        let cause = match (failure.error.reason(), &failure.end, failure.ports.first()) {
            (WireError::Closed | WireError::GaveUp, Some(end), _) => end.to_string(),
            (WireError::Timeout, _, Some(port)) => format!(
                "did not answer within {timeout:?}. It listens on port {port}; if it speaks MCP there, give the \
                 address with --url, and any key with --header"
            ),
            (WireError::Timeout, _, None) => format!(
                "did not answer within {timeout:?}. Does it speak MCP on standard input and output, or over \
                 HTTP? If it is only slow, raise --start-timeout"
            ),
            (reason, ..) => format!("failed: {reason}"),
        };
        let other = failure.server.checked_sub(1).and_then(|index| self.world.more_commands().get(index));
        let command = other.map_or(self.world.command(), Vec::as_slice).join(" ");
        let mut message = format!("the server did not start: `{command}` {cause}.");
        for (stream, text) in [("error", failure.log.as_str()), ("output", failure.error.stray_output())] {
            let _ = match last_lines(text) {
                lines if !lines.is_empty() => write!(message, "\nIts standard {stream} ends:\n{lines}"),
                _ if stream == "error" => write!(message, "\nIt wrote nothing to standard error."),
                _ => Ok(()),
            };
        }
        let mut unmounted = self.world.unmounted_paths(&failure.effects);
        // What the server itself complains of is the likeliest cause.
        unmounted.sort_by_key(|path| {
            !path.file_name().is_some_and(|name| message.contains(&*name.to_string_lossy()))
        });
        for path in unmounted.iter().take(3).map(|path| path.display()) {
            let _ = write!(
                message,
                "\nIt looked for {path}, which is outside the sandbox. To show it: --mount {path}"
            );
        }
        self.redactor.redact(&mut message);
        message
    }
}

fn last_lines(text: &str) -> String {
    let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    let last = lines.iter().skip(lines.len().saturating_sub(LOG_LINES));
    last.map(|line| format!("  {}", shorten(line, 300))).collect::<Vec<_>>().join("\n")
}
