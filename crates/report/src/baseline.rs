//! The findings that a project has accepted for now.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};
use toolcanary_text::printable_json;

use crate::finding::{Finding, FindingStatus, Severity};
use crate::report::Report;
use crate::scope::Scope;

const FORMAT_VERSION: u32 = 1;

/// Why a text is not a usable baseline.
#[derive(Debug, thiserror::Error)]
pub enum BaselineError {
    #[error("it is not a baseline: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error("it has format version {0}, and this release reads only version {FORMAT_VERSION}")]
    Version(u32),
}

/// The content of a baseline file: the findings that do not fail a run. One file can serve several verbs and
/// targets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Baseline {
    format_version: u32,
    findings: Vec<Accepted>,
}

/// One finding of a baseline. It holds no message or evidence: those vary between runs, and may quote what
/// should not be committed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Accepted {
    id: String,
    check: String,
    severity: Severity,
    /// For the reader of the file.
    place: String,
    verb: String,
    target: String,
    needs: BTreeSet<String>,
}

impl Accepted {
    fn new(finding: &Finding, verb: &str, scope: &Scope) -> Self {
        Self {
            id: finding.id.clone(),
            check: finding.check.clone(),
            severity: finding.severity,
            place: finding.place(),
            verb: verb.to_owned(),
            target: scope.target_of(finding),
            needs: scope.needs(finding),
        }
    }

    fn key(&self) -> [String; 5] {
        [&self.verb, &self.target, &self.check, &self.place, &self.id].map(String::clone)
    }

    fn was_looked_for(&self, scope: &Scope) -> bool {
        scope.has_run(&self.check) && scope.covers(&self.verb, &self.target, &self.needs)
    }
}

impl Baseline {
    pub fn parse(text: &str) -> Result<Self, BaselineError> {
        #[derive(Deserialize)]
        struct Header {
            format_version: u32,
        }
        let text = text.trim_start_matches('\u{feff}');
        match serde_json::from_str::<Header>(text)?.format_version {
            FORMAT_VERSION => Ok(serde_json::from_str(text)?),
            other => Err(BaselineError::Version(other)),
        }
    }

    /// Whether the run tested its target, or of many servers at least one. No other run may change a
    /// baseline.
    pub fn can_be_updated_by(report: &Report) -> bool {
        if report.is_of_many() {
            report.servers.iter().any(|row| row.error.is_none())
        } else {
            report.ran_to_its_end()
        }
    }

    /// Adds the report's findings, and drops those that it shows to be fixed. What was not tested stays as it
    /// is.
    ///
    /// A suppressed finding is not added, or it would outlive its suppression's expiry.
    pub fn updated(previous: Option<&Self>, report: &Report) -> Self {
        let scope = Scope::of(report);
        let found = ids(report);
        let mut kept: BTreeMap<_, _> = previous
            .into_iter()
            .flat_map(|baseline| &baseline.findings)
            .filter(|old| found.contains(old.id.as_str()) || !old.was_looked_for(&scope))
            .map(|old| (old.key(), old.clone()))
            .collect();
        let is_acceptable =
            |it: &&Finding| it.status != FindingStatus::Suppressed && scope.has_tested_target_of(it);
        let mut findings: Vec<&Finding> = report.findings.iter().filter(is_acceptable).collect();
        // Of findings that share an id, the worst has the last word.
        findings.sort_by_key(|finding| finding.severity);
        for finding in findings {
            let new = Accepted::new(finding, &report.verb, &scope);
            let entry = kept.entry(new.key()).or_insert(new);
            if finding.severity > entry.severity || entry.was_looked_for(&scope) {
                entry.severity = finding.severity;
            }
        }
        Self { format_version: FORMAT_VERSION, findings: kept.into_values().collect() }
    }

    pub fn to_text(&self) -> String {
        printable_json(self)
    }

    /// Marks the findings that are accepted, and lists those that are gone in `fixed`.
    pub fn apply(&self, report: &mut Report) {
        let scope = Scope::of(report);
        let found = ids(report);
        let gone =
            self.findings.iter().filter(|old| !found.contains(old.id.as_str()) && old.was_looked_for(&scope));
        report.fixed =
            gone.map(|old| format!("{} {} {}", old.id, old.check, old.place).trim_end().to_owned()).collect();

        let mut accepted: HashMap<&str, Severity> = HashMap::new();
        for old in &self.findings {
            let severity = accepted.entry(&old.id).or_insert(old.severity);
            *severity = old.severity.max(*severity);
        }
        for finding in report.findings.iter_mut().filter(|finding| finding.status == FindingStatus::New) {
            match accepted.get(finding.id.as_str()) {
                Some(severity) if finding.severity <= *severity => finding.status = FindingStatus::Baselined,
                Some(severity) => finding.notes.push(format!("The baseline accepts it only as {severity}.")),
                None => {}
            }
        }
    }
}

fn ids(report: &Report) -> HashSet<&str> {
    report.findings.iter().map(|finding| finding.id.as_str()).collect()
}
