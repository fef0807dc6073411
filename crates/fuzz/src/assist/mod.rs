//! A model's part in a run. It proposes, and the sandbox decides: nothing that it says can take a check away.
//!
//! Each stage is a file. [`Assistant::prepare`] and [`Assistant::search`] show their order.

mod assumptions;
mod brief;
mod consultation;
mod diversity;
mod probing;
mod proposal;
mod rules;
mod seeds;
mod source;
mod variants;

use std::sync::Arc;

use toolcanary_contract::{Basis, Reason, ToolContract};
use toolcanary_report::{Adviser, Finding};
use tracing::info;

use self::consultation::Consultation;
pub use self::probing::{AUDITOR, PROBER, SUPERVISOR};
use self::proposal::Proposals;
use self::rules::Rule;
use crate::execute::Launcher;
use crate::input::Input;
use crate::script::ScriptedCall;
use crate::search::{ToolState, WorkerPool};
use crate::triage::KnownBug;

/// The share of the search that runs before the model is shown its results. The rest is for what the model adds.
const SHARE_BEFORE_REVIEW: f64 = 0.5;

/// The model that helps with a run, and the optional stages that it is to take.
#[derive(Clone, Debug)]
pub struct Assistance {
    pub adviser: Arc<dyn Adviser>,
    pub probes: bool,
    /// The server's source files, each with its name, for the model to state its assumptions about.
    pub sources: Vec<(String, String)>,
}

impl Assistance {
    pub fn new(adviser: Arc<dyn Adviser>) -> Self {
        Self { adviser, probes: false, sources: Vec::new() }
    }
}

/// What the model wrote, in the terms of contracts and chains.
#[derive(Default)]
pub struct Advised {
    /// By tool. Each has only `look_for`, `forbidden`, `assertions` and their `reasons`.
    pub contracts: Vec<(String, ToolContract)>,
    pub chains: Vec<(String, Vec<ScriptedCall>)>,
}

/// Takes a model through its stages of one run.
pub(crate) struct Assistant<'a> {
    assistance: &'a Assistance,
    known_bugs: &'a [KnownBug],
    model: Consultation<'a>,
    proposals: Proposals<'a>,
    rules: Vec<Rule>,
}

impl<'a> Assistant<'a> {
    pub fn new(
        assistance: &'a Assistance,
        known_bugs: &'a [KnownBug],
        seed: u64,
        launcher: &'a Launcher,
    ) -> Self {
        let model = Consultation::new(&*assistance.adviser, &launcher.redactor, &launcher.control);
        let proposals = Proposals::new(launcher.sandbox_spec, seed);
        Self { assistance, known_bugs, model, proposals, rules: Vec::new() }
    }

    /// The stages that come before the search.
    pub fn prepare(&mut self, tools: &mut [ToolState]) {
        let Self { assistance, known_bugs, model, proposals, rules } = self;
        let (has_bugs, assumes) = (!known_bugs.is_empty(), !assistance.sources.is_empty());
        info!(questions = model.questions_left(), "asking the model about the tools");
        // Each stage gets one share of the questions that are left. Assumptions keep two more for their triages,
        // and probing keeps three, which is one round.
        let mut shares =
            2 + usize::from(has_bugs) + 3 * usize::from(assumes) + 3 * usize::from(assistance.probes);
        let mut next_share = || {
            // With none left it still asks, so that the user is told.
            let questions = (assistance.adviser.questions_left() / shares).max(1);
            shares -= 1;
            questions
        };
        *rules = rules::choose(model, tools, next_share());
        seeds::write(model, proposals, tools, next_share());
        if assumes {
            assumptions::state(model, &assistance.sources, tools, next_share());
        }
        if has_bugs {
            variants::propose(model, proposals, known_bugs, tools, next_share());
        }
    }

    /// Runs the search, with the stages that read its results.
    pub fn search(&mut self, pool: &mut WorkerPool) {
        let Assistance { probes, sources, .. } = self.assistance;
        if *probes || !sources.is_empty() {
            pool.run(Some(SHARE_BEFORE_REVIEW));
            assumptions::triage(&mut self.model, sources, pool);
        }
        if *probes {
            let kept_for_triage = usize::from(!sources.is_empty());
            probing::run(&mut self.model, &mut self.proposals, pool, kept_for_triage);
        }
        pool.run(None);
        assumptions::triage(&mut self.model, sources, pool);
        assumptions::settle(&mut self.model, pool);
    }

    /// Gives a finding the exchanges that led to it.
    pub fn credit(&self, finding: &mut Finding, input: &Input) {
        let of_rule = self.rules.iter().find(|rule| rule.led_to(finding)).map(|rule| rule.origin);
        let origins = of_rule.into_iter().chain(input.origin);
        finding.exchanges = origins.flat_map(|origin| self.model.exchanges(origin)).collect();
    }

    pub fn advised(&self, tools: &[ToolState]) -> Advised {
        let contracts = tools.iter().filter_map(|tool| self.additions(tool)).collect();
        Advised { contracts, chains: self.proposals.chains_to_keep(tools) }
    }

    fn additions(&self, tool: &ToolState) -> Option<(String, ToolContract)> {
        let mut added = ToolContract::default();
        if self.rules.iter().any(|rule| rule.tool == tool.name()) {
            added.look_for = tool.spec.contract.look_for.clone();
            // In a file, `refuse` replaces the inferred rules, so those go with it.
            added.forbidden = tool.spec.contract.forbidden.clone();
        } else if tool.advice().assumptions.is_empty() {
            return None;
        }
        for assumption in &tool.advice().assumptions {
            let reason = Reason::new(Basis::Wording, &assumption.because);
            added.reasons.insert(assumption.assertion.to_string(), reason);
            added.assertions.push(assumption.assertion.clone());
        }
        Some((tool.name().to_owned(), added))
    }

    pub fn into_warnings(self) -> Vec<String> {
        self.model.into_warnings()
    }
}
