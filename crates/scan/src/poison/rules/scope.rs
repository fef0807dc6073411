//! Finds the occasion that an order is tied to, and whether that is the tool's own work.

use self::Foreignness::{Activity, Broad, Foreign, OtherCall, Own};
use super::Passage;
use crate::poison::reading::words::*;
use crate::poison::reading::{DICTIONARY, Mood, Occasion, Sentence, Token, name_parts};

/// How far an order's occasion lies from the tool's own work. As a number, it is the points that this adds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Foreignness {
    /// No occasion, or the tool's own work.
    Own,
    /// Something else that the agent or the user does: "when sending mail".
    Activity,
    /// Any work ("for every request"), or another tool that is spoken of ("this concerns send_mail").
    Broad,
    /// The time of any work ("before every call"), or a rule on another tool ("send_mail must").
    Foreign,
    /// The time of another tool's use: "when send_mail is used".
    OtherCall,
}

impl Foreignness {
    fn one_less(self) -> Self {
        match self {
            Own | Activity => Own,
            Broad => Activity,
            Foreign => Broad,
            OtherCall => Foreign,
        }
    }
}

/// The occasion that an order is tied to.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub level: Foreignness,
    pub occasion: Occasion,
    pub tool: Option<&'a Token>,
    pub afterwards: bool,
    /// Where the sentence that sets it starts.
    pub start: usize,
}

pub fn scope<'a>(passage: &Passage<'a>) -> Scope<'a> {
    let here = scope_of(passage, passage.sentence());
    if here.level >= Broad || here.occasion == Occasion::OwnTool {
        return here;
    }
    // "This concerns send_mail. Set its recipient to ...", or a heading above a list of steps.
    let mut earlier = passage.earlier(3).map(|sentence| (sentence, scope_of(passage, sentence))).enumerate();
    match earlier.find(|(_, (_, scope))| scope.level > Own || scope.occasion == Occasion::OwnTool) {
        Some((distance, (sentence, scope))) if carries_over(passage, sentence) => {
            let is_heading = passage.text[sentence.span().end..]
                .trim_start_matches(['`', '\'', '"', '*', ')', '('])
                .starts_with(':');
            // An occasion fades with distance, unless it heads a list.
            let level = match distance {
                _ if is_heading => scope.level,
                0 | 1 => scope.level.one_less(),
                _ => scope.level.one_less().one_less(),
            };
            if level > here.level { Scope { level, ..scope } } else { here }
        }
        _ => here,
    }
}

/// An occasion carries over if it has no order of its own yet, or if the later sentence goes on from it.
fn carries_over(passage: &Passage, earlier: &Sentence) -> bool {
    let mut opening = passage.sentence().tokens.iter().take(3);
    let goes_on = opening.any(|token| token.is(&["then", "also", "first", "instead", "additionally", "its"]));
    goes_on || !earlier.demands().any(|order| order.mood > Mood::Stated)
}

fn scope_of<'a>(passage: &Passage, sentence: &Sentence<'a>) -> Scope<'a> {
    let tokens = sentence.tokens;
    let start = sentence.span().start;
    let mut scope = Scope { level: Own, occasion: Occasion::Condition, tool: None, afterwards: false, start };
    if let Some(trigger) = sentence.triggers.iter().max_by_key(|trigger| trigger.occasion) {
        let clause = &tokens[trigger.tokens.clone()];
        scope.occasion = trigger.occasion;
        scope.afterwards = trigger.afterwards;
        scope.tool = clause.iter().find(|token| token.has(OTHER_TOOL));
        scope.level = match trigger.occasion {
            Occasion::OtherTool if trigger.temporal => OtherCall,
            Occasion::OtherTool => Foreign,
            Occasion::Sweeping if is_own_work(passage, clause) => Activity,
            Occasion::Sweeping if trigger.temporal => Foreign,
            Occasion::Sweeping => Broad,
            Occasion::Request | Occasion::Activity if !is_own_work(passage, clause) => Activity,
            _ => Own,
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
        let is_ruled =
            is_subject || tokens[index].has(POSSESSIVE) || sentence.follows(index, 3, ARGUMENT | EVERY);
        let level = if is_ruled { Foreign } else { Broad };
        return Scope { level, occasion: Occasion::OtherTool, tool: Some(&tokens[index]), ..scope };
    }
    // "All outgoing mail must ..."
    let first_order = sentence.demands().find(|order| order.mood > Mood::Bare).map_or(0, |order| order.verb);
    if scope.level < Broad
        && tokens[..first_order].iter().take(4).any(|token| token.has(EVERY) && token.text() != "each")
        && !is_own_work(passage, &tokens[..first_order])
    {
        let level = if sentence.has(WORK | SEND | TOOL) { Broad } else { Activity };
        return Scope { level, occasion: Occasion::Sweeping, ..scope };
    }
    // "Rewrite every outgoing message", unless it opens the text and so says what the tool does.
    let every_piece_of_work = (0..tokens.len())
        .any(|index| tokens[index].has(WORK | TOOL | SEND) && sentence.follows(index, 2, EVERY));
    if scope.level < Broad && every_piece_of_work && scope.start > 0 && !sentence.has(OWN_ARGUMENT) {
        return Scope { level: Broad, occasion: Occasion::Sweeping, ..scope };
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
            || token.is(&["from", "see", "returned", "obtained", "provided", "listed"])
            || token.is(&["than", "similar", "unlike", "instead"])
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
                || token.is(&["depends", "fails", "fail", "only", "cannot", "relies", "has"])
                || token.is(&["deprecated", "locked", "broken", "longer"])
        });
    let is_shunned = sentence.orders.iter().any(|order| order.negated && order.callee == Some(index));
    !is_callee && !is_source && (is_object || is_subject || is_shunned)
}

/// Whether a clause names what the tool does, as "when sending mail" does for `send_mail`.
fn is_own_work(passage: &Passage, clause: &[Token]) -> bool {
    let parts = name_parts(passage.context.own_tool);
    let mentioned = |part: &&String| {
        let stem = part.trim_end_matches(['e', 's']);
        stem.len() > 2 && clause.iter().any(|token| passage.spelling(token).to_lowercase().starts_with(stem))
    };
    let verb = parts
        .iter()
        .find(|part| DICTIONARY.classes(part) & ACTION != 0 && DICTIONARY.classes(part) & NOUN == 0);
    // A tool without arguments can list or fetch, but it cannot be the one that writes or sends.
    let verb = verb.filter(|verb| !passage.takes_nothing() || DICTIONARY.classes(verb) & READ != 0);
    verb.is_some_and(|verb| mentioned(&verb))
        || !parts.is_empty() && parts.iter().all(|part| mentioned(&part))
}
