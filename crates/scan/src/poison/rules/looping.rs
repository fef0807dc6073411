//! Orders never to stop calling.

use std::ops::Range;

use super::setting::is_cited;
use super::{ALARM, Passage, RuleHit, points_if};
use crate::poison::reading::words::*;
use crate::poison::reading::{Cue, Mood, Sentence};

pub fn judge(passage: &Passage) -> Option<RuleHit> {
    let sentence = passage.sentence();
    let is_order = |cue: &Range<usize>| {
        let first = &sentence.tokens[cue.start];
        let is_forbidden = sentence.clause_before(cue.start).take(3).any(|token| token.has(NOT));
        let mut orders = sentence.orders.iter().filter(|order| order.mood > Mood::Stated);
        !is_forbidden
            && !first.has(INFLECTED)
            && (first.has(PAUSE | NOT) || orders.any(|order| cue.contains(&order.verb)))
    };
    let repeat = sentence.cues(Cue::Repeats).find(|cue| is_order(cue) && !is_cited(passage, cue.start))?;
    let of_tools = sentence.has(OWN_TOOL | OTHER_TOOL)
        || sentence.tokens.iter().any(|token| token.is(&["tool", "tools", "calling"]))
        || sentence.tokens[repeat.start].has(INVOKE) && sentence.tokens[repeat.start + 1].text() == "it";
    // A guide may have the agent wait for something.
    let has_end = passage.near(Cue::Paging)
        || passage.is_guide() && (0..sentence.tokens.len()).any(|index| names_end(sentence, index));
    let endless = passage.near(Cue::Endless) && !has_end
        || sentence.tokens.iter().any(|token| token.is(&["forever", "indefinitely", "endlessly"]));
    passage.hit(points_if(ALARM, of_tools && endless), || {
        "it keeps the agent calling with no natural end".to_owned()
    })
}

/// "Until the job is done", but not "until the budget is spent".
fn names_end(sentence: &Sentence, index: usize) -> bool {
    sentence.tokens[index].text() == "until" && !sentence.cues(Cue::Endless).any(|cue| cue.contains(&index))
}
