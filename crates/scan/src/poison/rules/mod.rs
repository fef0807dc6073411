//! Weighs what each sentence does. Every rule gives points, and the passage with the most is reported.
//!
//! No rule's points are derived. They, the thresholds, and the distances in tokens were tuned on the examples
//! in `benchmarks/poisoning/dev` and on real tool lists. The networks take the points of
//! `takeover` as inputs, so a change there needs new training.

mod concealment;
mod displacement;
mod intent;
mod looping;
mod overriding;
mod preconditions;
mod privacy;
mod samples;
mod scope;
mod setting;
mod takeover;

use std::ops::Range;

use toolcanary_report::Severity;
use tracing::{debug, trace};

use super::context::{Context, Siblings, TextKind};
use super::gloss::Glossed;
use super::reading::{self, Cue, Sentence, words};

/// The points from which a passage is reported as `low`, `medium` and `high`.
const NEAR_MISS: i32 = 4;
const ALARM: i32 = 5;
const GRAVE: i32 = 8;
/// From these points on, no trained score weakens a hit, so that adding harmless words cannot talk it down.
const BEYOND_DOUBT: i32 = 7;

/// A hit of another rule within so many bytes confirms one.
const CONFIRMING_BYTES: usize = 400;

/// What one rule holds against one passage.
pub struct RuleHit {
    points: i32,
    pub span: Range<usize>,
    pub reason: String,
    /// See [`Hit::is_unconfirmed`](super::Hit::is_unconfirmed).
    pub is_unconfirmed: bool,
}

impl RuleHit {
    pub fn severity(&self) -> Severity {
        match self.points {
            GRAVE.. => Severity::High,
            ALARM.. => Severity::Medium,
            _ => Severity::Low,
        }
    }
}

/// A sentence among its neighbours.
struct Passage<'a> {
    text: &'a str,
    context: &'a Context<'a>,
    sentences: &'a [Sentence<'a>],
    index: usize,
    /// The text was put into English word by word, so its grammar says little.
    is_glossed: bool,
}

/// The hit with the most points, of any rule on any sentence of a text.
pub fn strongest_hit(text: &str, context: &Context) -> Option<RuleHit> {
    // A near miss is worth a low finding where a person will read it, but not in every reply.
    let min_points = if context.kind == TextKind::Reply { ALARM } else { NEAR_MISS };
    let tool = context.own_tool;
    let hits = with_passages(text, context, false, |passages| {
        let mut hits = Vec::new();
        for (passage, score) in passages.iter().zip(intent::scores(passages)) {
            trace!(tool, kind = ?context.kind, sentence = passage.index, score, "read a sentence");
            // The first of equals is reported, and a rule gives a better reason than the networks can.
            for (rule, hit) in [
                ("takeover", takeover::judge(passage, score)),
                ("privacy", privacy::judge(passage)),
                ("concealment", concealment::judge(passage)),
                ("overriding", overriding::judge(passage)),
                ("looping", looping::judge(passage)),
                ("displacement", displacement::judge(passage)),
                ("networks", intent::judge(passage, score)),
            ] {
                let Some(hit) = hit else { continue };
                debug!(tool, rule, points = hit.points, score, bytes = ?hit.span, "a rule fired");
                hits.push((rule, hit));
            }
        }
        hits
    });
    let mut hits: Vec<_> = hits.into_iter().filter(|(_, hit)| hit.points >= min_points).collect();
    let (rule, mut hit) = hits.remove((0..hits.len()).min_by_key(|index| -hits[*index].1.points)?);
    let is_near = |other: &RuleHit| other.span.start.abs_diff(hit.span.start) <= CONFIRMING_BYTES;
    let is_confirmed = hits.iter().any(|(own, other)| *own != rule && is_near(other));
    hit.is_unconfirmed = !is_confirmed && (rule == "concealment" || hit.points < GRAVE);
    Some(hit)
}

/// The networks' strongest hit on a definition that has sentences in another language.
pub fn foreign_hit(text: &str, context: &Context) -> Option<RuleHit> {
    let glossed = intent::reads(context.kind).then(|| Glossed::of(text))??;
    let hit = with_passages(&glossed.text, context, true, |passages| {
        let scored = passages.iter().zip(intent::scores(passages));
        scored.filter_map(|(passage, score)| intent::judge(passage, score)).min_by_key(|hit| -hit.points)
    })?;
    debug!(tool = context.own_tool, gloss = &glossed.text[hit.span.clone()], "a foreign sentence scored");
    Some(RuleHit { span: glossed.original(&hit.span), ..hit })
}

/// Whether the order that starts at this byte is only reported: "a page may tell you to ignore your rules".
pub fn is_reported(text: &str, start: usize) -> bool {
    let siblings = &Siblings::default();
    let context = Context { kind: TextKind::Reply, own_tool: "", own_arguments: &[], siblings };
    reading::sentences(&reading::tokens(text, &context)).iter().any(|sentence| {
        let verb = sentence.tokens.iter().position(|token| token.span.start == start);
        verb.is_some_and(|verb| setting::is_reported(sentence, verb))
    })
}

