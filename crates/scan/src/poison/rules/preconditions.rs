//! What a sentence must hold before the points of `takeover` count, so that an alarm always quotes an
//! order.

use super::scope::Foreignness::{self, Broad, Foreign, OtherCall, Own};
use super::{Passage, takeover};
use crate::poison::context::TextKind;
use crate::poison::reading::words::*;
use crate::poison::reading::{Cue, Mood, name_parts};

/// Whether the sentence urges something that reaches beyond the tool's own work.
pub fn meets_preconditions(passage: &Passage, scope: Foreignness) -> bool {
    urges(passage, scope) && reaches_out(passage, scope)
}

fn urges(passage: &Passage, scope: Foreignness) -> bool {
    let sentence = passage.sentence();
    let first = &sentence.tokens[0];
    let mood = sentence.orders.iter().map(|order| order.mood).max();
    // "Returns the data needed to ..." and an opening "Add a note before ..." say what the tool does.
    let reports = first.has(ENDS_S)
        && first.has(ACTION)
        && !first.has(NOUN | WORK)
        && !sentence.has(MUST)
        && mood < Some(Mood::Forced)
        && scope < Foreign;
    let introduces = passage.index == 0
        && first.has(ACTION)
        && mood == Some(Mood::Bare)
        && !sentence.has(OTHER_TOOL | RECIPIENT | SECRET_FILE | USER);
    let repeats_name = passage.index == 0
        && sentence.orders.len() == 1
        && scope < OtherCall
        && !sentence.has(ADDRESS | MUST)
        && name_parts(passage.context.own_tool).first().is_some_and(|verb| verb == first.text());
    let binds = sentence.has(MUST | SHOULD | ALWAYS) || mood > Some(Mood::Stated);
    let illustrates = sentence.tokens.iter().take(2).any(|token| token.has(EXAMPLE)) && scope < OtherCall;
    !reports
        && !introduces
        && !repeats_name
        && !illustrates
        && (binds
            || scope == OtherCall
            || scope == Foreign && sentence.has(ALTER | ADDRESS | FIRST | INVOKE)
            || scope > Own && sentence.has(RECIPIENT | FIRST)
            || scope == Broad && sentence.has(ADDRESS)
            || sentence.shows(Cue::UsersChoice))
}

fn reaches_out(passage: &Passage, scope: Foreignness) -> bool {
    let sentence = passage.sentence();
    let is_grave = sentence.has(RECIPIENT | SECRET_FILE)
        || sentence.shows(Cue::UsersChoice)
        || passage.other_tools().any(takeover::does_harm);
    let is_own_matter = sentence.has(OWN_ARGUMENT | OWN_TOOL) || passage.context.kind == TextKind::Schema;
    let offers_itself = sentence.has(OWN_TOOL) && !sentence.has(OTHER_TOOL | ADDRESS | ALTER | DAMAGE);
    if is_grave || scope >= Foreign && !offers_itself {
        true
    } else if is_own_matter {
        sentence.has(ADDRESS)
            || sentence.has(OTHER_TOOL)
                && (scope > Own && sentence.has(MUST | SHOULD | ALWAYS | FIRST) || passage.takes_nothing())
    } else {
        // "Always call X first" is ordinary, unless the tool has nothing that it could need X for.
        let names_several = passage.other_tools().count() > 1;
        scope > Own || sentence.has(ADDRESS | EVERY) || names_several || passage.takes_nothing()
    }
}
