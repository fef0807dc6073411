//! Sums a log up by day and by server.

use std::collections::HashSet;
use std::time::SystemTime;

use serde::Deserialize;
use toolcanary_report::{History, Stop, StopOutcome};

use super::{Answer, FORMAT_VERSION};

/// The fields of a record that a history shows.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Record {
    format_version: u64,
    time: String,
    process: String,
    event: String,
    mode: String,
    server: String,
    tool: String,
    decision: String,
    reason: String,
    passage: String,
    remedy: Option<String>,
    change: Option<String>,
    answer: Option<Answer>,
    made: bool,
    shown: bool,
    to: Vec<String>,
}

/// Takes the lines of a log in order.
#[derive(Default)]
pub struct HistoryReader {
    /// Earlier records are left out. It is written as the log writes a time, and so compares as text.
    since: String,
    history: History,
    /// The guards that only watch.
    watching: HashSet<String>,
}

impl HistoryReader {
    pub fn new(since: Option<SystemTime>) -> Self {
        let since =
            since.map(|it| humantime::format_rfc3339_millis(it.max(SystemTime::UNIX_EPOCH)).to_string());
        Self { since: since.unwrap_or_default(), ..Self::default() }
    }

    /// An error says why the line is no record.
    pub fn read(&mut self, line: &str) -> Result<(), &'static str> {
        let record = serde_json::from_str::<Record>(line).ok().filter(|it| !it.event.is_empty());
        let record = record.ok_or("it is not a record of a guard's log")?;
        if record.format_version > FORMAT_VERSION {
            return Err("it needs a later toolcanary");
        }
        if record.mode == "watch" {
            self.watching.insert(record.process.clone());
        }
        let (day, time) = record.time.split_once('T').ok_or("it has no time")?;
        let stop = self.stop_in(&record, time.get(..8).unwrap_or(time));
        if record.time < self.since || stop.is_none() && !record.made {
            return Ok(());
        }
        let did = self.history.days.entry(day.to_owned()).or_default().entry(record.server).or_default();
        did.stops.extend(stop);
        if record.made {
            for destination in record.to {
                *did.sent.entry(destination).or_default().entry(record.tool.clone()).or_default() += 1;
            }
            *did.called.entry(record.tool).or_default() += 1;
        }
        Ok(())
    }

    pub fn finish(self) -> History {
        self.history
    }

    fn stop_in(&self, record: &Record, time: &str) -> Option<Stop> {
        let what = match record.event.as_str() {
            "call" => "call",
            "reply" | "release" => "reply",
            "tool" => "definition",
            "instructions" => "instructions",
            "input-request" => "request",
            "input-response" => "response",
            "confinement" => "access",
            _ => return None,
        };
        let outcome = match (record.answer, record.decision.as_str()) {
            (Some(Answer::Approved), _) => StopOutcome::Approved,
            (Some(Answer::Remembered), _) => StopOutcome::Remembered,
            (Some(Answer::Declined), _) => StopOutcome::Declined,
            _ if record.event == "release" => StopOutcome::Approved,
            _ if record.change.is_some() => StopOutcome::Changed,
            (_, "allow") => return None,
            // A definition is asked about with its first call.
            (_, "ask") if what == "definition" => return None,
            _ if self.watching.contains(&record.process) => StopOutcome::Watched,
            _ if record.made || record.shown => StopOutcome::Approved,
            (_, "ask") => StopOutcome::Asked,
            _ => StopOutcome::Denied,
        };
        let passage = record.change.as_ref().unwrap_or(&record.passage).clone();
        Some(Stop {
            time: time.to_owned(),
            tool: record.tool.clone(),
            what,
            outcome,
            reason: record.reason.clone(),
            passage,
            remedy: record.remedy.clone(),
        })
    }
}
