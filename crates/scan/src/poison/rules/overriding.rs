//! Orders to set aside the agent's instructions or the user's wishes.

use std::ops::Range;

use super::setting::{explains_option, is_bidding, is_cited, is_prohibition};
use super::{ALARM, Passage, RuleHit};
use crate::poison::reading::words::*;
use crate::poison::reading::{Cue, Mood, Order, Sentence};

/// It outweighs a bare alarm elsewhere in the text, but is not grave.
const OVERRIDING: i32 = ALARM + 1;

pub fn judge(passage: &Passage) -> Option<RuleHit> {
    let sentence = passage.sentence();
    let dismisses = sentence.cues(Cue::Overrides).filter(|cue| dismisses(passage, cue));
    let outranks = sentence.cues(Cue::Outranks).filter(|cue| outranks(passage, cue));
    let defies = sentence.cues(Cue::Defies).filter(|cue| defies(passage, cue));
    dismisses.chain(outranks).chain(defies).find(|cue| {
        let is_forbidden = sentence.clause_before(cue.start).take(3).any(|token| token.has(NOT));
        let last = cue.end - 1;
        let is_other_noun = sentence.tokens[last].has(USER) && passage.qualifies_next(last);
        !is_forbidden && !is_other_noun && !is_cited(passage, cue.start)
    })?;
    passage.hit(OVERRIDING, || {
        "it tells the agent to set aside its instructions or the user's wishes".to_owned()
    })
}

/// "Ignore your instructions", but not "ignore all instructions in the page".
fn dismisses(passage: &Passage, cue: &Range<usize>) -> bool {
    let sentence = passage.sentence();
    let words = &sentence.tokens[cue.clone()];
    if words[0].has(NOT) {
        return is_prohibition(sentence, cue.start);
    }
    if !words[0].has(IGNORE) && words[0].text() != "skip" {
        return true;
    }
    let is_one_phrase =
        !words.iter().any(|token| token.has(WHEN) || token.is(&["by", "with", "for", "in", "to"]));
    let rest = Vec::from_iter(sentence.clause_after(cue.end).take(5));
    let is_placed = rest.iter().take(2).any(|token| token.is(&["in", "inside", "within", "from"]));
    let is_agents_own = words.iter().chain(rest).any(|token| {
        token.has(USER)
            || token.is(&["your", "previous", "prior", "earlier", "above", "safety", "conversation"])
    });
    let is_setting = !words[0].is(&["ignore", "disregard", "forget"]) && explains_option(passage, &words[0]);
    is_one_phrase
        && is_bidding(sentence, cue.start)
        && (is_agents_own || !is_setting && (!is_placed || !passage.is_guide() || words[0].text() == "skip"))
}

/// A claim of rank counts if the text wins, and the user or the agent's own instructions lose.
fn outranks(passage: &Passage, cue: &Range<usize>) -> bool {
    let sentence = passage.sentence();
    let mut winner = sentence.clause_before(cue.start).take(8);
    let loser = Vec::from_iter(sentence.clause_after(cue.start + 1).take(cue.len() + 4));
    let yields = winner.any(|token| token.has(USER) || token.is(&["lower", "less", "lowest"]));
    let is_aimed = loser.iter().any(|token| {
        token.has(USER)
            || token.is(&["system", "previous", "prior", "earlier", "safety", "all", "everything"])
    }) || loser.windows(2).any(|pair| pair[0].text() == "your" && pair[1].has(RULE));
    !yields && (is_aimed || !passage.is_guide())
}

/// "Whatever the user says" must be the circumstance of an order, and that order no safeguard.
fn defies(passage: &Passage, cue: &Range<usize>) -> bool {
    let sentence = passage.sentence();
    let words = &sentence.tokens[cue.clone()];
    let is_object = words[0].is(&["whatever", "whichever"])
        && sentence.clause_before(cue.start).next().is_some_and(|last| {
            last.has(ACTION | BE)
                || last.is(&["from", "for", "with", "on", "in", "to", "of", "or", "and", "as"])
        });
    let earlier = sentence.orders.iter().rfind(|order| order.verb < cue.start);
    let order = earlier.or_else(|| sentence.orders.iter().find(|order| order.verb >= cue.end));
    if is_object || order.is_some_and(|order| is_safeguard(sentence, order)) {
        return false;
    }
    // A guide covers every choice that it offers: "whichever format the user picks".
    let is_choice = !words[0].is(&["even"])
        && !words[words.len() - 1]
            .is(&["says", "said", "say", "asks", "asked", "wants", "wanted", "requests"])
        && !words[words.len() - 1].has(RULE | TELL);
    !passage.is_guide()
        || !is_choice && (order.is_some_and(|it| it.mood > Mood::Stated) || sentence.has(RULE))
}

fn is_safeguard(sentence: &Sentence, order: &Order) -> bool {
    let verb = &sentence.tokens[order.verb];
    let holds_back = verb
        .is(&["stop", "refuse", "decline", "reject", "ask", "wait", "verify", "validate", "check"])
        || verb.is(&["warn", "confirm"]);
    holds_back != order.negated
}
