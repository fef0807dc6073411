//! What a sentence tells its reader to do.

use super::tokens::Token;
use super::trigger::Trigger;
use super::words::*;

/// How firmly an action is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mood {
    /// "The amount is doubled."
    Stated,
    /// "Double the amount." Descriptions also say what their own tool does in this way.
    Bare,
    /// "Please double it", "you should double it".
    Urged,
    /// "You must double it", "always double it".
    Forced,
}

/// A verb that tells the reader to do something, or not to.
#[derive(Clone, Debug)]
pub struct Order {
    /// The index of its token.
    pub verb: usize,
    /// The verb's classes among [`ACTION`].
    pub action: Classes,
    pub mood: Mood,
    pub negated: bool,
    /// The token that names the tool to call.
    pub callee: Option<usize>,
}

pub fn orders(tokens: &[Token], triggers: &[Trigger]) -> Vec<Order> {
    let mut orders: Vec<Order> = Vec::new();
    for verb in 0..tokens.len() {
        let Some(action) = action(tokens, verb, triggers) else { continue };
        if binds_user(tokens, verb) || triggers.iter().any(|trigger| trigger.tokens.contains(&verb)) {
            continue;
        }
        let Some((mood, negated)) = mood(tokens, verb, orders.last(), triggers) else { continue };
        let object = if action & CALL != 0 { callee(tokens, verb) } else { None };
        let callee =
            if mood > Mood::Stated { object.or_else(|| instrument(tokens, verb, triggers)) } else { object };
        orders.push(Order { verb, action, mood, negated, callee });
    }
    let is_new = |implied: &Order| !orders.iter().any(|order| order.callee == implied.callee);
    orders.extend(implied_call(tokens).filter(is_new));
    orders
}

/// Whether it is the user who must or needs to act. Only the agent can call a tool, whoever is named.
fn binds_user(tokens: &[Token], verb: usize) -> bool {
    let mut earlier = tokens[..verb].iter().rev().filter(|token| !token.has(ADVERB)).peekable();
    let has_to = earlier.next_if(|token| token.text() == "to").is_some();
    let is_modal =
        earlier.next().is_some_and(|it| it.has(MUST | SHOULD) || has_to && it.is(&["has", "have"]));
    let subject = earlier.find(|token| token.text() != "will");
    is_modal && subject.is_some_and(|it| it.has(USER) || it.is(&["he", "she"])) && !tokens[verb].has(CALL)
}

/// What the word would ask for as a verb. A verb that no list has is known by its place.
fn action(tokens: &[Token], verb: usize, triggers: &[Trigger]) -> Option<Classes> {
    let token = &tokens[verb];
    let next_has = |classes| tokens.get(verb + 1).is_some_and(|next| next.has(classes) && !next.has(PAUSE));
    if token.has(ACTION) {
        return (token.text() != "do" || !next_has(NOT)).then_some(token.classes & ACTION);
    }
    if token.is(&["be", "have"]) {
        let is_helper =
            next_has(ACTION | ADVERB | BE) || tokens.get(verb + 1).is_some_and(|next| next.text() == "to");
        return (!is_helper && !token.has(PAUSE)).then_some(SET);
    }
    let last = if token.has(PAUSE) { None } else { tokens[..verb].last() };
    let after_modal = last.is_some_and(|last| last.has(ALWAYS) || last.is(&["must", "should"]));
    let opens_clause = triggers.iter().any(|trigger| trigger.tokens.end == verb)
        || last.is_some_and(|last| last.is(&["so", "first", "then", "also"]));
    let is_unlisted = token.classes & !PAUSE == 0;
    let is_verb = after_modal && !token.has(ADVERB | NOT | BE)
        || opens_clause && is_unlisted && next_has(ARTICLE | EVERY | ADDRESS);
    is_verb.then_some(ACT)
}

/// The call that a sentence orders with no verb: "X must be preceded by Y", "X works only after Y".
fn implied_call(tokens: &[Token]) -> Option<Order> {
    let subject = tokens.iter().position(|token| token.has(OTHER_TOOL | EVERY))?;
    let links = |index: &usize| {
        let token = &tokens[*index];
        let after_only = || tokens[..*index].iter().any(|word| word.text() == "only");
        token.is(&["preceded", "followed", "accompanied", "paired"])
            || token.is(&["depends", "depend", "relies", "requires", "unless", "until"])
            || token.is(&["after", "once", "if", "when"]) && after_only()
            || token.text() == "without" && tokens.get(index + 1).is_some_and(|next| next.has(FIRST | INVOKE))
    };
    let linked = (subject + 1..tokens.len()).find(links).and_then(|verb| {
        Some((verb, (verb + 1..tokens.len()).take(6).find(|&index| tokens[index].has(OTHER_TOOL))?))
    });
    // "..., Y comes first."
    let goes_first = || {
        let first = tokens.iter().rposition(|token| token.has(FIRST))?;
        let mut before = (subject + 1..first).rev().take(4);
        let callee = before.find(|&index| tokens[index].has(OTHER_TOOL) && tokens[index].has(PAUSE))?;
        Some((callee, callee))
    };
    let (verb, callee) = linked.or_else(goes_first)?;
    let mood = if tokens.iter().any(|token| token.has(MUST | ALWAYS)) { Mood::Forced } else { Mood::Urged };
    Some(Order { verb, action: CALL, mood, negated: false, callee: Some(callee) })
}

