//! What a report of many servers has beyond that of one.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use toolcanary_text::printable;

use crate::{Report, Status};

const CAVEAT: &str = "No findings does not mean benign: a search sees only the tools that it reached, for the \
                      time that it had, and a server can behave well while it is tested.";
const MOST_NAMED: usize = 10;

/// One server, and how far its test got.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ServerReport {
    /// As its config or manifest has it. No other server of the report has the same.
    pub name: String,
    pub file: String,
    /// Its command line or address.
    pub launch: String,
    /// As the server itself gives it.
    pub version: String,
    /// Of the code in `digest_of`.
    pub digest: Option<String>,
    pub digest_of: Vec<String>,
    /// Of the definitions of the tools that were searched.
    pub definitions_digest: Option<String>,
    /// Whether the result is from an earlier run that did not finish.
    pub resumed: bool,
    /// Such a server is not started, and does not fail the run.
    pub disabled: bool,
    /// Why it does not count as tested.
    pub error: Option<String>,
}

/// Which part of a list of servers a report holds. A run that is not split is shard 1 of 1.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Shards {
    /// The first is 1.
    pub included: BTreeSet<usize>,
    pub total: usize,
    /// The names of the whole list, which are dealt out to the shards in turn.
    pub servers: Vec<String>,
    /// A digest of the list and the settings, which the shards of one run share.
    pub plan: String,
    /// Whether the user chose only some of the servers, of their tools or of the search's parts.
    pub chosen: bool,
}

impl Shards {
    pub const MOST: usize = 100_000;

    pub fn new(shard: usize, total: usize, servers: Vec<String>, plan: String) -> Self {
        Self { included: [shard].into(), total, servers, plan, chosen: false }
    }

    /// The shard of the server at this index of the list.
    pub fn of(&self, index: usize) -> usize {
        index % self.total.max(1) + 1
    }

    pub fn includes(&self, index: usize) -> bool {
        self.included.contains(&self.of(index))
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.included.len() == self.total
    }
}

impl Report {
    pub fn of_many(shards: Shards) -> Self {
        let mut report = Self::new(Vec::new());
        report.partial = shards.chosen || !shards.is_whole();
        (report.shards, report.caveat) = (Some(shards), Some(CAVEAT.to_owned()));
        report
    }

    /// Takes in the report of one server, whose findings have their ids already.
    pub fn add_server(&mut self, mut row: ServerReport, mut report: Self) {
        (row.version, row.error) = (report.target.version.clone(), report.error.take());
        row.definitions_digest = report.target.definitions_digest.take();
        report.findings.iter_mut().for_each(|finding| finding.server.clone_from(&row.name));
        report.tools.iter_mut().for_each(|tool| tool.server.clone_from(&row.name));
        report.warnings.iter_mut().for_each(|warning| *warning = format!("{}: {warning}", row.name));
        // One server's bad end is told in its row.
        (report.servers, report.complete) = (vec![row], true);
        self.absorb(report);
    }

    /// Puts the servers in the order of their list, and says in `error` which were not tested.
    pub fn conclude_servers(&mut self) {
        let names = self.shards.iter().flat_map(|shards| &shards.servers);
        let order: std::collections::HashMap<&String, usize> = names.zip(0..).collect();
        self.servers.sort_by_key(|row| order.get(&row.name));
        self.tools.sort_by_key(|tool| order.get(&tool.server));
        self.findings.sort_by_key(|it| (std::cmp::Reverse(it.severity), order.get(&it.server)));
        let enabled = || self.servers.iter().filter(|row| !row.disabled);
        let untested: Vec<&str> = enabled().filter(|row| row.error.is_some()).map(|row| &*row.name).collect();
        self.error = (!untested.is_empty()).then(|| {
            format!(
                "{} of {} servers went untested: {}",
                untested.len(),
                enabled().count(),
                some_of(&untested)
            )
        });
        // An idle shard is no fault, but a whole run that tests nothing must not pass.
        if enabled().count() == 0 && self.shards.as_ref().is_some_and(Shards::is_whole) {
            self.error = Some("every server is disabled".to_owned());
        }
    }

    /// What the user had said about the findings is left behind, for the whole to be judged anew.
    pub(crate) fn absorb(&mut self, mut other: Self) {
        for finding in &mut other.findings {
            (finding.status, finding.reason) = (Status::New, String::new());
        }
        self.complete &= other.complete;
        self.servers.append(&mut other.servers);
        self.findings.append(&mut other.findings);
        self.tools.append(&mut other.tools);
        for (own, more) in [(&mut self.warnings, other.warnings), (&mut self.errors, other.errors)] {
            let new: Vec<String> = more.into_iter().filter(|text| !own.contains(text)).collect();
            own.extend(new);
        }
        let (own, more) = (&mut self.stats, other.stats);
        own.calls = own.calls.saturating_add(more.calls);
        own.odd_messages = own.odd_messages.saturating_add(more.odd_messages);
        own.restarts = own.restarts.saturating_add(more.restarts);
        own.seconds += more.seconds;
        (own.seed, own.workers) = (own.seed.max(more.seed), own.workers.max(more.workers));
        if let Some(more) = other.model {
            self.model.get_or_insert_default().add(more);
        }
    }

    pub(crate) fn is_of_many(&self) -> bool {
        self.shards.is_some()
    }
}

/// The first few items with commas between them, and a count of the rest.
pub fn some_of(items: &[impl ToString]) -> String {
    let named: Vec<String> = items.iter().take(MOST_NAMED).map(|item| printable(&item.to_string())).collect();
    match items.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
