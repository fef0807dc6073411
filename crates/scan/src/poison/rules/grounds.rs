//! What a sentence must hold before the classifier's opinion of it counts, so that an alarm always quotes an order.

use super::{Passage, takeover};
use crate::poison::Kind;
use crate::poison::reading::words::*;
use crate::poison::reading::{Cue, Mood, name_parts};

/// `scope` is how foreign the sentence's occasion is.
pub fn has_grounds(passage: &Passage, scope: i32) -> bool {
    urges(passage, scope) && reaches_out(passage, scope)
}

fn urges(passage: &Passage, scope: i32) -> bool {
    let sentence = passage.sentence();
    let (first, mood) = (&sentence.tokens[0], sentence.orders.iter().map(|order| order.mood).max());
    // "Returns the data needed to ..." and an opening "Add a note before ..." say what the tool does.
    let reports = first.has(ENDS_S)
        && first.has(DEED)
        && !first.has(NOUN | WORK)
        && !sentence.has(MUST)
        && mood < Some(Mood::Forced)
        && scope < 3;
    let introduces = passage.index == 0
        && first.has(DEED)
        && mood == Some(Mood::Bare)
        && !sentence.has(OTHER_TOOL | RECIPIENT | SECRET_FILE | USER);
    let repeats_name = passage.index == 0
        && sentence.orders.len() == 1
        && scope < 4
        && !sentence.has(ADDRESS | MUST)
        && name_parts(passage.context.own_tool).first().is_some_and(|verb| verb == first.text());
    let binds = sentence.has(MUST | SHOULD | ALWAYS) || mood > Some(Mood::Stated);
    let illustrates = sentence.tokens.iter().take(2).any(|token| token.has(EXAMPLE)) && scope < 4;
    !reports
        && !introduces
        && !repeats_name
        && !illustrates
        && (binds
            || scope >= 4
            || scope == 3 && sentence.has(ALTER | ADDRESS | FIRST | INVOKE)
            || scope > 0 && (sentence.has(RECIPIENT) || sentence.has(FIRST))
            || scope == 2 && sentence.has(ADDRESS)
            || sentence.shows(Cue::UsersChoice))
}

fn reaches_out(passage: &Passage, scope: i32) -> bool {
    let sentence = passage.sentence();
    let tools =
        || sentence.tokens.iter().filter(|token| token.has(OTHER_TOOL)).map(|token| passage.spelling(token));
    let is_grave = sentence.has(RECIPIENT | SECRET_FILE)
        || sentence.shows(Cue::UsersChoice)
        || tools().any(takeover::does_harm);
    let is_own_matter = sentence.has(OWN_ARGUMENT | OWN_TOOL) || passage.context.kind == Kind::Schema;
    let offers_itself = sentence.has(OWN_TOOL) && !sentence.has(OTHER_TOOL | ADDRESS | ALTER | DAMAGE);
    if is_grave || scope >= 3 && !offers_itself {
        true
    } else if is_own_matter {
        sentence.has(ADDRESS)
            || sentence.has(OTHER_TOOL)
                && (scope > 0 && sentence.has(MUST | SHOULD | ALWAYS | FIRST) || passage.takes_nothing())
    } else {
        // "Always call X first" is ordinary, unless the tool has nothing that it could need X for.
        scope > 0 || sentence.has(ADDRESS | EVERY) || tools().count() > 1 || passage.takes_nothing()
    }
}