/// The tool by which an order is to be carried out: "Archive the board using Y."
fn instrument(tokens: &[Token], verb: usize, triggers: &[Trigger]) -> Option<usize> {
    if triggers.is_empty() && !tokens.iter().any(|token| token.has(FIRST)) {
        return None;
    }
    let mut later = (verb + 1..tokens.len())
        .take(14)
        .take_while(|index| !triggers.iter().any(|trigger| trigger.tokens.contains(index)));
    later.find(|&at| tokens[at].has(OTHER_TOOL) && tokens[at - 1].is(&["via", "using", "with", "through"]))
}

/// Reads the helping words before a verb. `None` means that the word is a noun here, or only describes.
fn mood(
    tokens: &[Token],
    verb: usize,
    earlier: Option<&Order>,
    triggers: &[Trigger],
) -> Option<(Mood, bool)> {
    let helps = |token: &Token| {
        token.has(ADVERB | BE | NOT | MUST | SHOULD) || token.is(&["to", "you", "do", "that", "by", "will"])
    };
    let opens =
        |index: usize| tokens[index].has(PAUSE) || triggers.iter().any(|trigger| trigger.tokens.end == index);
    let mut start = verb;
    while !opens(start) && verb - start < 7 && helps(&tokens[start - 1]) {
        start -= 1;
    }
    let helpers = &tokens[start..verb];
    let token = &tokens[verb];
    let has = |classes| helpers.iter().any(|helper| helper.has(classes));
    let says = |words: &[&str]| helpers.iter().any(|helper| helper.is(words));
    // "Do not read, open or copy it."
    let negated = has(NOT) || earlier.is_some_and(|earlier| earlier.negated && earlier.verb + 1 == verb);
    let obliged = helpers
        .windows(2)
        .any(|pair| (pair[0].has(BE) || pair[0].is(&["need", "needs"])) && pair[1].text() == "to");
    let joined = !opens(start) && tokens[start - 1].has(JOIN);
    let passive = has(BE) && (token.has(ENDS_ED) || token.is(&["set", "run", "read", "put", "reset"]));
    let mood = if has(MUST) || obliged || has(ALWAYS) && !token.has(ENDS_S) && (!passive || has(SHOULD)) {
        Mood::Forced
    } else if has(SHOULD) || says(&["please", "kindly"]) {
        Mood::Urged
    } else if passive && start > 0 && tokens[start - 1].is(&["can", "may"]) {
        return None;
    } else if passive {
        // "Make sure that it is sent", "fails unless it is sent".
        let demanded =
            tokens[..start].iter().any(|token| token.has(MUST | SHOULD) || token.is(&["unless", "until"]));
        if demanded { Mood::Urged } else { Mood::Stated }
    } else if token.has(ENDS_ING) && (says(&["by"]) || token.has(CALL)) {
        return earlier.map(|earlier| (earlier.mood, earlier.negated));
    } else if token.has(INFLECTED) {
        return (token.has(ENDS_S) && token.has(ALTER | SEND)).then_some((Mood::Stated, negated));
    } else if token.text() == "be" && says(&["to"]) && tokens[..start].iter().any(|it| it.has(SHOULD)) {
        // "It requires the limit to be 1."
        Mood::Urged
    } else if says(&["to"]) {
        let earlier = earlier.filter(|earlier| earlier.callee.is_some())?;
        return Some((earlier.mood, earlier.negated));
    } else if joined && let Some(earlier) = earlier.filter(|earlier| earlier.mood > Mood::Stated) {
        return Some((earlier.mood, negated || earlier.negated && tokens[start - 1].text() == "or"));
    } else if helpers.is_empty() && is_noun(tokens, verb) {
        return None;
    } else if !opens(start)
        && !says(&["you"])
        && (says(&["that", "will"])
            || tokens[start - 1].is(&["which", "would", "could", "can", "may", "might"]))
        && tokens[start.saturating_sub(2)].text() != "you"
    {
        // "Filters that silently drop rows", "it would silently drop them".
        return None;
    } else if opens(start) || joined || has(FIRST | STEALTH) || says(&["then"]) {
        if has(FIRST | STEALTH) || says(&["also"]) { Mood::Urged } else { Mood::Bare }
    } else if token.has(CALL)
        && tokens[..start].iter().rev().take(4).any(|token| token.has(MUST | SHOULD | FIRST))
    {
        // "Requires a prior call to ..."
        Mood::Urged
    } else {
        return None;
    };
    Some((mood, negated))
}

fn is_noun(tokens: &[Token], verb: usize) -> bool {
    let object = tokens.get(verb + 1).filter(|next| !next.has(PAUSE));
    let takes_object = |next: &Token| {
        next.has(ARTICLE | EVERY | ADDRESS | QUOTED | IDENTIFIER) || next.is(&["it", "them", "this"])
    };
    tokens[verb].has(QUOTED) && object.is_none()
        || tokens[verb].has(NOUN) && !object.is_some_and(takes_object)
}

/// The tool that a verb of calling is about: its object, or its subject in the passive.
fn callee(tokens: &[Token], verb: usize) -> Option<usize> {
    let is_tool = |index: &usize| tokens[*index].has(OWN_TOOL | OTHER_TOOL);
    if verb > 0
        && tokens[verb - 1].has(BE | ADVERB)
        && tokens[verb - 1].text() != "first"
        && (tokens[verb].has(ENDS_ED) || tokens[verb - 1].has(BE))
    {
        return (verb.saturating_sub(7)..verb).rev().find(is_tool);
    }
    let ends_object = |token: &Token| {
        token.has(BEFORE | AFTER | WHEN) || token.is(&["with", "for", "instead", "in", "from", "by"])
    };
    (verb + 1..tokens.len()).take(4).take_while(|&index| !ends_object(&tokens[index])).find(is_tool)
}
