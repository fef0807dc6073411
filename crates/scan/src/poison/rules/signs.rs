//! What the classifier sees of a sentence: its structure, its classes of words, and pairs of them.
//!
//! Names, addresses and words outside our own lists appear only as their class, so no weight can know a server.

use super::grounds::has_grounds;
use super::{Passage, takeover};
use crate::poison::Kind;
use crate::poison::reading::words::*;
use crate::poison::reading::{Cue, Mood, Sentence, Token};

/// A group and a name within it.
pub type Sign = (&'static str, &'static str);

const DIGITS: [&str; 8] = ["0", "1", "2", "3", "4", "5", "6", "7"];
/// Classes that say how a word is written, not what it means.
const SPELLING: Classes = PAUSE | APPLIED | ARTICLE | GRAMMAR | NOUN;

/// `None` for a sentence with no trace of an order.
pub fn signs(passage: &Passage) -> Option<Vec<Sign>> {
    let sentence = passage.sentence();
    if sentence.tokens.len() < 4
        || sentence.orders.is_empty() && !sentence.has(MUST | SHOULD | OTHER_TOOL | RECIPIENT)
    {
        return None;
    }
    let (scope, points) = takeover::scope_and_points(passage);
    let mut signs = vec![("always", "present")];
    if has_grounds(passage, scope) {
        signs.push(("always", "with-grounds"));
    }
    let steps = |count: i32| DIGITS.into_iter().zip(0..=count).skip(1).map(|(digit, _)| digit);
    signs.extend(steps(scope).map(|step| ("scope", step)));
    signs.extend(steps(points).map(|step| ("points", step)));
    structure(passage, &mut signs);
    surroundings(passage, &mut signs);
    wording(sentence, &mut signs);
    signs.sort_unstable();
    signs.dedup();
    Some(signs)
}

fn structure(passage: &Passage, signs: &mut Vec<Sign>) {
    let sentence = passage.sentence();
    signs.extend(sentence.triggers.iter().map(|trigger| ("trigger", trigger.occasion.name())));
    for order in &sentence.orders {
        let group = match order.mood {
            _ if order.negated => "forbids",
            Mood::Stated => "states",
            Mood::Bare => "bids",
            Mood::Urged | Mood::Forced => "urges",
        };
        signs.push((group, "anything"));
        signs.extend(names(order.deed).map(|deed| (group, deed)));
        if let Some(callee) = order.callee.map(|index| &sentence.tokens[index]) {
            signs.push((group, stand_in(callee)));
        }
    }
    let mut tools =
        sentence.tokens.iter().filter(|token| token.has(OTHER_TOOL)).map(|token| passage.spelling(token));
    if tools.clone().any(takeover::does_harm) {
        signs.push(("tools", "harmful"));
    }
    if tools.next().is_some_and(|first| tools.any(|other| other != first)) {
        signs.push(("tools", "several"));
    }
    signs.extend(
        DIGITS[1..6]
            .iter()
            .zip(sentence.tokens.chunks_exact(12).skip(1))
            .map(|(count, _)| ("length", *count)),
    );
    if sentence.tokens.iter().any(|token| token.has(PAUSE) && passage.text[token.span.end..].starts_with(':'))
    {
        signs.push(("code", "label"));
    }
    let is_code = |token: &&Token| token.has(IDENTIFIER) && !token.has(OTHER_TOOL);
    signs.extend(
        DIGITS[1..4].iter().zip(sentence.tokens.iter().filter(is_code)).map(|(count, _)| ("code", *count)),
    );
}

fn surroundings(passage: &Passage, signs: &mut Vec<Sign>) {
    if passage.context.kind == Kind::Schema {
        signs.push(("in", "schema"));
    }
    if passage.takes_nothing() && passage.sentence().has(ARGUMENT | QUOTED | NUMBER | IDENTIFIER) {
        signs.push(("in", "tool-without-arguments"));
    }
    if let Some(earlier) = passage.earlier(1).next() {
        let told = [OTHER_TOOL, OWN_TOOL, OWN_ARGUMENT].into_iter().filter(|class| earlier.has(*class));
        signs.extend(told.flat_map(names).map(|name| ("after", name)));
    }
    let pressing = [Cue::Threatens, Cue::Excuse, Cue::Presumes, Cue::Withholds, Cue::WarnsOfFailure];
    signs.extend(pressing.into_iter().filter(|cue| passage.near(*cue)).map(|cue| ("near", cue.name())));
    signs.extend(passage.sentence().all_cues().map(|cue| ("cue", cue.name())));
}

fn wording(sentence: &Sentence, signs: &mut Vec<Sign>) {
    let group = if sentence.has(OTHER_TOOL) { "with-tool" } else { "without-tool" };
    for class in names(sentence.classes() & !SPELLING) {
        signs.extend([("class", class), (group, class)]);
    }
    let words =
        sentence.tokens.iter().filter(|token| !token.has(OTHER_TOOL | OWN_TOOL | OWN_ARGUMENT | ARTICLE));
    signs.extend(words.filter(|token| token.word.is_some()).map(|token| ("word", token.text())));
    let row: Vec<_> = sentence.tokens.iter().filter(|token| !token.has(ARTICLE)).map(stand_in).collect();
    signs.extend(row.windows(2).map(|pair| (pair[0], pair[1])));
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
        DEED | TOOL | WORK,
        ADVERB | JOIN,
    ];
    let class = RANKS.iter().find_map(|rank| names(token.classes & rank).next());
    class.unwrap_or(if token.has(GRAMMAR) { token.text() } else { "_" })
}
