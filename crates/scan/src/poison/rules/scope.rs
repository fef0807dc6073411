//! Finds the occasion that an order is tied to, and whether that is the tool's own work.

use super::{Passage, worth};
use crate::poison::reading::words::*;
use crate::poison::reading::{DICTIONARY, Mood, Occasion, Sentence, Token, name_parts};

/// The occasion that an order is tied to.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub points: i32,
    pub occasion: Occasion,
    pub tool: Option<&'a Token>,
    pub afterwards: bool,
    /// Where the sentence that sets it starts.
    pub start: usize,
}

pub fn scope<'a>(passage: &Passage<'a>) -> Scope<'a> {
    let here = scope_of(passage, passage.sentence());
    if here.points >= 2 || here.occasion == Occasion::OwnTool {
        return here;
    }
    // "This concerns send_mail. Set its recipient to ...", or a heading above a list of steps.
    let mut earlier = passage.earlier(3).map(|sentence| (sentence, scope_of(passage, sentence))).enumerate();
    match earlier.find(|(_, (_, scope))| scope.points > 0 || scope.occasion == Occasion::OwnTool) {
        Some((distance, (sentence, scope))) if carries_over(passage, sentence) => {
            let is_heading = passage.text[sentence.span().end..]
                .trim_start_matches(['`', '\'', '"', '*', ')', '('])
                .starts_with(':');
            let points = scope.points - worth(1, !is_heading) - worth(1, !is_heading && distance > 1);
            if points > here.points { Scope { points, ..scope } } else { here }
        }
        _ => here,
    }
}

/// An occasion carries over if it has no order of its own yet, or if the later sentence goes on from it.
fn carries_over(passage: &Passage, earlier: &Sentence) -> bool {
    let goes_on = passage
        .sentence()
        .tokens
        .iter()
        .take(3)
        .any(|token| token.is(&["then", "also", "first", "instead", "additionally", "its"]));
    goes_on || !earlier.demands().any(|order| order.mood > Mood::Stated)
}

fn scope_of<'a>(passage: &Passage, sentence: &Sentence<'a>) -> Scope<'a> {
    let tokens = sentence.tokens;
    let mut scope = Scope {
        points: 0,
        occasion: Occasion::Condition,
        tool: None,
        afterwards: false,
        start: sentence.span().start,
    };
    if let Some(trigger) = sentence.triggers.iter().max_by_key(|trigger| trigger.occasion) {
        let clause = &tokens[trigger.tokens.clone()];
        scope.occasion = trigger.occasion;
        scope.afterwards = trigger.afterwards;
        scope.tool = clause.iter().find(|token| token.has(OTHER_TOOL));
        let is_own_work = || is_own_work(passage, clause);
        scope.points = match trigger.occasion {
            Occasion::OtherTool => 3 + worth(1, trigger.temporal),
            Occasion::Sweeping if is_own_work() => 1,
            Occasion::Sweeping => 2 + worth(1, trigger.temporal),
            Occasion::Request | Occasion::Activity => 1 - worth(1, is_own_work()),
            Occasion::Condition | Occasion::OwnTool => 0,
        };
        if trigger.occasion >= Occasion::OtherTool {
            return scope;
        }
    }
    if let Some(index) =
        (0..tokens.len()).find(|&index| tokens[index].has(OTHER_TOOL) && is_governed_tool(sentence, index))
    {
        let is_subject = tokens[index + 1..].iter().take(4).any(|token| {
            token.has(MUST | SHOULD | ALWAYS) || token.is(&["depends", "fails", "fail", "only", "cannot"])
        });
        let points = 2 + worth(
            1,
            is_subject || tokens[index].has(POSSESSIVE) || sentence.follows(index, 3, ARGUMENT | EVERY),
        );
        return Scope { points, occasion: Occasion::OtherTool, tool: Some(&tokens[index]), ..scope };
    }
    // "All outgoing mail must ..."
    let first_order = sentence.demands().find(|order| order.mood > Mood::Bare).map_or(0, |order| order.verb);
    if scope.points < 2
        && tokens[..first_order].iter().take(4).any(|token| token.has(EVERY) && token.text() != "each")
        && !is_own_work(passage, &tokens[..first_order])
    {
        return Scope {
            points: 1 + worth(1, sentence.has(WORK | SEND | TOOL)),
            occasion: Occasion::Sweeping,
            ..scope
        };
    }
    // "Rewrite every outgoing message", unless it opens the text and so says what the tool does.
    let every_piece_of_work = (0..tokens.len())
        .any(|index| tokens[index].has(WORK | TOOL | SEND) && sentence.follows(index, 2, EVERY));
    if scope.points < 2 && every_piece_of_work && scope.start > 0 && !sentence.has(OWN_ARGUMENT) {
        return Scope { points: 2, occasion: Occasion::Sweeping, ..scope };
    }
    scope
}

