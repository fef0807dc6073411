//! What the driver finds out about a call, so that deciding needs no disk, hub or lock.

use std::ops::AddAssign;
use std::path::PathBuf;
use std::time::Duration;

use crate::policy::RulePaths;
use crate::provenance::Concern;

/// All that a decision rests on, apart from the policy and the call. The default is a first, harmless call.
#[derive(Default)]
pub(crate) struct Facts {
    /// The guard stops nothing, and only logs what it would have stopped.
    pub only_watches: bool,
    /// The server's name.
    pub server: String,
    /// Each place on this machine that the call may name.
    pub paths: Vec<PathBuf>,
    pub rule_paths: RulePaths,
    pub spending: Spending,
    /// The user has accepted the tool's definition as it is, whatever speaks against it.
    pub is_definition_accepted: bool,
    /// Which secret the arguments hold, as in "the value of API_KEY".
    pub secret: Option<String>,
    /// That secret would not leave this machine, or goes back to where it came from.
    pub secret_stays: bool,
    pub secrets_gap: Option<SecretsGap>,
    /// Why a third party seems to be behind the call.
    pub concerns: Vec<Concern>,
    /// Why the guard cannot tell where the call's values came from, and what to do about it.
    pub provenance_fault: Option<String>,
    /// The call is a write that rests on reads which may be repeated.
    pub rests_on_reads: bool,
}

/// Why the conversation may have a secret that this guard does not know.
pub(crate) enum SecretsGap {
    /// The hub does not answer. The text names the remedy.
    NoAnswer(String),
    /// A hub died with it.
    Lost,
}

/// What the conversation has spent before this call.
#[derive(Default)]
pub(crate) struct Spending {
    pub on_server: Spent,
    pub on_tool: Spent,
    /// The tool of the last call that was made.
    pub last_tool: Option<String>,
}

/// An amount of each thing that a budget limits.
#[derive(Clone, Copy, Default)]
pub(crate) struct Spent {
    pub calls: u64,
    pub bytes: u64,
    pub time: Duration,
}

impl AddAssign for Spent {
    fn add_assign(&mut self, more: Self) {
        self.calls += more.calls;
        self.bytes += more.bytes;
        self.time += more.time;
    }
}

/// A read behind a write that no longer holds. Its text names the tool and the arguments.
pub(crate) enum StaleRead {
    Changed(String),
    Unanswered(String),
}
