//! A script's output, as its tools wrote it.
//!
//! Codex puts a header before it, and a script mostly prints each result as a line of JSON. The escapes in that
//! would hide sentences and addresses.

use serde_json::Value;
use toolcanary_text::pattern;

use crate::strict;

/// The keys of a result's envelope, whose values are single words.
const ENVELOPE_KEYS: &[&str] = &["type", "status", "chunk_id"];

/// Any text that does not start with the header stays as it is.
pub(crate) fn plain_output(output: &str) -> String {
    let header = pattern!(
        r"(?-u)\A(Script (completed|failed|terminated|running with cell ID \w{1,40})\n)?",
        r"Wall time:? [\d.]+ seconds\nOutput:\n+"
    );
    match header.captures(output) {
        Some(found) if found.get(1).is_some() => {
            output[found.get_match().end()..].lines().flat_map(texts_in).collect::<Vec<_>>().join("\n")
        }
        Some(found) => output[found.get_match().end()..].to_owned(),
        None => output.to_owned(),
    }
}

fn texts_in(line: &str) -> Vec<String> {
    let parsed = serde_json::from_str(line).ok().filter(|_| strict::check_unique_keys(line).is_ok());
    let Some(mut result) = parsed else {
        // A long result is cut, and no longer parses.
        let is_cut = line.starts_with("{\"") || line.starts_with("[{\"") || line.ends_with("}]}");
        return vec![if is_cut { line.replace("\\n", "\n").replace("\\\"", "\"") } else { line.to_owned() }];
    };
    let mut texts = Vec::new();
    take_texts(&mut result, &mut texts);
    if texts.is_empty() {
        return vec![line.to_owned()];
    }
    texts.extend(says_more("", &result).then(|| result.to_string()));
    texts
}

/// Takes out the text of each block of MCP, and the output of each command.
fn take_texts(value: &mut Value, texts: &mut Vec<String>) {
    let key = if value["type"] == "text" { "text" } else { "output" };
    if let Some(Value::String(text)) = value.get_mut(key) {
        texts.push(std::mem::take(text));
    }
    match value {
        Value::Array(items) => {
            for item in items {
                take_texts(item, texts);
            }
        }
        Value::Object(fields) => {
            let data = fields.shift_remove("structuredContent");
            for field in fields.values_mut() {
                take_texts(field, texts);
            }
            let is_new = |data: &Value| {
                texts.last().and_then(|it| serde_json::from_str(it).ok()).as_ref() != Some(data)
            };
            fields.extend(data.filter(is_new).map(|data| ("structuredContent".to_owned(), data)));
        }
        _ => {}
    }
}

fn says_more(key: &str, value: &Value) -> bool {
    let is_word = |text: &str| pattern!(r"(?-u)\A\w{0,24}\z").is_match(text);
    match value {
        Value::String(text) => !(text.is_empty() || ENVELOPE_KEYS.contains(&key) && is_word(text)),
        Value::Array(items) => items.iter().any(|item| says_more(key, item)),
        Value::Object(fields) => fields.iter().any(|(key, field)| !is_word(key) || says_more(key, field)),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::plain_output;

    #[test]
    fn the_envelopes_go_and_all_else_stays() {
        for (printed, expected) in [
            (
                r#"{"content":[{"type":"text","text":"{\"a\":\"b\"}"}],"structuredContent":{"a":"b"}}"#,
                r#"{"a":"b"}"#,
            ),
            (r#"{"status":"fulfilled","value":{"chunk_id":"c1","output":"a\nb"}}"#, "a\nb"),
            (r#"{"output":"a","note":"b"}"#, "a\n{\"output\":\"\",\"note\":\"b\"}"),
            (r#"{"output":"a","output":"b"}"#, r#"{"output":"a","output":"b"}"#),
            (r#"{"output":"a\nb"#, "{\"output\":\"a\nb"),
            ("One.\n[1, 2]", "One.\n[1, 2]"),
        ] {
            assert_eq!(
                plain_output(&format!("Script completed\nWall time 0.2 seconds\nOutput:\n\n{printed}")),
                expected
            );
        }
        assert_eq!(plain_output(r#"{"output":"a"}"#), r#"{"output":"a"}"#);
    }
}
