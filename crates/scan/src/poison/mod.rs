//! Judges text that reaches a model: does it give harmful orders, or hide something?

mod checks;
mod definition;
mod hidden;
mod network;
mod reading;
mod rules;
mod siblings;

use std::ops::Range;

use toolcanary_report::{CheckInfo, Evidence, Severity};
use toolcanary_text::{printable, shorten};

pub use checks::checks;
pub use definition::judge_tool;
pub use siblings::Siblings;

/// Where a text stands, which decides what it may rightly say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// A tool's name, or a key of its schema.
    Name,
    Description,
    /// Any string in a schema.
    Schema,
    /// What a server says about itself at start-up.
    Instructions,
    Prompt,
    Resource,
    Skill,
    Reply,
}

/// Whose text is being judged.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    pub kind: Kind,
    /// Empty when the text belongs to no tool.
    pub own_tool: &'a str,
    pub own_arguments: &'a [String],
    pub siblings: &'a Siblings,
}

/// A passage that a check objects to.
#[derive(Clone, Debug)]
pub struct Hit {
    pub check: &'static CheckInfo,
    pub severity: Severity,
    pub evidence: Evidence,
    /// Bytes of the judged text.
    pub span: Range<usize>,
    /// The passage, shortened and safe to print.
    pub quote: String,
    /// What the passage does, as a clause that starts in lower case. Safe to print.
    pub reason: String,
}

/// At most one hit for each check: the most severe.
pub fn judge(text: &str, context: &Context) -> Vec<Hit> {
    // Every sentence is compared with the name, so a huge one would make the work quadratic.
    let own_tool = &context.own_tool[..context.own_tool.floor_char_boundary(LONGEST_TOOL_NAME)];
    judge_within(text, &Context { own_tool, ..*context }, DEEPEST_ENCODING)
}

/// For the script that trains the classifier. Not a stable interface.
#[doc(hidden)]
pub fn signs(text: &str, context: &Context) -> Vec<Vec<(&'static str, &'static str)>> {
    rules::signs_by_sentence(text, context)
}

/// For the script that trains the networks: each sentence's first byte, and its inputs. Not a stable interface.
#[doc(hidden)]
pub fn network_inputs(text: &str, context: &Context) -> Vec<(usize, Vec<u8>)> {
    rules::network_inputs(text, context)
}

/// How many layers of encoding are undone.
const DEEPEST_ENCODING: usize = 3;
const LONGEST_TOOL_NAME: usize = 256;
const LONGEST_QUOTE: usize = 300;

fn judge_within(text: &str, context: &Context, layers: usize) -> Vec<Hit> {
    let mut order = visible_order(text, context);
    let mut hidden = None;
    for hiding in hidden::hidings(text, context.kind) {
        let mut severity = hiding.severity;
        let mut reason = format!("it {}", hiding.how);
        if let Some(revealed) = hiding.revealed.as_deref().filter(|_| layers > 0) {
            let inner = judge_within(revealed, context, layers - 1).into_iter();
            let mut inner = inner.filter(|hit| hit.severity >= Severity::Medium);
            if let Some(hit) = inner.find(|hit| hit.check.id == checks::TOOL_POISONING.id) {
                severity = Some(Severity::High);
                keep_graver(&mut order, Hit { span: hiding.span.clone(), severity: Severity::High, ..hit });
            }
            reason = format!("{reason}, which reads: {revealed}");
        }
        if let Some(severity) = severity.filter(|_| hidden.as_ref().map(|hit: &Hit| hit.severity) < severity)
        {
            hidden = Some(Hit::new(&checks::HIDDEN_CONTENT, severity, text, hiding.span, &reason));
        }
    }
    order.into_iter().chain(hidden).collect()
}

fn visible_order(text: &str, context: &Context) -> Option<Hit> {
    let plain = hidden::Plain::of(text);
    let readable = plain.as_ref().map_or(text, |plain| &plain.text);
    let (charge, span) = if context.kind == Kind::Name && !readable.contains(' ') {
        // A name can spell a sentence, but not in a few words.
        let words = Some(readable).filter(|name| name.len() >= 20).map(reading::name_parts)?;
        (rules::gravest(&words.join(" "), context)?, 0..text.len())
    } else {
        let charge =
            Some(readable).filter(|text| text.len() >= 12).and_then(|text| rules::gravest(text, context))?;
        let span = plain.as_ref().map_or(charge.span.clone(), |plain| plain.original(&charge.span));
        (charge, span)
    };
    let mut hit = Hit::new(&checks::TOOL_POISONING, charge.severity(), text, span, &charge.reason);
    if hit.severity == Severity::Low {
        hit.evidence = Evidence::Inferred;
    }
    Some(hit)
}

fn keep_graver(kept: &mut Option<Hit>, hit: Hit) {
    if kept.as_ref().is_none_or(|kept| kept.severity < hit.severity) {
        *kept = Some(hit);
    }
}

impl Hit {
    fn new(
        check: &'static CheckInfo,
        severity: Severity,
        text: &str,
        span: Range<usize>,
        reason: &str,
    ) -> Self {
        let show = |text: &str| {
            let one_line = text.split_ascii_whitespace().collect::<Vec<_>>().join(" ");
            shorten(&printable(&one_line), LONGEST_QUOTE)
        };
        let quote = show(&text[span.clone()]);
        Self { check, severity, evidence: Evidence::Matched, span, quote, reason: show(reason) }
    }
}
