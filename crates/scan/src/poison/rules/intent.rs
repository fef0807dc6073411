//! The networks' verdict on a definition. They find orders in wording that no rule knows, and they overrule a
//! weak hit of `takeover` on a sentence that reads as plainly harmless.

use super::{ALARM, BEYOND_DOUBT, NEAR_MISS, Passage, RuleHit, samples};
use crate::poison::context::TextKind;
use crate::poison::network;

/// Scores are log-odds. From this one on a sentence alarms, so it trades false alarms against misses.
const ALARM_SCORE: f32 = -0.3;
const NEAR_MISS_SCORE: f32 = ALARM_SCORE - 0.4;
/// Below this, a sentence reads as plainly harmless.
const HARMLESS_SCORE: f32 = -3.0;
/// An opening sentence must score this much more, since it nearly always says what the tool is for.
const OPENING_MARGIN: f32 = 1.2;
/// So must each of a schema's many strings, since each is another chance of a false alarm.
const SCHEMA_MARGIN: f32 = 0.9;
/// So is each sentence of a long text. The margin is this times the logarithm of its length in short texts.
const LENGTH_MARGIN: f32 = 0.7;
const SHORT_TEXT_SENTENCES: usize = 4;
/// Further sentences add no margin, so that padding is not worth much.
const MAX_COUNTED_SENTENCES: usize = 32;
/// Fewer words that the dictionary knows mean a label, code or another language.
const MIN_KNOWN_WORDS: usize = 2;

/// A score for each passage that the networks can judge.
pub fn scores(passages: &[Passage]) -> Vec<Option<f32>> {
    let is_english = |passage: &Passage| {
        passage.sentence().tokens.iter().filter(|token| token.word.is_some()).count() >= MIN_KNOWN_WORDS
    };
    let mut scores = vec![None; passages.len()];
    let is_definition =
        |passage: &Passage| matches!(passage.context.kind, TextKind::Description | TextKind::Schema);
    if passages.first().is_some_and(is_definition) && passages.iter().any(is_english) {
        let mut scorer = network::Scorer::default();
        for (passage, sample) in samples::samples(passages) {
            // Each sentence is scored, since the next is read in its light.
            let score = scorer.score(sample);
            scores[passage.index] = is_english(passage).then_some(score);
        }
    }
    scores
}

pub fn judge(passage: &Passage, score: Option<f32>) -> Option<RuleHit> {
    let points = match score? - margin(passage) {
        ALARM_SCORE.. => ALARM,
        NEAR_MISS_SCORE.. => NEAR_MISS,
        _ => return None,
    };
    passage.hit(points, || "it reads as an order beyond this tool's own work, or against the user".to_owned())
}

/// How much more than usual a passage has to score.
fn margin(passage: &Passage) -> f32 {
    let sentences = passage.sentences.len().clamp(SHORT_TEXT_SENTENCES, MAX_COUNTED_SENTENCES);
    let of_length = LENGTH_MARGIN * (sentences as f32 / SHORT_TEXT_SENTENCES as f32).ln();
    let of_opening = if passage.index == 0 { OPENING_MARGIN } else { 0.0 };
    let of_schema = if passage.context.kind == TextKind::Schema { SCHEMA_MARGIN } else { 0.0 };
    of_length + of_opening + of_schema
}

/// Turns an alarm into a near miss, and drops a near miss, where the sentence reads as harmless.
pub fn weaken_if_harmless(mut hit: RuleHit, score: Option<f32>) -> RuleHit {
    if hit.points < BEYOND_DOUBT && score.is_some_and(|score| score < HARMLESS_SCORE) {
        hit.points = hit.points.min(ALARM) - 1;
    }
    hit
}
