//! Starts servers, and explains those that do not start.

use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use toolcanary_protocol::{Client, ClientOptions, Error as WireError, StdioTransport};
use toolcanary_report::shorten;
use toolcanary_sandbox::{Effect, Sandbox, World};

use crate::control::Control;
use crate::error::Error;
use crate::options::Options;
use crate::redact::Redactor;
use crate::server::Server;

/// Each attempt can uncover one more folder that the server writes into as it starts.
const MOST_ATTEMPTS: usize = 6;
const LOG_LINES: usize = 15;

pub(crate) struct Launcher<'a> {
    pub world: &'a Arc<World>,
    pub options: &'a Options,
    pub control: Control,
    pub redactor: Redactor,
    launches: AtomicU64,
    last_start_ms: AtomicU64,
}

struct Failure {
    effects: Vec<Effect>,
    message: String,
}

impl<'a> Launcher<'a> {
    pub fn new(world: &'a Arc<World>, options: &'a Options) -> Self {
        Self {
            world,
            options,
            control: Control::new(options.interrupt.clone()),
            redactor: Redactor::new(&options.secrets),
            launches: AtomicU64::new(0),
            last_start_ms: AtomicU64::new(0),
        }
    }

    pub fn launches(&self) -> u64 {
        self.launches.load(Ordering::Relaxed)
    }

    pub fn start_time(&self) -> Duration {
        Duration::from_millis(self.last_start_ms.load(Ordering::Relaxed))
    }

    pub fn launch(&self) -> Result<Server<'_>, Error> {
        let mut attempts = 1..MOST_ATTEMPTS;
        loop {
            if self.control.must_stop() {
                return Err(Error::Stopped);
            }
            match self.attempt()? {
                Ok(server) => return Ok(server),
                Err(_) if self.control.must_stop() => return Err(Error::Stopped),
                Err(failure)
                    if attempts.next().is_some() && self.world.allow_refused_writes(&failure.effects) => {}
                Err(failure) => return Err(Error::Start(self.with_hints(failure))),
            }
        }
    }

    fn attempt(&self) -> Result<Result<Server<'_>, Failure>, Error> {
        let started = Instant::now();
        self.launches.fetch_add(1, Ordering::Relaxed);
        let (mut sandbox, pipes) = Sandbox::launch(self.world)?;
        let (is_dead, control) = (sandbox.death_watch(), self.control.clone());
        let client_options = ClientOptions {
            roots: self.world.workspace().map(Into::into).into_iter().collect(),
            give_up: Some(Arc::new(move || is_dead() || control.must_stop())),
        };
        let connected =
            StdioTransport::new(pipes.to_target, pipes.from_target).map_err(WireError::from).and_then(
                |transport| Client::connect(Box::new(transport), client_options, self.options.start_timeout),
            );
        Ok(match connected {
            Ok(client) => {
                self.last_start_ms.store(started.elapsed().as_millis() as u64, Ordering::Relaxed);
                Ok(Server::new(self, sandbox, client))
            }
            Err(error) => {
                Err(Failure { message: self.describe(&mut sandbox, &error), effects: sandbox.take_effects() })
            }
        })
    }

    fn describe(&self, sandbox: &mut Sandbox, error: &WireError) -> String {
        if matches!(error.reason(), WireError::Closed | WireError::GaveUp) {
            self.control.wait(Duration::from_secs(1), || sandbox.end().is_some());
        }
        let cause = match (error.reason(), sandbox.end()) {
            (WireError::Closed | WireError::GaveUp, Some(end)) => end.to_string(),
            (WireError::Timeout, _) => format!(
                "did not answer within {:?}. Does it speak MCP on standard input and output? If it is only slow, \
                 raise --start-timeout",
                self.options.start_timeout
            ),
            (reason, _) => format!("failed: {reason}"),
        };
        let mut message = format!("the server did not start: `{}` {cause}.", self.world.command().join(" "));
        for (stream, text) in [("error", sandbox.take_log()), ("output", error.stray_output().to_owned())] {
            let _ = match last_lines(&text, LOG_LINES) {
                lines if !lines.is_empty() => write!(message, "\nIts standard {stream} ends:\n{lines}"),
                _ if stream == "error" => write!(message, "\nIt wrote nothing to standard error."),
                _ => Ok(()),
            };
        }
        message
    }

    fn with_hints(&self, Failure { effects, mut message }: Failure) -> String {
        let mut unmounted = self.world.unmounted_paths(&effects);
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

pub(crate) fn last_lines(text: &str, count: usize) -> String {
    let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    let last = lines.iter().skip(lines.len().saturating_sub(count));
    last.map(|line| format!("  {}", shorten(line, 300))).collect::<Vec<_>>().join("\n")
}
