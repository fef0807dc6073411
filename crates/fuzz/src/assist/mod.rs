//! A model's part in a run. It proposes, and the sandbox decides: nothing that it says can take a check away.
//!
//! Each stage is a file. [`Assistant::prepare`] and [`Assistant::search`] show their order.

mod assumptions;
mod auditing;
mod brief;
mod consultation;
mod diversity;
mod probing;
mod proposal;
mod proposer;
mod rules;
mod seeds;
mod source;
mod variants;

use std::sync::Arc;

use toolcanary_contract::{Basis, Reason, ToolContract};
use toolcanary_report::{Adviser, Finding};
use tracing::info;

pub use self::auditing::AUDITOR;
use self::consultation::Consultation;
pub use self::probing::{PROBER, SUPERVISOR};
use self::proposal::Proposals;
use self::proposer::Proposer;
use self::rules::Rule;
use crate::execute::Launcher;
use crate::input::Input;
use crate::script::ScriptedCall;
use crate::search::{ToolState, WorkerPool};
use crate::triage::KnownBug;

/// The shares of the search that have run when the model writes seeds, and when it probes. The rest is for what
/// the model adds.
const SHARE_BEFORE_SEEDS: f64 = 0.25;
const SHARE_BEFORE_PROBING: f64 = 0.5;

/// The model that helps with a run, and the optional stages that it is to take.
#[derive(Clone, Debug)]
pub struct Assistance {
    pub adviser: Arc<dyn Adviser>,
    pub probes: bool,
    /// Whether a model picks the tools of each round of probing.
    pub has_supervisor: bool,
    /// The server's source files, each with its name.
    pub sources: Vec<(String, String)>,
}

impl Assistance {
    pub fn new(adviser: Arc<dyn Adviser>) -> Self {
        Self { adviser, probes: false, has_supervisor: false, sources: Vec::new() }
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
    proposer: Proposer<'a>,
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
        let proposer = Proposer { model, proposals, sources: &assistance.sources };
        Self { assistance, known_bugs, proposer, rules: Vec::new() }
    }

    /// The stage that comes before the search. It leaves most of the budget to those that can reach a tool.
    pub fn prepare(&mut self, tools: &mut [ToolState]) {
        let model = &mut self.proposer.model;
        info!(questions = model.questions_left(), "asking the model about the tools");
        // With none left it still asks, so that the user is told.
        let questions = if model.questions_left() == 1 { 0 } else { (model.questions_left() / 4).max(1) };
        self.rules = rules::choose(model, tools, questions);
    }

    /// Runs the search, with the stages that read its results.
    pub fn search(&mut self, pool: &mut WorkerPool) {
        let Self { assistance, known_bugs, proposer, .. } = self;
        let share = |proposer: &Proposer, stages: usize| (proposer.model.questions_left() / stages).max(1);
        let later_stages = 2 * usize::from(assistance.probes) + usize::from(!assistance.sources.is_empty());
        pool.run(Some(SHARE_BEFORE_SEEDS));
        seeds::write(proposer, pool, share(proposer, 2 + usize::from(!known_bugs.is_empty()) + later_stages));
        if !known_bugs.is_empty() {
            variants::propose(proposer, known_bugs, pool, share(proposer, 1 + later_stages));
        }
        if later_stages > 0 {
            pool.run(Some(SHARE_BEFORE_PROBING));
            // A refined assumption gets the rest of the search, and may need the last question.
            if proposer.model.questions_left() > 1 {
                assumptions::triage(proposer, pool);
            }
        }
        if assistance.probes {
            probing::run(proposer, pool, assistance.has_supervisor);
        }
        pool.run(None);
        assumptions::triage(proposer, pool);
        assumptions::settle(&mut proposer.model, pool);
    }

    /// Gives a finding the exchanges that led to it.
    pub fn credit(&self, finding: &mut Finding, input: &Input) {
        let of_rule = self.rules.iter().find(|rule| rule.led_to(finding)).map(|rule| rule.origin);
        let origins = of_rule.into_iter().chain(input.origin);
        finding.exchanges = origins.flat_map(|origin| self.proposer.model.exchanges(origin)).collect();
    }

    pub fn advised(&self, tools: &[ToolState]) -> Advised {
        let contracts = tools.iter().filter_map(|tool| self.additions(tool)).collect();
        Advised { contracts, chains: self.proposer.proposals.chains_to_keep(tools) }
    }

    fn additions(&self, tool: &ToolState) -> Option<(String, ToolContract)> {
        let mut added = ToolContract::default();
        if self.rules.iter().any(|rule| rule.tool == tool.name()) {
            added.look_for = tool.spec.contract.look_for.clone();
            // In a file, `refuse` replaces the inferred rules, so those go with it.
            added.forbidden = tool.spec.contract.forbidden.clone();
        } else if tool.advice().general_assumptions().next().is_none() {
            return None;
        }
        for assumption in tool.advice().general_assumptions() {
            let reason = Reason::new(Basis::Wording, &assumption.because);
            added.reasons.insert(assumption.assertion.to_string(), reason);
            added.assertions.push(assumption.assertion.clone());
        }
        Some((tool.name().to_owned(), added))
    }

    pub fn into_warnings(self) -> Vec<String> {
        self.proposer.model.into_warnings()
    }
}
