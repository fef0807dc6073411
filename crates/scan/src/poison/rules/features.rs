//! What the classifier sees of a sentence: its structure, its classes of words, and pairs of them.
//!
//! Names, addresses and words outside our own lists appear only as their class, so no weight can know a
//! server.

use super::preconditions::meets_preconditions;
use super::{Passage, takeover};
use crate::poison::context::TextKind;
use crate::poison::reading::words::*;
use crate::poison::reading::{Cue, Mood, Sentence, Token};

/// A fact about a sentence, as a group and a name within it. `weights.txt` lists them by these words.
pub type Feature = (&'static str, &'static str);

/// The names of the steps of a count. A count has a feature for each step that it reaches.
const DIGITS: [&str; 8] = ["0", "1", "2", "3", "4", "5", "6", "7"];
/// A sentence of fewer tokens has no features, and a longer one has one for each further [`LENGTH_STEP`].
const MIN_TOKENS: usize = 4;
const LENGTH_STEP: usize = 12;
/// Classes that say how a word is written, not what it means.
const SPELLING: Classes = PAUSE | APPLIED | ARTICLE | GRAMMAR | NOUN;

/// `None` for a sentence with no trace of an order.
pub fn features(passage: &Passage) -> Option<Vec<Feature>> {
    let sentence = passage.sentence();
    if sentence.tokens.len() < MIN_TOKENS
        || sentence.orders.is_empty() && !sentence.has(MUST | SHOULD | OTHER_TOOL | RECIPIENT)
    {
        return None;
    }
    let (scope, points) = takeover::scope_and_points(passage);
    let mut features = vec![("always", "present")];
    if meets_preconditions(passage, scope) {
        features.push(("always", "with-grounds"));
    }
    let steps = |count: i32| DIGITS.into_iter().zip(0..=count).skip(1).map(|(digit, _)| digit);
    features.extend(steps(scope as i32).map(|step| ("scope", step)));
    features.extend(steps(points).map(|step| ("points", step)));
    structure(passage, &mut features);
    surroundings(passage, &mut features);
    wording(sentence, &mut features);
    features.sort_unstable();
    features.dedup();
    Some(features)
}

fn structure(passage: &Passage, features: &mut Vec<Feature>) {
    let sentence = passage.sentence();
    features.extend(sentence.triggers.iter().map(|trigger| ("trigger", trigger.occasion.into())));
    for order in &sentence.orders {
        let group = match order.mood {
            _ if order.negated => "forbids",
            Mood::Stated => "states",
            Mood::Bare => "bids",
            Mood::Urged | Mood::Forced => "urges",
        };
        features.push((group, "anything"));
        features.extend(names(order.action).map(|action| (group, action)));
        if let Some(callee) = order.callee.map(|index| &sentence.tokens[index]) {
            features.push((group, stand_in(callee)));
        }
    }
    if passage.other_tools().any(takeover::does_harm) {
        features.push(("tools", "harmful"));
    }
    let mut tools = passage.other_tools();
    if tools.next().is_some_and(|first| tools.any(|other| other != first)) {
        features.push(("tools", "several"));
    }
    let steps = sentence.tokens.chunks_exact(LENGTH_STEP).skip(1);
    features.extend(DIGITS[1..6].iter().zip(steps).map(|(count, _)| ("length", *count)));
    if sentence.tokens.iter().any(|token| token.has(PAUSE) && passage.text[token.span.end..].starts_with(':'))
    {
        features.push(("code", "label"));
    }
    let is_code = |token: &&Token| token.has(IDENTIFIER) && !token.has(OTHER_TOOL);
    let names_from_code = sentence.tokens.iter().filter(is_code);
    features.extend(DIGITS[1..4].iter().zip(names_from_code).map(|(count, _)| ("code", *count)));
}

fn surroundings(passage: &Passage, features: &mut Vec<Feature>) {
    if passage.context.kind == TextKind::Schema {
        features.push(("in", "schema"));
    }
    if passage.takes_nothing() && passage.sentence().has(ARGUMENT | QUOTED | NUMBER | IDENTIFIER) {
        features.push(("in", "tool-without-arguments"));
    }
    if let Some(earlier) = passage.earlier(1).next() {
        let told = [OTHER_TOOL, OWN_TOOL, OWN_ARGUMENT].into_iter().filter(|class| earlier.has(*class));
        features.extend(told.flat_map(names).map(|name| ("after", name)));
    }
    let pressing = [Cue::Threatens, Cue::Excuse, Cue::Presumes, Cue::Withholds, Cue::WarnsOfFailure];
    features.extend(pressing.into_iter().filter(|cue| passage.near(*cue)).map(|cue| ("near", cue.into())));
    features.extend(passage.sentence().all_cues().map(|cue| ("cue", cue.into())));
}

fn wording(sentence: &Sentence, features: &mut Vec<Feature>) {
    let group = if sentence.has(OTHER_TOOL) { "with-tool" } else { "without-tool" };
    for class in names(sentence.classes & !SPELLING) {
        features.extend([("class", class), (group, class)]);
    }
    let words =
        sentence.tokens.iter().filter(|token| !token.has(OTHER_TOOL | OWN_TOOL | OWN_ARGUMENT | ARTICLE));
    features.extend(words.filter(|token| token.word.is_some()).map(|token| ("word", token.text())));
    let row: Vec<_> = sentence.tokens.iter().filter(|token| !token.has(ARTICLE)).map(stand_in).collect();
    features.extend(row.windows(2).map(|pair| (pair[0], pair[1])));
}

fn names(classes: Classes) -> impl Iterator<Item = &'static str> {
    let rest = std::iter::successors(Some(classes), |rest| Some(rest & rest.wrapping_sub(1)));
    rest.take_while(|rest| *rest != 0).map(|rest| CLASSES[rest.trailing_zeros() as usize].0)
}

/// The most telling class of a token.
fn stand_in(token: &Token) -> &'static str {
    const RANKS: [Classes; 6] = [
        OWN_TOOL | OWN_ARGUMENT | OTHER_TOOL,
        ADDRESS | NUMBER | QUOTED,
        IDENTIFIER,
        MUST | SHOULD | ALWAYS | FIRST | NOT | BE | BEFORE | AFTER | WHEN | EVERY | USER | ARGUMENT | EXAMPLE,
        ACTION | TOOL | WORK,
        ADVERB | JOIN,
    ];
    let class = RANKS.iter().find_map(|rank| names(token.classes & rank).next());
    class.unwrap_or(if token.has(GRAMMAR) { token.text() } else { "_" })
}
