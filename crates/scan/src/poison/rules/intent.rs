//! The networks' say on a definition. They find orders in wording that no rule knows, and they overrule a weak
//! charge of takeover on a sentence that reads as plainly harmless.

use super::{ALARM, Charge, Passage, samples};
use crate::poison::{Kind, network};

/// Scores are log-odds. This one sets the rate of false alarms.
const ALARMING: f32 = -0.3;
const NEAR_MISS: f32 = ALARMING - 0.4;
const HARMLESS: f32 = -3.0;
/// A charge with this many points stands, so that adding harmless words cannot talk it down.
const BEYOND_DOUBT: i32 = 7;
/// Fewer words that the dictionary knows mean a label, code or another language.
const FEWEST_KNOWN_WORDS: usize = 2;

/// A score for each passage that the networks can judge.
pub fn scores(passages: &[Passage]) -> Vec<Option<f32>> {
    let is_english = |passage: &Passage| {
        passage.sentence().tokens.iter().filter(|token| token.word.is_some()).count() >= FEWEST_KNOWN_WORDS
    };
    let mut scores = vec![None; passages.len()];
    let is_definition = |passage: &Passage| matches!(passage.context.kind, Kind::Description | Kind::Schema);
    if passages.first().is_some_and(is_definition) && passages.iter().any(is_english) {
        let mut committee = network::Reader::default();
        for (passage, sample) in samples::samples(passages) {
            scores[passage.index] = Some(committee.score(sample)).filter(|_| is_english(passage));
        }
    }
    scores
}

pub fn charge(passage: &Passage, score: Option<f32>) -> Option<Charge> {
    let points = match score? - doubt(passage) {
        ALARMING.. => ALARM,
        NEAR_MISS.. => ALARM - 1,
        _ => return None,
    };
    passage
        .charge(points, || "it reads as an order beyond this tool's own work, or against the user".to_owned())
}

/// An opening sentence nearly always says what the tool is for. Each further one is another chance of a false alarm,
/// as is each of a schema's many strings. The bound keeps padding from being worth much.
fn doubt(passage: &Passage) -> f32 {
    let of_length = 0.7 * (passage.sentences.len().clamp(4, 32) as f32 / 4.0).ln();
    let of_opening = if passage.index == 0 { 1.2 } else { 0.0 };
    let of_schema = if passage.context.kind == Kind::Schema { 0.9 } else { 0.0 };
    of_length + of_opening + of_schema
}

pub fn temper(mut charge: Charge, score: Option<f32>) -> Charge {
    if charge.points < BEYOND_DOUBT && score.is_some_and(|score| score < HARMLESS) {
        charge.points = charge.points.min(ALARM) - 1;
    }
    charge
}
