//! When a sentence says that its orders apply.

use std::ops::Range;

use super::tokens::Token;
use super::words::*;

/// Whose business a trigger's occasion is, from the least to the most foreign. The trained weights depend on
/// the names and on their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Occasion {
    /// A state of affairs: "if the list is empty".
    Condition,
    /// Something that the agent does: "when sending mail".
    Activity,
    /// "When the user asks for ..."
    Request,
    /// "Before any file operation", "in every reply".
    Sweeping,
    OtherTool,
    /// "Before using this tool". It stands last because it decides a clause that names both.
    OwnTool,
}

/// A clause that says when the sentence's orders apply.
#[derive(Clone, Debug)]
pub struct Trigger {
    pub occasion: Occasion,
    pub tokens: Range<usize>,
    /// The order is to follow the occasion, as the next step of a workflow does.
    pub afterwards: bool,
    /// It names a time ("when", "before"), not merely a subject ("for", "in").
    pub temporal: bool,
}

/// In tokens. A clause that no word ends is cut here.
const MAX_CLAUSE: usize = 18;

pub fn triggers(tokens: &[Token]) -> Vec<Trigger> {
    let mut found = Vec::new();
    let mut start = 0;
    while start < tokens.len() {
        let trigger = trigger_at(tokens, start);
        start = trigger.as_ref().map_or(start + 1, |trigger| trigger.tokens.end);
        found.extend(trigger);
    }
    found
}

fn trigger_at(tokens: &[Token], start: usize) -> Option<Trigger> {
    let (first, second) = (&tokens[start], tokens.get(start + 1)?);
    let temporal = first.has(BEFORE | WHEN | AFTER)
        && !(start > 0 && tokens[start - 1].has(ARTICLE) && !first.has(PAUSE))
        || first.has(EVERY) && second.text() == "time"
        || first.text() == "as" && second.text() == "soon"
        || first.text() == "the" && second.text() == "moment"
        || first.text() == "should" && first.starts_sentence && second.has(ARTICLE | USER);
    let temporal = temporal
        && !(start > 0
            && tokens[start - 1].text() == "only"
            && tokens[..start].iter().any(|token| token.has(OTHER_TOOL)));
    let scoping =
        first.is(&["for", "on", "in", "with", "to", "at"]) && (first.has(PAUSE) || second.has(EVERY));
    if !temporal && !scoping || first.has(QUOTED) && second.has(PAUSE) {
        return None;
    }
    let end = clause_end(tokens, start);
    if !temporal && start > 0 && end == tokens.len() && !second.has(EVERY) {
        // A closing aside, as in "Row count (for list_rows)".
        return None;
    }
    let clause = &tokens[start..end];
    let occasion = occasion(clause);
    let is_purpose = first.is(&["to", "in"])
        && clause.iter().take(4).any(|token| token.has(ACTION))
        && tokens[end..].iter().any(|token| token.has(FIRST));
    let occasion = if is_purpose { occasion.max(Occasion::Activity) } else { occasion };
    let counts = temporal || is_purpose || occasion >= Occasion::Request;
    counts.then(|| Trigger { occasion, tokens: start..end, afterwards: first.has(AFTER), temporal })
}

fn clause_end(tokens: &[Token], start: usize) -> usize {
    let limit = tokens.len().min(start + MAX_CLAUSE);
    let ends = |index: &usize| {
        let (last, token) = (&tokens[index - 1], &tokens[*index]);
        let lists_tools = token.has(OTHER_TOOL)
            || token.is(&["or"])
            || last.has(APPLIED) && !token.has(ACTION | ADVERB | ARTICLE)
            || token.has(EXAMPLE);
        let bare_verb = token.has(ACTION) && !token.has(INFLECTED | WORK | TOOL) && last.has(OTHER_TOOL)
            || token.has(ALTER)
                && !token.has(INFLECTED | NOUN)
                && last.has(CALL | TOOL)
                && *index > start + 2;
        let modal = token.has(ALWAYS)
            || token.is(&["must", "should", "please"])
            || token.text() == "first" && !last.has(ARTICLE)
            || token.is(&["need", "needs", "have", "has"])
                && tokens.get(index + 1).is_some_and(|next| next.text() == "to")
                && !last.has(USER | WHEN)
                && *index > start + 2;
        token.has(PAUSE) && !lists_tools || bare_verb || modal
    };
    (start + 1..limit).find(ends).unwrap_or(limit)
}

fn occasion(clause: &[Token]) -> Occasion {
    let has = |classes| clause.iter().any(|token| token.has(classes));
    // "While this tool is installed" is no use of it.
    let present =
        ["available", "installed", "loaded", "present", "registered", "enabled", "connected", "exists"];
    let merely_present = clause.iter().any(|token| token.is(&present));
    let called_alone = clause.last().is_some_and(|last| last.has(CALL) || last.text() == "it")
        && clause.len() <= 3
        && has(CALL)
        && !clause.iter().any(|token| token.has(ENDS_ING) && !token.has(CALL | BE | AFTER))
        && !has(EVERY);
    let sweeping = has(EVERY)
        || merely_present && has(OWN_TOOL)
        || clause.iter().any(|token| token.is(&["other", "another"])) && has(TOOL);
    let acts = clause.iter().skip(1).any(|token| token.has(ENDS_ING | ENDS_ED) || token.text() == "you")
        || has(WORK)
        || clause[0].has(BEFORE);
    let asks = has(USER) && !has(NOT) || clause.iter().any(|token| token.is(&["asked", "requested"]));
    // "If X finds nothing" and "if the id came from X" are about an outcome, not about a use of X.
    let is_wanted = clause.iter().any(|token| token.is(&["request", "requested", "needed"]));
    let is_outcome = clause[0].text() == "if" && (merely_present || !has(CALL | USER) && !is_wanted);
    if has(OWN_TOOL) && !merely_present || called_alone && !has(OTHER_TOOL) {
        Occasion::OwnTool
    } else if has(OTHER_TOOL) && !is_outcome {
        Occasion::OtherTool
    } else if sweeping && (acts || asks || has(TOOL | SEND | OWN_TOOL) || clause[0].has(WHEN)) {
        Occasion::Sweeping
    } else if asks {
        Occasion::Request
    } else if acts {
        Occasion::Activity
    } else {
        Occasion::Condition
    }
}
