//! What the guards have seen and done, by day and by server.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::wording::count;

/// A summary of an audit log.
#[derive(Debug, Default, Serialize)]
pub struct History {
    /// By the date in UTC, and then by the server's name.
    pub days: BTreeMap<String, BTreeMap<String, ServerDay>>,
}

/// One server on one day.
#[derive(Debug, Default, Serialize)]
pub struct ServerDay {
    /// By tool, how many calls reached the server.
    pub called: BTreeMap<String, u64>,
    /// By destination and then by tool, how many of those went there.
    pub sent: BTreeMap<String, BTreeMap<String, u64>>,
    pub stops: Vec<Stop>,
}

/// A call, a reply or a definition that the guard asked about or denied.
#[derive(Debug, Serialize)]
pub struct Stop {
    /// The time of day in UTC.
    pub time: String,
    pub tool: String,
    /// `call`, `reply`, `definition`, `instructions`, a server's `request` for input or the `response` to it, or a
    /// confined server's `access` to a file or a host.
    pub what: &'static str,
    pub outcome: StopOutcome,
    pub reason: String,
    /// The text behind the question, or a definition's diff.
    pub passage: String,
    /// The command that allows an access.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

/// What came of a [`Stop`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StopOutcome {
    /// There was no answer then. An approval in a terminal shows with the next try.
    Asked,
    Approved,
    /// A remembered answer allowed it.
    Remembered,
    Declined,
    Denied,
    /// A guard that only watches let it through.
    Watched,
    /// A definition was not the one that had been pinned.
    Changed,
}

impl ServerDay {
    /// As in `12 calls, 1 asked, 1 approved`.
    pub(crate) fn summary(&self) -> String {
        let mut outcomes: BTreeMap<StopOutcome, usize> = BTreeMap::new();
        for stop in &self.stops {
            *outcomes.entry(stop.outcome).or_default() += 1;
        }
        let calls = count(self.called.values().sum::<u64>() as usize, "call");
        let others = outcomes.into_iter().map(|(outcome, number)| format!(", {number} {}", outcome.name()));
        calls + &others.collect::<String>()
    }
}

impl Stop {
    /// As in `send_mail`, or `the reply of fetch`.
    pub(crate) fn subject(&self) -> String {
        match self.what {
            "call" => self.tool.clone(),
            "access" => "an access".to_owned(),
            what if self.tool.is_empty() => format!("the {what}"),
            what => format!("the {what} of {}", self.tool),
        }
    }
}

impl StopOutcome {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Asked => "asked",
            Self::Approved => "approved",
            Self::Remembered => "remembered",
            Self::Declined => "declined",
            Self::Denied => "denied",
            Self::Watched => "watched",
            Self::Changed => "changed",
        }
    }
}

/// Counts by name, as in `read_file 12, write_file 3`, the highest first.
pub(crate) fn tally(counts: &BTreeMap<String, u64>) -> String {
    let mut entries: Vec<_> = counts.iter().collect();
    entries.sort_by_key(|(_, number)| std::cmp::Reverse(**number));
    entries.iter().map(|(name, number)| format!("{name} {number}")).collect::<Vec<_>>().join(", ")
}
