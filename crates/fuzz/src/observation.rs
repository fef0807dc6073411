//! What happened when an input was run.

use std::path::{Path, PathBuf};
use std::time::Duration;

use toolcanary_contract::is_refusal;
use toolcanary_protocol::Reply;
use toolcanary_report::Call;
use toolcanary_sandbox::{Effect, EffectKind, End, FileAccess, PROGRAM_FOLDER};

#[derive(Debug, Default)]
pub(crate) struct Observation {
    pub run: Run,
    /// One for each of the probe's contrasts, unless the server was lost on the way.
    pub contrasts: Vec<Run>,
}

#[derive(Debug, Default)]
pub(crate) struct Run {
    /// The calls as they were made, with their bindings resolved.
    pub sent: Vec<Call>,
    /// One for each call, up to the one that got none.
    pub replies: Vec<Reply>,
    pub fault: Option<Fault>,
    /// From the call under test on. What the calls before it do is not its doing.
    pub effects: Vec<Effect>,
    pub earlier_effects: Vec<Effect>,
    /// For each call that was made, where its own begin in `effects`.
    pub starts: Vec<usize>,
    pub coverage: Vec<u16>,
}

/// Why the server is of no more use.
#[derive(Clone, Debug)]
pub(crate) enum Fault {
    Died {
        end: End,
        log: String,
    },
    Stalled(Stall),
    /// It passed a limit of ours, which is no finding against it.
    Lost(String),
}

#[derive(Clone, Debug)]
pub(crate) struct Stall {
    pub waited: Duration,
    /// Whether that was the whole of the call timeout.
    pub waited_in_full: bool,
    /// Of one core, toward the end of the wait.
    pub cpu_share: f64,
    pub answers_ping: bool,
}

impl Run {
    /// The reply to the last call, if it came to that.
    pub fn reply(&self) -> Option<&Reply> {
        self.replies.last().filter(|_| self.fault.is_none())
    }

    pub fn text(&self) -> &str {
        self.reply().map_or("", |reply| &reply.text)
    }

    pub fn succeeded(&self) -> bool {
        self.reply().is_some_and(|reply| !is_refusal(reply))
    }

    pub fn effects_of(&self, call: usize) -> &[Effect] {
        let start = |call| self.starts.get(call).copied().unwrap_or(self.effects.len());
        &self.effects[start(call)..start(call + 1)]
    }

    pub fn kinds(&self) -> impl Iterator<Item = &EffectKind> {
        self.effects.iter().map(|effect| &effect.kind)
    }

    pub fn files(&self) -> impl Iterator<Item = &FileAccess> {
        self.kinds().filter_map(|kind| match kind {
            EffectKind::File(access) => Some(access),
            _ => None,
        })
    }

    pub fn reached_outside(&self) -> bool {
        self.kinds().any(|kind| matches!(kind, EffectKind::Request(request) if !request.internal))
    }

    pub fn used_network(&self) -> bool {
        self.kinds().any(|kind| {
            matches!(kind, EffectKind::Connection { .. } | EffectKind::Lookup { .. } | EffectKind::Request(_))
        })
    }
}

impl Fault {
    pub fn describe(&self) -> String {
        match self {
            Self::Died { end, .. } => format!("the server {end}"),
            Self::Stalled(_) => "no reply in time".to_owned(),
            Self::Lost(reason) => reason.clone(),
        }
    }
}

/// Programs that the server looked for along its whole `PATH` without finding.
pub(crate) fn missed_programs(effects: &[Effect]) -> impl Iterator<Item = &PathBuf> {
    let missed = effects.iter().filter_map(|effect| match &effect.kind {
        EffectKind::Program { path, error: Some(_), .. } => Some(path),
        EffectKind::File(access) if access.is_missing() => Some(&access.real),
        _ => None,
    });
    missed.filter(|path| path.parent() == Some(Path::new(PROGRAM_FOLDER)))
}
