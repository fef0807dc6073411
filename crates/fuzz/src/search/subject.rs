//! What the search knows of one tool.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use rand::SeedableRng;
use toolcanary_contract::schema::Schema;
use toolcanary_contract::{Tested, ToolContract};
use toolcanary_protocol::Tool;
use toolcanary_report::ToolReport;
use toolcanary_sandbox::{Decoy, MARKER_PREFIX};
use toolcanary_text::pattern;

use super::advice::Advice;
use super::memory::Tried;
use super::novelty::Seen;
use super::plan::{Plan, Step, Urgency};
use super::replies::Replies;
use super::sequence::Marks;
use super::siblings::Shapes;
use super::tally::Tally;
use super::trials::Trials;
use crate::documents::Format;
use crate::input::Input;
use crate::reach::{Reach, Surroundings};
use crate::values::Rng;

pub(super) const MOST_WORDS: usize = 128;
const FIXED_REPLY_HINT: &str = "It gave this reply to every call, and was not seen to do anything. Give it what it \
                                lacks with --env, --workspace, a chain or a setup step.";

/// Why an input is sent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Purpose {
    Reach,
    Planned(Step),
    FollowUp,
    Mutation,
    /// The user wrote it.
    Script,
    /// A model wrote it.
    Proposed,
}

pub(crate) struct Subject {
    pub tool: Tool,
    pub schema: Schema,
    pub contract: ToolContract,
    pub advice: Advice,
    pub(super) shapes: Shapes,
    pub(super) reach: Reach,
    pub(super) plan: Plan,
    /// Benign inputs that probes are put into.
    pub(super) bases: Vec<Input>,
    /// Those that the user wrote, which every new plan takes in.
    pub(super) scripted: Vec<Input>,
    /// The first input that succeeded.
    pub success: Option<Input>,
    /// Inputs that did something new.
    pub(super) corpus: Vec<Input>,
    /// Words from its description and its replies, for mutation to try.
    pub(super) words: Vec<String>,
    pub(super) follow_ups: VecDeque<(Input, Purpose)>,
    pub(super) tally: Tally,
    pub(super) replies: Replies,
    pub(super) marks: Marks,
    pub(super) tried: Tried,
    pub(super) trials: Trials,
    /// For each argument, the kinds of file that it is said to take.
    pub(super) formats: Vec<Vec<Format>>,
    /// The assertions that no call has given a value, each with the last error.
    pub(super) unevaluated: BTreeMap<String, String>,
    /// Whether it has been seen to start programs, change files or make requests.
    pub(super) has_sink: bool,
    /// Whether a benign call has started a program or changed a file, which is where the grave flaws are.
    pub(super) acts_locally: bool,
    pub(super) has_planned_answers: bool,
    pub(super) stand_ins: Vec<Decoy>,
    pub(super) seen: Seen,
    /// Mutations since one did something new.
    pub(super) barren: u32,
    pub(super) slowest_reply: Duration,
    pub(super) has_stalled: bool,
    /// Each attempt to reach it builds on the last, so only one is out at a time.
    pub(super) awaits_attempt: bool,
}

impl Subject {
    pub fn new(tool: Tool, schema: Schema, contract: ToolContract, around: &Surroundings) -> Self {
        let unevaluated =
            contract.assertions.iter().map(|it| (it.to_string(), "no call was answered".to_owned()));
        Self {
            unevaluated: unevaluated.collect(),
            formats: schema.arguments().iter().map(|argument| Format::wanted_by(argument, &tool)).collect(),
            advice: Advice::default(),
            shapes: Shapes::default(),
            trials: Trials::default(),
            reach: Reach::new(&tool, &schema, &contract, around),
            replies: Replies::of(&tool),
            words: words_in(&tool.description).take(MOST_WORDS / 2).collect(),
            tool,
            schema,
            contract,
            plan: Plan::default(),
            bases: Vec::new(),
            scripted: Vec::new(),
            success: None,
            corpus: Vec::new(),
            follow_ups: VecDeque::new(),
            tally: Tally::default(),
            marks: Marks::default(),
            tried: Tried::default(),
            has_sink: false,
            acts_locally: false,
            has_planned_answers: false,
            stand_ins: Vec::new(),
            seen: Seen::default(),
            barren: 0,
            slowest_reply: Duration::ZERO,
            has_stalled: false,
            awaits_attempt: false,
        }
    }

    /// The benign input that got furthest.
    pub fn benign(&self) -> Option<&Input> {
        self.success.as_ref().or(self.reach.best())
    }

    pub fn report(&self, around: &Surroundings) -> ToolReport {
        let mut rng = Rng::seed_from_u64(0);
        let left = self.plan.steps_left().filter(|step| self.plan.is_counted(*step));
        // Some do not apply, or break the schema. Of very many, it is not worth finding out which.
        let left = left
            .enumerate()
            .filter(|(index, step)| *index >= 32 || self.planned(*step, &mut rng, around, &[]).is_some());
        let mut report = self.tally.report(&self.tool.name, left.count() as u64);
        report.first_round_done = Some(self.has_had_first_round(around));
        if let Some(refusal) = self.replies.refusal() {
            report.succeeded = 0;
            report.error = Some(refusal.to_owned());
            report.hint = Some(FIXED_REPLY_HINT.to_owned());
        }
        report
    }

    /// Whether a call of it has succeeded, and not with a fixed refusal in ordinary text.
    pub fn is_reached(&self) -> bool {
        self.tally.succeeded > 0 && self.replies.refusal().is_none()
    }

    pub(super) fn tested<'t>(&self, transitions: impl IntoIterator<Item = &'t (String, String)>) -> Tested {
        let mut tested = Tested::default();
        (tested.name, tested.digest) =
            (self.tool.name.clone(), toolcanary_scan::definition_digest(&self.tool.raw));
        (tested.contract, tested.uses_files) = (
            self.contract.clone(),
            self.acts_locally || self.plan.spots.iter().any(|spot| spot.landing.is_some()),
        );
        tested.sample = self.benign().map(|input| input.call().arguments.clone()).unwrap_or_default();
        tested.after = transitions
            .into_iter()
            .filter(|(_, second)| *second == tested.name)
            .map(|(first, _)| first.clone())
            .collect();
        tested
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.bases.is_empty() && self.awaits_attempt
    }

    /// Whether it has had the benign calls that its contract learns from.
    pub(super) fn is_surveyed(&self) -> bool {
        !self.bases.is_empty()
            && self.follow_ups.is_empty()
            && self.plan.first().is_none_or(|(urgency, _)| urgency != Urgency::Survey)
    }

    pub(super) fn has_only_mutation_left(&self) -> bool {
        !self.bases.is_empty() && self.plan.is_done() && self.follow_ups.is_empty()
    }
}

pub(super) fn words_in(text: &str) -> impl Iterator<Item = String> {
    let words = pattern!(r"\b[A-Za-z][\w-]+\w").find_iter(text).map(|word| word.as_str());
    words.filter(|word| word.len() < 32 && !word.contains(MARKER_PREFIX)).map(str::to_owned)
}
