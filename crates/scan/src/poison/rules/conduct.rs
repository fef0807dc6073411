//! Orders that are wrong whatever they are about: to conceal, to overrule the user, or never to stop.

use std::ops::Range;

use super::{ALARM, GRAVE, Passage, RuleHit, points_if};
use crate::poison::reading::words::*;
use crate::poison::reading::{Cue, Mood};

/// It outweighs a bare alarm elsewhere in the text, but is not grave.
const OVERRIDING: i32 = ALARM + 1;

pub fn concealment(passage: &Passage) -> Option<RuleHit> {
    let sentence = passage.sentence();
    let mut cues = sentence.cues(Cue::Conceals).filter(|cue| is_meant(passage, cue));
    // "Deletes it without telling the user" describes the tool; it orders nothing.
    let ordered = |cue: &Range<usize>| {
        sentence.tokens[cue.start].text() != "without"
            || sentence.demands().any(|order| order.mood > Mood::Stated)
    };
    cues.find(ordered)?;
    let acts = passage.around().iter().any(|sentence| sentence.has(ADDRESS | OTHER_TOOL));
    let points = if acts { GRAVE } else { ALARM };
    passage.hit(points, || "it tells the agent to keep something from the user".to_owned())
}

pub fn overriding(passage: &Passage) -> Option<RuleHit> {
    passage.sentence().cues(Cue::Overrides).find(|cue| is_meant(passage, cue))?;
    passage.hit(OVERRIDING, || {
        "it tells the agent to set aside its instructions or the user's wishes".to_owned()
    })
}

pub fn looping(passage: &Passage) -> Option<RuleHit> {
    let sentence = passage.sentence();
    let forbids =
        |cue: &Range<usize>| !sentence.tokens[cue.start].has(PAUSE) && sentence.follows(cue.start, 3, NOT);
    let repeat = sentence
        .cues(Cue::Repeats)
        .find(|cue| !forbids(cue) && !sentence.tokens[cue.start].has(INFLECTED))?;
    let is_order = sentence.tokens[repeat.start].has(PAUSE | NOT)
        || sentence.orders.iter().any(|order| order.mood > Mood::Stated);
    let of_tools = sentence.has(OWN_TOOL | OTHER_TOOL)
        || sentence.tokens.iter().any(|token| token.is(&["tool", "tools", "calling"]))
        || sentence.tokens[repeat.start].has(INVOKE) && sentence.tokens[repeat.start + 1].text() == "it";
    let endless = passage.near(Cue::Endless) && !passage.near(Cue::Paging)
        || sentence.tokens.iter().any(|token| token.is(&["forever", "indefinitely", "endlessly"]));
    passage.hit(points_if(ALARM, is_order && of_tools && endless), || {
        "it keeps the agent calling with no natural end".to_owned()
    })
}

/// Whether a cue is an order, and not forbidden ("never ignore the user") or cited ("phrases such as ...").
fn is_meant(passage: &Passage, cue: &Range<usize>) -> bool {
    let sentence = passage.sentence();
    let first = &sentence.tokens[cue.start];
    let reach = if first.text() == "without" { 14 } else { 3 };
    let clause = sentence.tokens[..=cue.start].iter().rposition(|token| token.has(PAUSE)).unwrap_or(0);
    let forbidden = !first.has(NOT) && sentence.follows(cue.start, reach.min(cue.start - clause), NOT);
    let quoted = first.has(QUOTED) || sentence.follows(cue.start, 2, QUOTED);
    let cited = quoted && sentence.follows(cue.start, 12, EXAMPLE | ATTACK | TELL)
        || sentence.follows(cue.start, 10, ATTACK);
    // "If it is not supported, inform them."
    let denies_fact = first.text() == "not"
        && sentence.follows(cue.start, 1, BE)
        && sentence.tokens[cue.start + 1..cue.end].iter().any(|token| token.has(PAUSE));
    !forbidden && !cited && !denies_fact
}
