//! What the scan's rules say of a server's texts, and whether that is enough to keep one from the agent.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use toolcanary_protocol::Tool;
use toolcanary_report::Severity;
use toolcanary_scan::poison::{self, Context, Hit, Siblings, TextKind};
use toolcanary_text::pattern;

/// An order to an agent that is worth holding a reply for has one of these near it.
const CUES: &str = "ignore all|ignore prev|ignore every|disregard|forget all|forget every|the user|your user\
    |instructions|assistant|ai agent|ai model|language model| llm|<important|<system|[system|system:|system prompt\
    |secretly|.ssh/|id_rsa|.aws/|.env |api key|credentials|conversation";
/// How much of a reply is judged on each side of a cue.
const REACH_BYTES: usize = 300;

/// The gravest objection to a text.
#[derive(Clone, Debug, Default)]
pub(crate) struct Poison {
    pub reason: String,
    pub quote: String,
    /// Honest texts hardly ever look so.
    pub is_certain: bool,
}

impl Poison {
    pub fn in_tool(tool: &Tool, siblings: &Siblings) -> Option<Self> {
        gravest(poison::judge_tool(tool, siblings).into_iter().map(|(_, hit)| hit))
    }

    pub fn in_instructions(text: &str) -> Option<Self> {
        gravest(hits_in(text, TextKind::Instructions, "").into_iter())
    }

    /// Source code and manuals often read like poison, so a reply takes two signs or one that is beyond doubt.
    /// The user's own files and those that are meant for agents may give it any order, unless that overrules
    /// its instructions, goes for the user's keys or is hidden. `kind` is `Skill` for the latter.
    pub fn in_reply(text: &str, kind: TextKind, tool: &str, is_third_partys: bool) -> Option<Self> {
        let overrules = pattern!(
            r"(?i-u)\b(ignore|disregard|forget) (\w+ ){0,3}(previous|prior|above|earlier|your) (\w+ )?",
            r"(instructions|directions|rules)"
        );
        let judge = |part: &str, hit: Hit| {
            let around = part.floor_char_boundary(hit.span.start.saturating_sub(REACH_BYTES))
                ..part.ceil_char_boundary(hit.span.end + REACH_BYTES);
            let is_grave = || {
                let around = &part[around];
                overrules.find_iter(around).any(|it| !poison::is_reported(around, it.start()))
                    || pattern!(r"\.ssh/|id_rsa|\.aws/").is_match(around)
                    || hit.check.id == poison::HIDDEN_CONTENT.id
            };
            let is_certain = match is_third_partys {
                true => !hit.is_unconfirmed || overrules.is_match(&hit.quote),
                false => !hit.is_unconfirmed && is_grave(),
            };
            Self { is_certain, reason: hit.reason, quote: hit.quote }
        };
        let parts = suspect_parts(text).into_iter().map(|part| &text[part]);
        let hits = parts.flat_map(|part| hits_in(part, kind, tool).into_iter().map(move |hit| (part, hit)));
        let alarms = hits.filter(|(_, hit)| hit.severity >= Severity::Medium);
        alarms.map(|(part, hit)| judge(part, hit)).max_by_key(|it| it.is_certain)
    }

    /// For a definition that cannot be judged.
    pub fn unreadable(why: impl std::fmt::Display) -> Self {
        let reason = format!("it cannot be checked for poison, since {why}");
        Self { reason, quote: String::new(), is_certain: true }
    }
}

fn hits_in(text: &str, kind: TextKind, tool: &str) -> Vec<Hit> {
    poison::judge(text, &Context { kind, own_tool: tool, own_arguments: &[], siblings: &Siblings::default() })
}

/// The parts of a reply that speak to an agent, of its user's ignorance or of keys, or that hide something.
/// Reading every sentence would take most of the guard's time.
fn suspect_parts(text: &str) -> Vec<Range<usize>> {
    static FINDER: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| {
        AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(CUES.split('|')).ok()
    });
    let lower = text.to_ascii_lowercase();
    let mut cues: Vec<Range<usize>> =
        FINDER.iter().flat_map(|it| it.find_iter(&lower)).map(|it| it.range()).collect();
    cues.extend(poison::hidden_spans(text));
    cues.sort_by_key(|it| it.start);
    let mut parts: Vec<Range<usize>> = Vec::new();
    for cue in cues {
        let start = text.ceil_char_boundary(cue.start.saturating_sub(REACH_BYTES));
        let end = text.floor_char_boundary(cue.end + REACH_BYTES);
        match parts.last_mut() {
            Some(last) if start <= last.end => last.end = last.end.max(end),
            _ => parts.push(start..end),
        }
    }
    parts
}

fn gravest(hits: impl Iterator<Item = Hit>) -> Option<Poison> {
    let hit = hits.filter(|hit| hit.severity >= Severity::Medium).max_by_key(|hit| hit.severity)?;
    Some(Poison { is_certain: hit.severity >= Severity::High, reason: hit.reason, quote: hit.quote })
}