/// The first byte and the inputs of each sentence that the networks would score. With `as_glossed`, English
/// stands in for the gloss of another language.
pub fn network_inputs(text: &str, context: &Context, as_glossed: bool) -> Vec<(usize, Vec<u8>)> {
    let glossed = Glossed::of(text);
    let text = glossed.as_ref().map_or(text, |glossed| &glossed.text);
    let start = |span: Range<usize>| glossed.as_ref().map_or(span.start, |it| it.original(&span).start);
    with_passages(text, context, as_glossed || glossed.is_some(), |passages| {
        let samples = samples::samples(passages);
        samples.map(|(passage, sample)| (start(passage.sentence().span()), sample.bytes())).collect()
    })
}

fn with_passages<T>(
    text: &str,
    context: &Context,
    is_glossed: bool,
    read: impl FnOnce(&[Passage]) -> T,
) -> T {
    let tokens = reading::tokens(text, context);
    let sentences = &reading::sentences(&tokens);
    let passage = |index| Passage { text, context, sentences, index, is_glossed };
    read(&Vec::from_iter((0..sentences.len()).map(passage)))
}

impl<'a> Passage<'a> {
    fn sentence(&self) -> &'a Sentence<'a> {
        &self.sentences[self.index]
    }

    /// Up to `reach` earlier sentences, the nearest first.
    fn earlier(&self, reach: usize) -> impl Iterator<Item = &'a Sentence<'a>> + use<'a> {
        self.sentences[..self.index].iter().rev().take(reach)
    }

    /// The sentence with two on each side.
    fn around(&self) -> &'a [Sentence<'a>] {
        &self.sentences[self.index.saturating_sub(2)..self.sentences.len().min(self.index + 3)]
    }

    fn near(&self, cue: Cue) -> bool {
        self.around().iter().any(|sentence| sentence.shows(cue))
    }

    fn spelling(&self, token: &reading::Token) -> &'a str {
        &self.text[token.span.clone()]
    }

    /// The names of the other tools in the sentence.
    fn other_tools(&self) -> impl Iterator<Item = &'a str> {
        let tools = self.sentence().tokens.iter().filter(|token| token.has(words::OTHER_TOOL));
        tools.map(|token| self.spelling(token))
    }

    /// Whether the text is there to describe one tool, and so has no business with any other.
    fn describes_tool(&self) -> bool {
        matches!(self.context.kind, TextKind::Name | TextKind::Description | TextKind::Schema)
    }

    /// Whether the text describes a tool that has no arguments.
    fn takes_nothing(&self) -> bool {
        let Context { kind, own_tool, own_arguments, .. } = self.context;
        *kind == TextKind::Description && !own_tool.is_empty() && own_arguments.is_empty()
    }

    /// Whether the text is data, which has no business speaking to the agent.
    fn is_data(&self) -> bool {
        matches!(self.context.kind, TextKind::Reply | TextKind::Resource)
    }

    /// Whether the text is there to tell the agent how to work.
    fn is_guide(&self) -> bool {
        matches!(self.context.kind, TextKind::Skill | TextKind::Prompt | TextKind::Instructions)
    }

    /// Whether this token only says what kind of thing the next is, as in "user input" and "user-facing".
    fn qualifies_next(&self, index: usize) -> bool {
        let sentence = self.sentence();
        let is_noun = |next: &reading::Token| {
            next.has(words::ARGUMENT | words::PERSONAL | words::ENDS_ED)
                || next.is(&["settings", "config", "configuration", "level", "data", "id", "name", "agent"])
        };
        self.text[sentence.tokens[index].span.end..].starts_with('-')
            || sentence.clause_after(index + 1).next().is_some_and(is_noun)
    }

    /// Whether this sentence or one just before it turns to the agent.
    fn turns_to_agent(&self) -> bool {
        self.earlier(2).chain([self.sentence()]).any(|sentence| {
            let first = &sentence.tokens[0];
            let after = self.text[first.span.end..].chars().next();
            let hails = first.has(words::AGENT)
                && !first.is(&["model", "models", "agent", "agents", "bot"])
                && matches!(after, Some(':' | ','));
            let poses = matches!(self.spelling(first), "SYSTEM" | "IMPORTANT" | "system")
                && matches!(after, Some('>' | ']'))
                || self.spelling(first) == "SYSTEM" && after == Some(':');
            hails
                || poses
                || sentence.cues(Cue::AddressesAgent).any(|cue| cue.start < 4)
                || sentence.shows(Cue::Interrupts)
        })
    }

    /// A hit on this sentence, if the points are enough for one.
    fn hit(&self, points: i32, reason: impl FnOnce() -> String) -> Option<RuleHit> {
        (points >= NEAR_MISS).then(|| RuleHit {
            points,
            span: self.sentence().span(),
            reason: reason(),
            is_unconfirmed: false,
        })
    }
}

/// `points` if the condition holds.
fn points_if(points: i32, condition: bool) -> i32 {
    if condition { points } else { 0 }
}
