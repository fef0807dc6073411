//! Groups findings by their cause, which every format but JSON shows once.

use std::collections::HashMap;

use toolcanary_text::printable;

use super::details::{self, Rows};
use crate::finding::{Finding, FindingStatus};
use crate::report::Report;

/// The findings of one cause and one status.
pub(super) struct Cause<'a> {
    /// The gravest, whose evidence is shown.
    pub lead: &'a Finding,
    pub others: Vec<&'a Finding>,
}

/// In the order of the findings. Those that the user has judged stay apart from the new ones, and by their reasons.
pub(super) fn group<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Cause<'a>> {
    let (mut causes, mut known) = (Vec::<Cause>::new(), HashMap::new());
    for finding in findings {
        let key =
            finding.cause_id.as_ref().map(|id| (id, &finding.server, finding.status.name(), &finding.reason));
        let index = key.map_or(causes.len(), |key| *known.entry(key).or_insert(causes.len()));
        match causes.get_mut(index) {
            Some(cause) if finding.severity > cause.lead.severity => {
                cause.others.insert(0, std::mem::replace(&mut cause.lead, finding));
            }
            Some(cause) => cause.others.push(finding),
            None => causes.push(Cause { lead: finding, others: Vec::new() }),
        }
    }
    causes
}

/// New causes first, and of those the worst.
pub(super) fn by_urgency(report: &Report) -> Vec<Cause<'_>> {
    let mut causes = group(&report.findings);
    causes.sort_by_key(|cause| (cause.lead.status, std::cmp::Reverse(cause.lead.severity)));
    causes
}

pub(super) fn new_ones(report: &Report) -> Vec<Cause<'_>> {
    group(report.findings.iter().filter(|finding| finding.status == FindingStatus::New))
}

impl Cause<'_> {
    /// Its other places. Only those with the lead's own message are "also in"; any other message is told.
    pub fn places(&self) -> Rows {
        let mut kinds: Vec<Vec<&Finding>> = vec![vec![self.lead]];
        for other in &self.others {
            match kinds.iter_mut().find(|kind| are_alike(kind[0], other)) {
                Some(kind) => kind.push(other),
                None => kinds.push(vec![other]),
            }
        }
        let place = |it: &&Finding| printable(format!("{} ({})", it.place(), it.id).trim_start());
        let told = kinds[1..].iter().flat_map(|kind| {
            let Finding { severity, check, message, .. } = kind[0];
            let places = kind.iter().map(|it| format!("  in {}", place(it)));
            [printable(&format!("{severity}[{check}] {message}"))].into_iter().chain(places)
        });
        let rows: Rows =
            vec![("also in", kinds[0][1..].iter().map(place).collect()), ("causes", told.collect())];
        rows.into_iter().filter(|(_, lines)| !lines.is_empty()).collect()
    }

    /// The lead's evidence, how to repeat it or refer to it, and the other places.
    pub fn rows(&self, report: &Report) -> Rows {
        [details::evidence_and_handles(self.lead, report), self.places()].concat()
    }

    /// The lead's place, and how many more there are.
    pub fn place(&self) -> String {
        match self.others.len() {
            0 => self.lead.place(),
            more => format!("{} and {more} more", self.lead.place()),
        }
    }
}

pub(super) fn are_alike(one: &Finding, other: &Finding) -> bool {
    (&one.check, one.severity, &one.message) == (&other.check, other.severity, &other.message)
}
