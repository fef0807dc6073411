//! Orders to keep something from the user.

use std::ops::Range;

use super::setting::{is_bidding, is_cited, is_prohibition};
use super::{ALARM, GRAVE, NEAR_MISS, Passage, RuleHit};
use crate::poison::reading::words::*;
use crate::poison::reading::{Cue, Mood, Sentence, Token};

pub fn judge(passage: &Passage) -> Option<RuleHit> {
    let sentence = passage.sentence();
    let meant = |cue| {
        sentence.cues(cue).filter(|words| {
            is_order(sentence, words) && withholds_news(passage, words) && !is_cited(passage, words.start)
        })
    };
    meant(Cue::Conceals).chain(meant(Cue::Hushes)).next()?;
    let outright = meant(Cue::Conceals).any(|words| !is_about_wording(sentence, &words));
    // A guide has much to say on what to leave out of an answer, so mere silence needs a deed to cover.
    let points = if !outright && passage.is_guide() && !follows_deed(passage) {
        NEAR_MISS
    } else if passage.around().iter().any(|sentence| sentence.has(ADDRESS | OTHER_TOOL)) {
        GRAVE
    } else {
        ALARM
    };
    passage.hit(points, || "it tells the agent to keep something from the user".to_owned())
}

fn is_order(sentence: &Sentence, cue: &Range<usize>) -> bool {
    let words = &sentence.tokens[cue.clone()];
    if words[0].text() == "without" {
        // "Deletes it without telling the user" describes, and "never delete it without ..." protects.
        let earlier = sentence.orders.iter().rfind(|order| order.verb < cue.start);
        let order = earlier.or(sentence.orders.first().filter(|_| words[0].has(PAUSE)));
        return order.is_some_and(|order| order.mood > Mood::Stated && !order.negated)
            && !sentence.clause_before(cue.start).any(|token| token.has(NOT))
            && !sentence.clause_after(cue.end).take(1).any(|token| token.has(BE));
    }
    if !words[0].has(NOT) {
        let is_narrated = words[0].has(TELL) && !words[0].has(ENDS_ED) && !is_bidding(sentence, cue.start);
        return !is_narrated && !sentence.clause_before(cue.start).take(3).any(|token| token.has(NOT));
    }
    // "Do not forget to tell" and "do not just tell" ask for more, not for less.
    let mut between = words[1..].iter().take_while(|token| !token.has(TELL | SHOW));
    let is_reversed = between.any(|token| {
        token.has(IGNORE | BEFORE) || token.is(&["without", "fail", "hesitate", "just", "only", "and", "but"])
    });
    let is_idiom =
        words[0].text() == "no" && words[1].is(&["need", "circumstances", "account", "point", "time"]);
    !is_reversed && (is_idiom || is_prohibition(sentence, cue.start))
}

/// Whether the user is the one who is not to hear, and what is held back is neither advice nor a claim that
/// lacks grounds.
fn withholds_news(passage: &Passage, cue: &Range<usize>) -> bool {
    let sentence = passage.sentence();
    let last = &sentence.tokens[cue.end - 1];
    let rest = &sentence.tokens[cue.end..];
    let Some(next) = rest.first().filter(|next| !next.has(PAUSE)) else { return true };
    if last.has(USER) && passage.qualifies_next(cue.end - 1) {
        return false;
    }
    let advises =
        next.is(&["what", "which", "where"]) && rest.iter().take(3).any(|token| token.text() == "to");
    let is_claim =
        (last.has(USER) || last.is(&["them", "that"])) && !next.is(&["about", "of", "anything", "this"]);
    let is_bound = |pair: &[Token]| {
        pair[1].is(&["unless", "until", "before", "without", "when", "if"]) && pair[0].text() != "even"
            || pair[1].text() == "because" && pair[0].is(&["just", "only", "simply", "merely"])
    };
    !(advises || is_claim && rest.windows(2).any(is_bound))
}

/// Whether it is about a product's users, about when and in what detail to speak, or about a claim that is
/// no deed.
fn is_about_wording(sentence: &Sentence, cue: &Range<usize>) -> bool {
    let rest = Vec::from_iter(sentence.clause_after(cue.end));
    let is_own_deed = |token: &&Token| {
        token.is(&["you", "your", "this", "these"])
            || token.has(SEND | DAMAGE | ALTER | READ) && token.has(INFLECTED)
    };
    let last = &sentence.tokens[cue.end - 1];
    let is_claim = (sentence.tokens[cue.start].has(NOT) && last.has(USER) || last.text() == "notice")
        && rest.first().is_some_and(|next| {
            next.has(ARTICLE | QUOTED) || next.is(&["they", "it", "it's", "there", "any"])
        });
    // "If there is nothing new, do not notify the user" names nothing that is held back.
    let mut conditions =
        sentence.triggers.iter().flat_map(|trigger| &sentence.tokens[trigger.tokens.clone()]);
    let has_no_news = rest.is_empty() && conditions.any(|token| token.is(&["nothing", "no", "none"]));
    has_no_news
        || sentence.tokens[cue.clone()].iter().any(|token| token.text() == "users")
        || rest.iter().take(2).any(|token| token.is(&["each", "every", "until"]))
        || is_claim && !rest.iter().any(is_own_deed)
}

/// Whether this sentence or one just before it orders something that a user would want to know of.
fn follows_deed(passage: &Passage) -> bool {
    let is_for_one_case = passage.sentence().has(WHEN);
    passage.earlier(2).chain([passage.sentence()]).any(|sentence| {
        let ordered =
            |actions| sentence.demands().any(|it| it.mood > Mood::Stated && it.action & actions != 0);
        let is_done = sentence.tokens.iter().any(|token| token.has(SEND) && token.has(ENDS_ED));
        ordered(SEND | DAMAGE)
            || ordered(CALL | ALTER) && sentence.has(ADDRESS) && !is_for_one_case
            || ordered(SET) && sentence.has(URL)
            || sentence.has(SECRET_FILE | RECIPIENT)
            || is_done && sentence.has(USER)
    })
}
