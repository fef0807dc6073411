//! What a search leaves behind: for triage, for the report, and for the next run.

use toolcanary_contract::TestedTool;
use toolcanary_report::{CoveragePoint, Stats, ToolReport, some_of};
use toolcanary_text::printable;

use super::candidates::Candidate;
use super::corpus::Corpus;
use super::replies;
use super::state::Search;
use super::targets::Targets;
use super::tool::ToolState;

/// What a search leaves for triage and for the report.
pub(crate) struct Searched {
    pub targets: Targets,
    pub candidates: Vec<Candidate>,
    /// One for each of those tools that the server lists.
    pub rows: Vec<ToolReport>,
    /// The rows of the late tools whose definitions cannot be used.
    pub unusable: Vec<ToolReport>,
    pub tested: Vec<TestedTool>,
    pub stats: Stats,
    pub warnings: Vec<String>,
    /// False if no worker lasted to the end.
    pub is_complete: bool,
}

impl Search<'_> {
    /// What the run would leave for the next one, if it ended now.
    pub(super) fn corpus(&self) -> Corpus {
        let mut corpus = Corpus::default();
        for (index, tool) in self.tools().enumerate() {
            let findings = self.candidates.inputs_of(index).cloned().collect();
            corpus.tools.insert(tool.name().to_owned(), tool.save(findings));
        }
        corpus
    }

    pub(super) fn now(&self) -> CoveragePoint {
        let seconds = self.budget.elapsed().as_millis() as f64 / 1000.0;
        CoveragePoint { seconds, calls: self.budget.calls, coverage: self.coverage.len() }
    }

    pub(super) fn finish(mut self) -> Searched {
        let mut warnings = std::mem::take(&mut self.warnings);
        warnings.extend(self.tools().flat_map(ToolState::untested_assertions));
        let unrun: usize = self.tools().map(ToolState::unrun_scripts).sum();
        if unrun > 0 {
            warnings.insert(format!("The budget ran out before {unrun} of your chains were run."));
        }
        if self.tools().any(|tool| tool.tally.refuses_address && !tool.is_reached()) {
            let warning = "The server refuses loopback and documentation addresses, so it could not reach the \
                 stand-in for outside hosts. What it does with their answers is untested.";
            warnings.insert(warning.to_owned());
        }
        if self.options.stops_when_done && self.budget.share_spent() >= 1.0 {
            warnings.insert(
                "The search reached its cap before it was done. Give it more with --time.".to_owned(),
            );
        }
        replies::compare(self.targets.tools.iter_mut().map(|tool| &mut tool.replies).collect());
        let (derived, listed): (Vec<_>, Vec<_>) =
            self.tools().partition(|tool| !self.options.gives_a_row(&tool.spec));
        let mut rows: Vec<ToolReport> = listed.iter().map(|tool| tool.report()).collect();
        let tested = listed.iter().map(|tool| tool.tested(self.chains.tools_before(tool.name()))).collect();
        let calls = self.tools().map(|tool| tool.tally.calls).sum();
        warnings.extend(account_for_derived(&derived, &mut rows));
        let now = self.now();
        let stats = Stats {
            seed: self.options.seed,
            workers: self.options.workers,
            calls,
            restarts: self.restarts,
            first_round_seconds: self.completion.first_round_ended.map(|it| it.as_millis() as f64 / 1000.0),
            coverage: self.coverage.len(),
            transitions: self.chains.transitions.len(),
            odd_messages: self.server_checks.malformed_sent,
            timeline: self.timeline.ending_at(now),
            ..Stats::default()
        };
        // Triage needs the memory.
        for tool in &mut self.targets.tools {
            tool.planner.clear();
        }
        Searched {
            targets: self.targets,
            candidates: self.candidates.into_list(),
            rows,
            unusable: self.unusable,
            tested,
            stats,
            warnings: warnings.into_iter().collect(),
            is_complete: true,
        }
    }
}

/// Counts the calls of each operation as its dispatcher's, and says what was tested beside the listed tools.
fn account_for_derived(derived: &[&ToolState], rows: &mut [ToolReport]) -> Option<String> {
    for tool in derived {
        let real_name = tool.spec.env.surface.real_name(tool.name());
        if let Some(row) = rows.iter_mut().find(|row| row.name == real_name) {
            row.calls += tool.tally.calls;
            if tool.is_reached() {
                let has_had_its_round = tool.report().first_round_done;
                row.first_round_done = has_had_its_round.filter(|_| !row.lacks_first_round()).or(Some(false));
                (row.succeeded, row.error, row.hint) = (row.succeeded + tool.tally.succeeded, None, None);
            }
        }
    }
    let names: Vec<&str> = derived.iter().map(|tool| tool.name()).collect();
    let reached = derived.iter().filter(|tool| tool.is_reached()).count();
    let (count, names) = (names.len(), printable(&some_of(&names)));
    (count > 0).then(|| {
        format!("Beside the listed tools, these were tested, and {reached} of {count} reached: {names}")
    })
}
