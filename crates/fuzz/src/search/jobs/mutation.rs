//! Mutates the inputs that did something new, for as long as the budget lasts.

use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::Value;
use toolcanary_sandbox::MARKER_PREFIX;
use toolcanary_text::pattern;

use crate::checks::GENERATORS;
use crate::generate::{Channel, InjectionPoint, ToolSpec, values};
use crate::input::{Input, Rng};
use crate::observation::Run;

/// Bounds on what one tool keeps. Its description may fill half of the words.
const MAX_CORPUS: usize = 128;
const MAX_WORDS: usize = 128;
const MAX_WORD_LENGTH: usize = 32;
/// How many words are taken from one reply, and offered to one mutation.
const WORDS_AT_A_TIME: usize = 8;
/// All that is built on larger arguments would be slow.
const MAX_ARGUMENT_BYTES: usize = 8 << 10;
/// A text this long is an edge value, and no benign text to put a payload after.
const MAX_BENIGN_BYTES: usize = 500;
/// How often a mutation is a payload. Tuned on the advisory benchmark, like the three below.
const PAYLOAD_CHANCE: f64 = 0.4;
/// After this many mutations with nothing new, a tool's share of the time has halved.
const HALF_LIFE: f64 = 200.0;
const HALF_LIFE_WITHOUT_ARGUMENTS: f64 = 2.0;
const MIN_WEIGHT: f64 = 0.01;

/// One tool's corpus, and how long it is since that grew.
pub(in crate::search) struct MutationJob {
    /// Inputs that did something new.
    pub corpus: Vec<Input>,
    /// Words from the tool's description and its replies, to try as values.
    words: Vec<String>,
    mutations_since_new: u32,
}

impl MutationJob {
    pub fn new(spec: &ToolSpec) -> Self {
        let words = words_in(&spec.tool.description).take(MAX_WORDS / 2).collect();
        Self { corpus: Vec::new(), words, mutations_since_new: 0 }
    }

    /// Counts a turn, and returns its weight. Time goes to the tools that still yield.
    pub fn take_turn(&mut self, spec: &ToolSpec) -> f64 {
        let half_life =
            if spec.schema.arguments().is_empty() { HALF_LIFE_WITHOUT_ARGUMENTS } else { HALF_LIFE };
        let weight = half_life / (half_life + f64::from(self.mutations_since_new));
        self.mutations_since_new += 1;
        weight.max(MIN_WEIGHT)
    }

    pub fn is_even_turn(&self) -> bool {
        self.mutations_since_new.is_multiple_of(2)
    }

    /// Mutates an input of the corpus, or while that is empty, one of `bases`.
    pub fn mutate(&self, spec: &ToolSpec, bases: &[Input], rng: &mut Rng) -> Input {
        let pool = if self.corpus.is_empty() { bases } else { &self.corpus };
        // The larger of two draws favours what was found last.
        let parent = &pool[rng.random_range(0..pool.len()).max(rng.random_range(0..pool.len()))];
        if rng.random_bool(PAYLOAD_CHANCE)
            && let Some(input) = with_random_payload(spec, parent, rng)
        {
            return input;
        }
        let words: Vec<String> = self.words.sample(rng, WORDS_AT_A_TIME).cloned().collect();
        let mutated = values::mutate(&spec.schema, &parent.call().arguments, rng, &words, &spec.hint());
        spec.changed(parent, mutated.unwrap_or_else(|| values::random(&spec.schema, rng, &spec.hint())))
    }

    /// Takes in a run that did something new.
    pub fn learn(&mut self, input: &Input, run: &Run) {
        self.mutations_since_new = 0;
        if input.probe.is_none() && self.corpus.len() < MAX_CORPUS && !is_bulky(input) {
            self.corpus.push(input.as_base());
            let room = MAX_WORDS.saturating_sub(self.words.len());
            self.words.extend(words_in(run.text()).take(room.min(WORDS_AT_A_TIME)));
        }
    }
}

pub(in crate::search) fn is_bulky(input: &Input) -> bool {
    input.call().arguments.to_string().len() > MAX_ARGUMENT_BYTES
}

fn with_random_payload(spec: &ToolSpec, parent: &Input, rng: &mut Rng) -> Option<Input> {
    let index = rng.random_range(0..spec.schema.arguments().len().max(1));
    let argument = spec.schema.arguments().get(index).filter(|argument| argument.takes_text)?;
    // The first is the plain marker.
    let generator = GENERATORS[1..].choose(rng).filter(|it| !it.family.swells)?;
    let own = argument.position.read(&parent.call().arguments);
    match own.or_else(|| spec.guesses.at(&argument.position).into_iter().next()) {
        Some(Value::String(benign)) if benign.len() < MAX_BENIGN_BYTES => {
            spec.probed(parent, &InjectionPoint::new(Channel::Argument(index), benign), generator, rng)
        }
        _ => None,
    }
}

fn words_in(text: &str) -> impl Iterator<Item = String> {
    let words = pattern!(r"\b[A-Za-z][\w-]+\w").find_iter(text).map(|word| word.as_str());
    words.filter(|word| word.len() < MAX_WORD_LENGTH && !word.contains(MARKER_PREFIX)).map(str::to_owned)
}
