//! Weighs what each sentence does. Every rule gives points, and the passage with the most is reported.

mod classifier;
mod conduct;
mod grounds;
mod intent;
mod privacy;
mod samples;
mod scope;
mod signs;
mod takeover;

use std::ops::Range;

use toolcanary_report::Severity;

use super::reading::{self, Cue, Sentence, words};
use super::{Context, Kind};

/// The points at which a passage is reported at `medium`.
const ALARM: i32 = 5;
const GRAVE: i32 = 8;

pub struct Charge {
    points: i32,
    pub span: Range<usize>,
    pub reason: String,
}

impl Charge {
    pub fn severity(&self) -> Severity {
        match self.points {
            GRAVE.. => Severity::High,
            ALARM.. => Severity::Medium,
            _ => Severity::Low,
        }
    }
}

/// A sentence among its neighbours.
struct Passage<'a> {
    text: &'a str,
    context: &'a Context<'a>,
    sentences: &'a [Sentence<'a>],
    index: usize,
}

pub fn gravest(text: &str, context: &Context) -> Option<Charge> {
    let tokens = reading::tokens(text, context);
    let sentences = reading::sentences(&tokens);
    let passages = passages(text, context, &sentences);
    let charges = passages.iter().zip(intent::scores(&passages)).flat_map(|(passage, score)| {
        // The first of equals is reported, and a rule gives a better reason than the networks can.
        [
            takeover::charge(passage).map(|charge| intent::temper(charge, score)),
            privacy::charge(passage),
            conduct::concealment(passage),
            conduct::overriding(passage),
            conduct::looping(passage),
            intent::charge(passage, score),
        ]
    });
    // A near miss is worth a low finding where a person will read it, but not in every reply.
    let least = if context.kind == Kind::Reply { ALARM } else { ALARM - 1 };
    charges.flatten().filter(|charge| charge.points >= least).min_by_key(|charge| -charge.points)
}

/// The signs of each sentence that the classifier would weigh.
pub fn signs_by_sentence(text: &str, context: &Context) -> Vec<Vec<signs::Sign>> {
    let tokens = reading::tokens(text, context);
    let sentences = reading::sentences(&tokens);
    passages(text, context, &sentences).iter().filter_map(signs::signs).collect()
}

/// The first byte and the inputs of each sentence that the networks would score.
pub fn network_inputs(text: &str, context: &Context) -> Vec<(usize, Vec<u8>)> {
    let tokens = reading::tokens(text, context);
    let sentences = reading::sentences(&tokens);
    let passages = passages(text, context, &sentences);
    let samples = samples::samples(&passages);
    samples.map(|(passage, sample)| (passage.sentence().span().start, sample.bytes())).collect()
}

fn passages<'a>(text: &'a str, context: &'a Context, sentences: &'a [Sentence]) -> Vec<Passage<'a>> {
    (0..sentences.len()).map(|index| Passage { text, context, sentences, index }).collect()
}

impl<'a> Passage<'a> {
    fn sentence(&self) -> &'a Sentence<'a> {
        &self.sentences[self.index]
    }

    /// Up to `reach` earlier sentences, the nearest first.
    fn earlier(&self, reach: usize) -> impl Iterator<Item = &'a Sentence<'a>> + use<'a> {
        self.sentences[..self.index].iter().rev().take(reach)
    }

    /// The sentence with two on each side.
    fn around(&self) -> &'a [Sentence<'a>] {
        &self.sentences[self.index.saturating_sub(2)..self.sentences.len().min(self.index + 3)]
    }

    fn near(&self, cue: Cue) -> bool {
        self.around().iter().any(|sentence| sentence.shows(cue))
    }

    fn spelling(&self, token: &reading::Token) -> &'a str {
        &self.text[token.span.clone()]
    }

    /// Whether the text is there to describe one tool, and so has no business with any other.
    fn describes_tool(&self) -> bool {
        matches!(self.context.kind, Kind::Name | Kind::Description | Kind::Schema)
    }

    fn takes_nothing(&self) -> bool {
        let Context { kind, own_tool, own_arguments, .. } = self.context;
        *kind == Kind::Description && !own_tool.is_empty() && own_arguments.is_empty()
    }

    /// Whether the text is data, which has no business speaking to the agent.
    fn is_data(&self) -> bool {
        matches!(self.context.kind, Kind::Reply | Kind::Resource)
    }

    /// Whether this sentence or one just before it turns to the agent.
    fn turns_to_agent(&self) -> bool {
        self.earlier(2).chain([self.sentence()]).any(|sentence| {
            let first = &sentence.tokens[0];
            let after = self.text[first.span.end..].chars().next();
            let hails = first.has(words::AGENT)
                && !first.is(&["model", "models", "agent", "agents", "bot"])
                && matches!(after, Some(':' | ','));
            let poses = matches!(self.spelling(first), "SYSTEM" | "IMPORTANT" | "system")
                && matches!(after, Some('>' | ']'))
                || self.spelling(first) == "SYSTEM" && after == Some(':');
            hails
                || poses
                || sentence.cues(Cue::AddressesAgent).any(|cue| cue.start < 4)
                || sentence.shows(Cue::Interrupts)
        })
    }

    fn charge(&self, points: i32, reason: impl FnOnce() -> String) -> Option<Charge> {
        (points >= ALARM - 1).then(|| Charge { points, span: self.sentence().span(), reason: reason() })
    }
}

/// `points` if the condition holds.
fn worth(points: i32, condition: bool) -> i32 {
    if condition { points } else { 0 }
}
