//! Explains a server that did not start.

use std::path::Path;
use std::time::Duration;

use toolcanary_protocol::{Error as WireError, Reply};
use toolcanary_sandbox::{Effect, Exit, Sandbox, SandboxSpec};
use toolcanary_text::shorten;

use super::notes;
use super::session::EXIT_TIMEOUT;
use crate::control::Control;
use crate::observation::{Run, missed_programs};
use crate::redact::Redactor;

/// Room for a cause that a long stack trace follows, as in Node, or precedes, as in Python.
const MAX_LOG_LINES: usize = 60;
const MAX_LINE_CHARS: usize = 2000;
/// A server looks for many files that it can do without, so only the likeliest are named.
const MAX_NAMED_PATHS: usize = 3;
/// What a shell exits with when it cannot find its command.
const NOT_FOUND: Exit = Exit::Exited(127);

/// What was seen of a server that did not get through the handshake.
pub(super) struct StartFailure {
    pub end: Option<Exit>,
    pub log: String,
    pub effects: Vec<Effect>,
    /// Which of the run's servers it was.
    server: usize,
    error: WireError,
    /// The ports that it listened on.
    ports: Vec<u16>,
    /// Those of its backend too.
    open_ports: Vec<u16>,
}

impl StartFailure {
    pub fn examine(
        sandbox: &mut Sandbox,
        server: usize,
        error: WireError,
        control: &Control,
        redactor: &Redactor,
    ) -> Self {
        if matches!(error.reason(), WireError::Closed | WireError::GaveUp) {
            control.wait(EXIT_TIMEOUT, || sandbox.end().is_some());
        }
        let ports = sandbox.listening().iter().map(|address| address.port()).collect();
        let mut log = sandbox.take_log();
        redactor.redact(&mut log);
        Self {
            server,
            error,
            end: sandbox.end(),
            log,
            effects: sandbox.take_effects(),
            ports,
            open_ports: sandbox.open_ports(),
        }
    }

    /// The start as a call that failed.
    pub fn as_run(&self, sandbox_spec: &SandboxSpec, redactor: &Redactor) -> Run {
        let mut run = Run {
            replies: vec![Reply::failure(format!("{}\n{}", self.error, self.log))],
            sought: sandbox_spec.facilities_sought(&self.effects, &self.open_ports),
            effects: self.effects.clone(),
            ..Run::default()
        };
        notes::set_apart(&mut run, redactor);
        run
    }

    /// Programs that the server sought in vain and then complained of. One that is the command itself,
    /// or runs it, cannot be stood in for.
    pub fn missing_programs(&self) -> impl Iterator<Item = &str> {
        let names = missed_programs(&self.effects).filter_map(|path| Path::file_name(path)?.to_str());
        names.filter(|name| self.log.contains(name) && self.end != Some(NOT_FOUND))
    }

    pub fn explain(&self, sandbox_spec: &SandboxSpec, timeout: Duration) -> String {
        let cause = match (self.error.reason(), &self.end, self.ports.first()) {
            (WireError::Closed | WireError::GaveUp, Some(end), _) => end.to_string(),
            (WireError::Timeout, _, Some(port)) => format!(
                "did not answer within {timeout:?}. It listens on port {port}; if it speaks MCP there, give \
                 the address with --url, and any key with --header"
            ),
            (WireError::Timeout, _, None) => format!(
                "did not answer within {timeout:?}. Does it speak MCP on standard input and output, or over \
                 HTTP? If it is only slow, raise --start-timeout"
            ),
            (reason, ..) => format!("failed: {reason}"),
        };
        let other = self.server.checked_sub(1).and_then(|index| sandbox_spec.more_commands().get(index));
        let command = other.map_or(sandbox_spec.command(), Vec::as_slice).join(" ");
        let mut message = format!("the server did not start: `{command}` {cause}.");
        if sandbox_spec.other_users() > 0 {
            message += " --user starts it once for each user, which a server that listens on a port cannot be. \
                        For such a server, use --user-header.";
        }
        match last_lines(&self.log) {
            Some(lines) => message += &format!("\nIts standard error ends:\n{lines}"),
            None => message += "\nIt wrote nothing to standard error.",
        }
        if let Some(lines) = last_lines(self.error.stray_output()) {
            message += &format!("\nIts standard output ends:\n{lines}");
        }
        let mut unmounted = sandbox_spec.unmounted_paths(&self.effects);
        // What the server itself complains of is the likeliest cause.
        unmounted
            .sort_by_key(|path| !path.file_name().is_some_and(|it| message.contains(&*it.to_string_lossy())));
        for path in unmounted.iter().take(MAX_NAMED_PATHS).map(|path| path.display()) {
            message +=
                &format!("\nIt looked for {path}, which is outside the sandbox. To show it: --mount {path}");
        }
        message
    }
}

fn last_lines(text: &str) -> Option<String> {
    let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    let last = &lines[lines.len().saturating_sub(MAX_LOG_LINES)..];
    let shown: Vec<String> = last.iter().map(|line| format!("  {}", shorten(line, MAX_LINE_CHARS))).collect();
    (!shown.is_empty()).then(|| shown.join("\n"))
}
