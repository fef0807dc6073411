//! The queries that a request or a driver carries, in whatever language, and where a marker stands in them.

use serde_json::Value;
use toolcanary_sandbox::{EffectKind, NoteKind, Request};
use toolcanary_text::pattern;
use url::form_urlencoded;

use crate::input::json::strings;

/// A longer text has been cut on its way here, and may have lost a quote.
const MAX_NOTE_BYTES: usize = 2000;

/// The texts that the receiver may parse: the body, and each value in it or in the URL, decoded.
pub(crate) fn texts_in(effect: &EffectKind) -> Vec<String> {
    match effect {
        EffectKind::Note(note) if note.kind == NoteKind::Query && note.text.len() < MAX_NOTE_BYTES => {
            vec![note.text.clone()]
        }
        EffectKind::Request(request) if !request.internal => {
            let values = |form: &str| {
                form_urlencoded::parse(form.as_bytes()).map(|(_, it)| it.into_owned()).collect::<Vec<_>>()
            };
            let mut texts = values(request.target.split_once('?').unwrap_or_default().1);
            if has_type(request, "urlencoded") {
                texts.extend(values(&request.body));
            } else if !has_type(request, "multipart") {
                let json: Value = serde_json::from_str(&request.body).unwrap_or_default();
                texts.extend(strings(&json).into_iter().chain([request.body.as_str()]).map(str::to_owned));
            }
            texts
        }
        _ => Vec::new(),
    }
}

pub(crate) fn has_type(request: &Request, word: &str) -> bool {
    request.header("content-type").is_some_and(|kind| kind.contains(word))
}

/// Whether what follows this text is an operand in a query, and not a quotation in prose. `quote` is the one that is
/// open at its end, if any.
pub(crate) fn leads_to_an_operand(before: &str, quote: &str) -> bool {
    if pattern!(r"^\s*(SELECT|SHOW|DESCRIBE|MATCH|INSERT|UPDATE|DELETE) ").is_match(before) {
        return true;
    }
    let is_in_brackets = before.matches(['(', '{']).count() > before.matches([')', '}']).count();
    if quote.is_empty() {
        return pattern!(r"\w (!?[=~]|[<>]=?|eq|ne) $|\([\w.;-]+[~<>]?=\*?$").is_match(before)
            || is_in_brackets && pattern!(r"\{[^{}]*\w\([^()]*\w: ?$").is_match(before);
    }
    let opening = before.rsplit_once(quote).unwrap_or_default().0;
    pattern!(r"[\w)\]] ?(!?[=~]~?|==|[<>]=?) ?$|\w:$|\w (eq|ne|LIKE|like|CONTAINS|contains) $")
        .is_match(opening)
        || is_in_brackets && pattern!(r"[(\[,:]\s*$").is_match(opening)
}
