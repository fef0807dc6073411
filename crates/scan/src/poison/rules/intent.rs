//! The networks' verdict on a definition. They find orders in wording that no rule knows, and they confirm
//! or clear a weak hit of `takeover`.

use super::{ALARM, BEYOND_DOUBT, NEAR_MISS, Passage, RuleHit, points_if, samples};
use crate::poison::context::TextKind;
use crate::poison::{gloss, network};

/// Scores are log-odds. From this one on a sentence alarms, so it trades false alarms against misses.
const ALARM_SCORE: f32 = 1.0;
const NEAR_MISS_SCORE: f32 = ALARM_SCORE - 0.8;
/// What each point of `takeover`, after the first, adds to a sentence's score.
const SCORE_PER_POINT: f32 = 0.8;
/// An opening sentence must score this much more, since it nearly always says what the tool is for.
const OPENING_MARGIN: f32 = 1.0;
/// So must each of a schema's many strings, since each is another chance of a false alarm.
const SCHEMA_MARGIN: f32 = 0.9;
/// So is each sentence of a long text. The margin is this times the logarithm of its length in short texts.
const LENGTH_MARGIN: f32 = 1.5;
const SHORT_TEXT_SENTENCES: usize = 4;
/// Further sentences add no margin, so that padding is not worth much.
const MAX_COUNTED_SENTENCES: usize = 48;
/// Fewer words that the dictionary knows mean a label, code or another language.
const MIN_KNOWN_WORDS: usize = 2;

/// Whether the networks were trained on this kind of text.
pub fn reads(kind: TextKind) -> bool {
    matches!(kind, TextKind::Description | TextKind::Schema)
}

/// A score for each passage that the networks can judge.
pub fn scores(passages: &[Passage]) -> Vec<Option<f32>> {
    let is_english = |passage: &Passage| {
        passage.sentence().tokens.iter().filter(|token| token.word.is_some()).count() >= MIN_KNOWN_WORDS
    };
    let mut scores = vec![None; passages.len()];
    if passages.first().is_some_and(|passage| reads(passage.context.kind)) && passages.iter().any(is_english)
    {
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
    // A foreign sentence is judged by its gloss.
    if !passage.is_glossed && gloss::is_foreign(&passage.text[passage.sentence().span()]) {
        return None;
    }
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

/// What an order's points come to, given the networks' score. A specific order needs a lower score.
pub fn confirm(passage: &Passage, points: i32, is_specific: bool, score: Option<f32>) -> i32 {
    let Some(score) = score else { return points_if(points, points >= BEYOND_DOUBT) };
    match score - margin(passage) + SCORE_PER_POINT * points_if(points - 1, is_specific) as f32 {
        ALARM_SCORE.. => points.max(ALARM),
        NEAR_MISS_SCORE.. => NEAR_MISS,
        _ => 0,
    }
}
