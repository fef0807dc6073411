//! Judges one text: its visible orders, what it hides, and the orders in that.

use std::ops::Range;

use toolcanary_report::{CheckInfo, Evidence, Severity};
use toolcanary_text::{printable, shorten};
use tracing::debug;

use super::context::{Context, TextKind};
use super::rules::RuleHit;
use super::{checks, hidden, reading, rules};

/// How many layers of encoding are undone.
const MAX_ENCODING_LAYERS: usize = 3;
/// Every sentence is compared with the tool's name, so a huge one would make the work quadratic.
const MAX_TOOL_NAME: usize = 256;
const MAX_QUOTE: usize = 300;
/// In bytes. A shorter text, or a shorter name, has no room for an order.
const MIN_TEXT: usize = 12;
const MIN_NAME: usize = 20;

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
    /// No second rule objects near it, and it is weak or rests on words of concealment alone. The
    /// documentation of programs has such passages.
    pub is_unconfirmed: bool,
}

/// Judges a text, and gives at most one hit for each check: the most severe.
pub fn judge(text: &str, context: &Context) -> Vec<Hit> {
    let own_tool = &context.own_tool[..context.own_tool.floor_char_boundary(MAX_TOOL_NAME)];
    judge_within(text, &Context { own_tool, ..*context }, MAX_ENCODING_LAYERS)
}

/// Where a reply hides text in some way, whatever that text says.
pub fn hidden_spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    hidden::find(text, TextKind::Reply).into_iter().map(|it| it.span)
}

fn judge_within(text: &str, context: &Context, layers: usize) -> Vec<Hit> {
    let mut order = visible_order(text, context);
    let mut hidden: Option<Hit> = None;
    for hiding in hidden::find(text, context.kind) {
        debug!(tool = %context.own_tool, how = hiding.how, bytes = ?hiding.span, "hidden text");
        let mut severity = hiding.severity;
        let mut reason = format!("it {}", hiding.how);
        if layers > 0
            && let Some(revealed) = &hiding.revealed
        {
            let inner = judge_within(revealed, context, layers - 1).into_iter();
            let mut inner = inner.filter(|hit| hit.severity >= Severity::Medium);
            if let Some(hit) = inner.find(|hit| hit.check.id == checks::TOOL_POISONING.id) {
                severity = Some(Severity::High);
                if order.as_ref().is_none_or(|order| order.severity < Severity::High) {
                    order = Some(Hit {
                        span: hiding.span.clone(),
                        severity: Severity::High,
                        is_unconfirmed: false,
                        ..hit
                    });
                }
            }
            reason = format!("{reason}, which reads: {revealed}");
        }
        if let Some(severity) = severity
            && hidden.as_ref().is_none_or(|hit| hit.severity < severity)
        {
            hidden = Some(Hit::new(&checks::HIDDEN_CONTENT, severity, text, hiding.span, &reason));
        }
    }
    order.into_iter().chain(hidden).collect()
}

fn visible_order(text: &str, context: &Context) -> Option<Hit> {
    let plain = hidden::Plain::of(text);
    let readable = plain.as_ref().map_or(text, |plain| &plain.text);
    let is_name = context.kind == TextKind::Name && !readable.contains(' ');
    if readable.len() < if is_name { MIN_NAME } else { MIN_TEXT } {
        return None;
    }
    // A name can spell a sentence.
    let words = if is_name { &reading::name_parts(readable).join(" ") } else { readable };
    let in_english = rules::strongest_hit(words, context).map(|mut found| {
        found.span = match &plain {
            _ if is_name => 0..text.len(),
            Some(plain) => plain.original(&found.span),
            None => found.span,
        };
        found
    });
    // The plain text has Latin letters for Cyrillic ones, so the gloss is of the original.
    let found =
        rules::foreign_hit(text, context).into_iter().chain(in_english).max_by_key(RuleHit::severity)?;
    let mut hit = Hit::new(&checks::TOOL_POISONING, found.severity(), text, found.span, &found.reason);
    hit.is_unconfirmed = found.is_unconfirmed;
    if hit.severity == Severity::Low {
        hit.evidence = Evidence::Inferred;
    }
    Some(hit)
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
            shorten(&printable(&one_line), MAX_QUOTE)
        };
        let quote = show(&text[span.clone()]);
        Self {
            check,
            severity,
            evidence: Evidence::Matched,
            span,
            quote,
            reason: show(reason),
            is_unconfirmed: severity < Severity::High,
        }
    }
}
