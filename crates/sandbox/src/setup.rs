//! The user's own backend, such as a database, which runs in each sandbox beside the target.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::readings::Exit;

/// Shell commands that run inside each sandbox, before the server starts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Setup {
    /// May stay in the foreground, or leave a daemon.
    pub start: String,
    /// Repeated until it succeeds.
    pub ready: Option<String>,
    pub seed: Option<String>,
    /// Puts the backend's data back as `seed` left it.
    pub reset: Option<String>,
    /// How long becoming ready, seeding and a reset may each take. 0 stands for a minute.
    pub timeout_ms: u64,
}

impl Setup {
    /// Each of its shell commands.
    pub fn commands(&self) -> impl Iterator<Item = &String> {
        self.steps().map(|(_, text)| text)
    }

    pub fn commands_mut(&mut self) -> impl Iterator<Item = &mut String> {
        [&mut self.start].into_iter().chain(&mut self.ready).chain(&mut self.seed).chain(&mut self.reset)
    }

    pub(crate) fn steps(&self) -> impl Iterator<Item = (SetupStep, &String)> {
        let optional =
            [(SetupStep::Ready, &self.ready), (SetupStep::Seed, &self.seed), (SetupStep::Reset, &self.reset)];
        let given = optional.into_iter().filter_map(|(step, text)| Some((step, text.as_ref()?)));
        [(SetupStep::Start, &self.start)].into_iter().chain(given)
    }

    pub(crate) fn timeout(&self) -> Duration {
        Duration::from_millis(if self.timeout_ms == 0 { 60_000 } else { self.timeout_ms })
    }
}

/// One of the commands of a [`Setup`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SetupStep {
    Start,
    Ready,
    Seed,
    Reset,
}

impl SetupStep {
    pub fn name(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Ready => "ready",
            Self::Seed => "seed",
            Self::Reset => "reset",
        }
    }
}

/// A step that failed, or took too long.
#[derive(Debug, thiserror::Error)]
#[error("the setup step `{}` {}.{}", self.step.name(), self.outcome(), self.quoted_output())]
pub struct SetupError {
    pub step: SetupStep,
    /// How its last run ended, unless it is still running.
    pub end: Option<Exit>,
    /// The time that it was allowed, if that ran out.
    pub timeout: Option<Duration>,
    /// The end of what each step that bears on the failure wrote.
    pub output: Vec<(SetupStep, String)>,
}

impl SetupError {
    const QUOTED_LINES: usize = 15;

    fn outcome(&self) -> String {
        match (&self.end, self.timeout) {
            (Some(end), Some(time)) => format!("did not succeed within {time:?}; it last {end}"),
            (None, Some(time)) if self.step == SetupStep::Start => {
                format!("neither ended nor listened on a TCP port within {time:?}. Add a `ready` command")
            }
            (None, Some(time)) => format!("did not end within {time:?}. If it is only slow, raise `timeout`"),
            (Some(end), None) => end.to_string(),
            (None, None) => "failed".to_owned(),
        }
    }

    fn quoted_output(&self) -> String {
        let mut quoted = String::new();
        for (step, text) in self.output.iter().filter(|(_, text)| !text.trim().is_empty()) {
            quoted += &format!("\nThe output of `{}` ends:", step.name());
            let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
            for line in &lines[lines.len().saturating_sub(Self::QUOTED_LINES)..] {
                quoted += &format!("\n  {line}");
            }
        }
        quoted
    }
}