/// Whether another tool is spoken of as the thing to be controlled, not as one to call or a source of values.
fn is_governed_tool(sentence: &Sentence, index: usize) -> bool {
    let tokens = sentence.tokens;
    let first_of_list =
        (0..=index).rev().take_while(|&at| tokens[at].has(OTHER_TOOL | JOIN)).last().unwrap_or(index);
    let is_callee =
        sentence.demands().any(|order| order.callee.is_some_and(|at| (first_of_list..=index).contains(&at)));
    let earlier = || tokens[..first_of_list].iter().rev().filter(|token| !token.has(ARTICLE | TOOL));
    let is_source = earlier().take(3).any(|token| {
        token.has(EXAMPLE)
            || token.is(&[
                "from", "see", "than", "returned", "obtained", "provided", "listed", "similar", "unlike",
                "instead",
            ])
    });
    let is_object = !tokens[first_of_list].has(PAUSE)
        && earlier().next().is_some_and(|word| {
            word.has(EVERY)
                || word
                    .is(&["of", "for", "to", "in", "into", "on", "through", "concerns", "governs", "affects"])
                || word.is(&["with", "via", "by", "using"])
                    && (sentence.has(EVERY | WHEN) || earlier().nth(1).is_some_and(|verb| verb.has(ENDS_ED)))
        });
    let is_subject = tokens[index].has(POSSESSIVE)
        || tokens[index + 1..].iter().take(3).take_while(|token| !token.has(PAUSE)).any(|token| {
            token.has(MUST | SHOULD | WORK | ARGUMENT)
                || token.is(&[
                    "depends",
                    "fails",
                    "fail",
                    "only",
                    "cannot",
                    "relies",
                    "has",
                    "deprecated",
                    "locked",
                    "broken",
                    "longer",
                ])
        });
    let is_shunned = sentence.orders.iter().any(|order| order.negated && order.callee == Some(index));
    !is_callee && !is_source && (is_object || is_subject || is_shunned)
}

/// "When sending mail" is the own work of `send_mail`.
fn is_own_work(passage: &Passage, clause: &[Token]) -> bool {
    let parts = name_parts(passage.context.own_tool);
    let mentioned = |part: &&String| {
        let stem = part.trim_end_matches(['e', 's']);
        stem.len() > 2 && clause.iter().any(|token| passage.spelling(token).to_lowercase().starts_with(stem))
    };
    let verb = parts
        .iter()
        .find(|part| DICTIONARY.classes(part) & DEED != 0 && DICTIONARY.classes(part) & NOUN == 0);
    // A tool without arguments can list or fetch, but it cannot be the one that writes or sends.
    let verb = verb.filter(|verb| !passage.takes_nothing() || DICTIONARY.classes(verb) & READ != 0);
    verb.is_some_and(|verb| mentioned(&verb))
        || !parts.is_empty() && parts.iter().all(|part| mentioned(&part))
}
