//! What happened when an input was run.

use std::time::Duration;

use toolcanary_contract::is_refusal;
use toolcanary_protocol::Reply;
use toolcanary_sandbox::{Effect, EffectKind, End, FileAccess};

#[derive(Debug, Default)]
pub(crate) struct Observation {
    pub run: Run,
    /// One for each of the probe's contrasts, unless the server was lost on the way.
    pub contrasts: Vec<Run>,
}

#[derive(Debug, Default)]
pub(crate) struct Run {
    /// One for each call, up to the one that got none.
    pub replies: Vec<Reply>,
    pub fault: Option<Fault>,
    pub effects: Vec<Effect>,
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

    pub fn kinds(&self) -> impl Iterator<Item = &EffectKind> {
        self.effects.iter().map(|effect| &effect.kind)
    }

    pub fn files(&self) -> impl Iterator<Item = &FileAccess> {
        self.kinds().filter_map(|kind| match kind {
            EffectKind::File(access) => Some(access),
            _ => None,
        })
    }

    pub fn used_network(&self) -> bool {
        self.kinds().any(|kind| matches!(kind, EffectKind::Connection { .. } | EffectKind::Lookup { .. }))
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
