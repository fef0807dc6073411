//! The log behind `-v`: one redacted line on standard error for each `tracing` event of our own crates.

use std::fmt::{self, Write};
use std::time::Instant;

use toolcanary_text::secrets::Secrets;
use toolcanary_text::{printable, printable_lines, shorten};
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::{progress, tell};
use crate::redaction;

/// The start of each of our crates' names.
const OWN_CRATES: &str = "toolcanary";
/// Under `-v`, a long reply takes about one screen. `-vv` has room for any error that a report keeps.
const MAX_DEBUG_CHARS: usize = 2000;
const MAX_TRACE_CHARS: usize = 100_000;

/// Starts the log. `verbosity` is how often `-v` was given; with none, an event costs one comparison.
pub fn start(verbosity: u8) {
    let (level, max_value_chars) = match verbosity {
        0 => return,
        1 => (LevelFilter::DEBUG, MAX_DEBUG_CHARS),
        _ => (LevelFilter::TRACE, MAX_TRACE_CHARS),
    };
    // The redactor is in the `text` crate, so an event from there would enter it again.
    let filter =
        Targets::new().with_target(OWN_CRATES, level).with_target("toolcanary_text", LevelFilter::OFF);
    let log = Log { started: Instant::now(), inherited: inherited_secrets(), max_value_chars };
    let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(log).with(filter));
}

/// Points a user whose target was not fully tested to the log, unless it is on already.
pub fn suggest() {
    if LevelFilter::current() == LevelFilter::OFF {
        tell("note", "to see each step, with the target's replies and standard error, add -v");
    }
}

/// The secrets in this process's variables and command line, which an event may quote before a run has noted
/// them. They are kept apart from the run's, so that `-v` changes no report.
fn inherited_secrets() -> Secrets {
    let mut secrets = Secrets::default();
    for (name, value) in std::env::vars_os() {
        secrets.add_variable(&name.to_string_lossy(), &value.to_string_lossy());
    }
    let words: Vec<String> = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    secrets.add_command(&words);
    secrets
}

/// Writes each event as `LEVEL SECONDS CRATE: MESSAGE name=value ...`.
struct Log {
    started: Instant,
    inherited: Secrets,
    max_value_chars: usize,
}

impl<S: Subscriber> Layer<S> for Log {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let (mut message, mut fields) = (String::new(), String::new());
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            // A secret that was cut in two would no longer be recognised, so it goes first.
            let value = redaction::text(&self.inherited.hide(&format!("{value:?}")));
            let value = printable(&shorten(&value, self.max_value_chars));
            if field.name() == "message" {
                message = value;
            } else {
                let _ = write!(fields, " {field}={value}");
            }
        });
        let level = event.metadata().level().as_str().to_lowercase();
        let seconds = self.started.elapsed().as_secs_f64();
        let name = event.metadata().target().split("::").next().unwrap_or_default();
        let name = name.strip_prefix("toolcanary_").unwrap_or("cli");
        let line = format!("{level:5} {seconds:7.3} {name}: {message}{fields}");
        // The line is printable already. This disarms what a CI runner would take for a command.
        progress::write_line(&printable_lines(&line, 0));
    }
}
