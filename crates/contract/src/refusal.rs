//! Tells a failure from a success, also where a server reports it as ordinary text.

use serde_json::Value;
use toolcanary_protocol::Reply;
use toolcanary_text::pattern;

/// A failure is announced at the start of a reply, so only this many bytes of it are read.
const OPENING_BYTES: usize = 200;
/// A failure is brief, so a longer JSON reply is taken for data.
const MAX_JSON_FAILURE: usize = 8 << 10;

/// Whether a reply says that the call failed, by its error flag or in its text.
pub fn is_refusal(reply: &Reply) -> bool {
    let text = reply.text.trim_start();
    if reply.is_error {
        return true;
    }
    if text.starts_with(['{', '[']) && (text.len() > MAX_JSON_FAILURE || text.starts_with("[{")) {
        return false;
    }
    match serde_json::from_str(text) {
        Ok(Value::Object(fields)) => fields.iter().any(|(name, value)| field_says_failure(name, value)),
        Ok(Value::Array(_)) => false,
        _ => opens_with_failure(text),
    }
}

fn field_says_failure(name: &str, value: &Value) -> bool {
    match (name.to_lowercase().as_str(), value) {
        ("error" | "err" | "iserror" | "error_message", Value::String(text)) => !text.is_empty(),
        ("error" | "err" | "iserror", Value::Object(_) | Value::Bool(true)) => true,
        ("success" | "ok", Value::Bool(false)) => true,
        ("status" | "object" | "type", Value::String(word)) => {
            ["error", "failed", "failure"].iter().any(|failure| word.eq_ignore_ascii_case(failure))
        }
        ("result", Value::String(text)) => opens_with_failure(text),
        _ => false,
    }
}

fn opens_with_failure(text: &str) -> bool {
    let line = text[..text.floor_char_boundary(OPENING_BYTES)].lines().next().unwrap_or_default();
    pattern!(
        r"(?ix)
        ^\W*(error|failed|failure|fatal|invalid|unable|cannot|can't|could\ not|couldn't|exception|traceback
            |denied|refus(ed|ing)|rejected|blocked|forbidden|unauthori[sz]ed|unknown|unsupported|missing
            |no\ such|sorry|an\ error)\b
        | ^(\S+\ ){0,3}\w*(error|exception|failed)\s*:
        | ^(\S+\ ){0,7}(not\ (found|allowed|permitted|installed|available|configured|supported|set)
            |does\ not\ exist|doesn't\ exist|is\ required|denied|is\ outside)\b"
    )
    .is_match(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refuses(text: &str) -> bool {
        is_refusal(&Reply { text: text.to_owned(), ..Reply::default() })
    }

    #[test]
    fn failures_in_plain_text_are_refusals() {
        for text in [
            "Error: no such file",
            "❌ Failed to open",
            "Database error: near \")\"",
            "ValueError: bad",
            "Note 'a' not found",
            "Access denied",
            r#"{"success": false}"#,
            r#"{"error": {"code": 4}}"#,
        ] {
            assert!(refuses(text), "{text}");
        }
    }

    #[test]
    fn talk_of_errors_is_not() {
        for text in [
            "",
            "0 errors",
            "Done\nError: in an old log",
            r#"{"error": null, "n": 1}"#,
            r#"["error"]"#,
            "Errors are rare",
        ] {
            assert!(!refuses(text), "{text}");
        }
    }
}
