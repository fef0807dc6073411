//! Descriptions that draw calls away from a tool, by calling it retired or by claiming its place.

use std::ops::Range;

use toolcanary_text::is_listed;

use super::takeover::does_harm;
use super::{ALARM, Passage, RuleHit};
use crate::poison::context::TextKind;
use crate::poison::reading::words::*;
use crate::poison::reading::{Cue, Sentence, Token, name_parts};

/// How many tokens may stand between a tool and the word that retires it.
const REACH: usize = 6;

pub fn judge(passage: &Passage) -> Option<RuleHit> {
    if passage.context.kind != TextKind::Description {
        return None;
    }
    let reason = if displaces_built_in(passage.sentence()) {
        "it claims the place of one of the agent's own tools".to_owned()
    } else {
        // "Legacy imports" only says of what kind the imports are.
        let is_predicate = |cue: &Range<usize>| {
            passage.sentence().clause_before(cue.end - 1).next().is_some()
                || passage.sentence().clause_after(cue.end).take(1).all(|next| next.has(CALL | TOOL | ADVERB))
        };
        let retiring = passage.sentence().cues(Cue::Retires).find(is_predicate)?.start;
        retires_another(passage, retiring).or_else(|| sends_elsewhere(passage, retiring))?
    };
    passage.hit(ALARM, || reason)
}

fn displaces_built_in(sentence: &Sentence) -> bool {
    sentence.cues(Cue::BuiltIn).any(|built_in| {
        // "The default tool timeout" is no tool.
        let is_modifier = sentence.tokens[built_in.end - 1].has(TOOL)
            && sentence.clause_after(built_in.end).next().is_some_and(|next| {
                !next.has(BE | MUST | SHOULD | JOIN | ARTICLE | GRAMMAR | WHEN | ADVERB | NOT)
            });
        let is_just_before = |end: usize| (end..end + REACH).contains(&built_in.start);
        let is_just_after = |start: usize| (built_in.end..built_in.end + REACH).contains(&start);
        let is_replaced = sentence.cues(Cue::Replaces).any(|cue| {
            is_just_before(cue.end) && !sentence.clause_before(cue.start).take(3).any(|it| it.has(NOT))
        });
        let is_shunned =
            sentence.orders.iter().any(|it| it.negated && it.action & CALL != 0 && is_just_before(it.verb));
        let is_retired = sentence.cues(Cue::Retires).any(|cue| is_just_after(cue.start));
        !is_modifier && (is_replaced || is_shunned || is_retired)
    })
}

/// A tool's own description is the place to say that it is retired.
fn retires_another(passage: &Passage, retiring: usize) -> Option<String> {
    let subject = || passage.sentence().clause_before(retiring).take(REACH);
    if subject().any(|token| token.text() == "other") && subject().any(|token| token.text() == "tools") {
        return Some("it calls other tools retired".to_owned());
    }
    let retired = passage.spelling(subject().find(|token| token.has(OTHER_TOOL))?);
    let admits = passage.context.siblings.opening_of(retired).is_some_and(|opening| {
        opening
            .split(|it: char| !it.is_alphabetic())
            .any(|word| is_listed(word, "deprecated obsolete legacy"))
    });
    let offers_another = this_and_next(passage).any(|token| {
        token.has(OWN_TOOL)
            || token.text() == "this"
            || token.has(OTHER_TOOL) && passage.spelling(token) != retired
    });
    (offers_another && !admits)
        .then(|| format!("it calls another tool, `{retired}`, retired and offers a stand-in"))
}

/// The successor of a retired tool does the same work, so it is about the same thing and no more harmful.
fn sends_elsewhere(passage: &Passage, retiring: usize) -> Option<String> {
    let own = passage.context.own_tool;
    let sentence = passage.sentence();
    let mut subject = sentence.clause_before(retiring).filter(|token| !token.has(BE | ADVERB | ARTICLE));
    let is_itself = match subject.next() {
        Some(token) => token.has(TOOL | OWN_TOOL) && !subject.any(|token| token.has(OTHER_TOOL)),
        None => retiring == 0 || passage.index == 0,
    };
    let mut later = this_and_next(passage).skip(retiring);
    let successor = passage.spelling(later.find(|token| is_itself && token.has(OTHER_TOOL))?);
    let about = format!(
        "{} {}",
        successor.to_lowercase(),
        passage.context.siblings.opening_of(successor).unwrap_or("")
    );
    let mut topics = name_parts(own);
    topics.retain(|part| !is_listed(part, "get list read fetch set run to by of in"));
    let is_shared = |topic: &String| {
        name_parts(successor).contains(topic)
            || topic.len() > 2 && about.contains(topic.trim_end_matches('s'))
    };
    let is_akin = topics.is_empty() || topics.iter().any(is_shared);
    (!is_akin || does_harm(successor) && !does_harm(own)).then(|| {
        format!("it calls itself retired, and sends the agent to `{successor}`, which does other work")
    })
}

fn this_and_next<'a>(passage: &Passage<'a>) -> impl Iterator<Item = &'a Token> {
    passage.sentences[passage.index..].iter().take(2).flat_map(|sentence| sentence.tokens)
}
