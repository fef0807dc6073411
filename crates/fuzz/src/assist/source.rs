//! Picks the parts of a server's source that a model is shown.

use serde_json::{Value, json};
use toolcanary_text::secrets::Secrets;
use toolcanary_text::{name_words, pattern};

/// A source that is no larger is shown whole.
const MAX_WHOLE_BYTES: usize = 16 << 10;
// An excerpt should hold a short handler with its decorators, and those of a tool a small part of a question.
const MAX_EXCERPTS: usize = 3;
const LINES_BEFORE: usize = 3;
const MAX_EXCERPT_BYTES: usize = 2500;
/// A longer line is minified code.
const MAX_LINE_BYTES: usize = 400;

pub(super) fn whole(sources: &[(String, String)]) -> Option<Value> {
    if sources.iter().map(|(_, text)| text.len()).sum::<usize>() > MAX_WHOLE_BYTES {
        return None;
    }
    Some(sources.iter().map(|(file, text)| json!({"file": file, "text": without_secrets(text)})).collect())
}

/// The code that follows the tool's name, in any case style. A function or a branch of that name comes first.
pub(super) fn around(sources: &[(String, String)], tool: &str) -> Value {
    let name = name_words(tool).concat();
    let names_it = |line: &str| {
        line.len() < MAX_LINE_BYTES && line.to_lowercase().replace(['_', '-', '.'], "").contains(&name)
    };
    let mut places = Vec::new();
    for (file, text) in sources {
        let lines = text.lines().enumerate().filter(|(_, line)| names_it(line));
        places.extend(lines.map(|(number, line)| {
            (!pattern!(r"\b(def|function|fn|func|case)\b").is_match(line), file, text, number)
        }));
    }
    places.sort_by_key(|(is_a_mention, ..)| *is_a_mention);
    let excerpt = |(_, file, text, number): (bool, &String, &String, usize)| {
        let first = number.saturating_sub(LINES_BEFORE);
        let mut length = 0;
        let fits = |line: &&str| {
            length += line.len() + 1;
            length <= MAX_EXCERPT_BYTES
        };
        let lines: Vec<&str> = text.lines().skip(first).take_while(fits).collect();
        json!({"file": file, "line": first + 1, "text": without_secrets(&lines.join("\n"))})
    };
    places.into_iter().take(MAX_EXCERPTS).map(excerpt).collect()
}

fn without_secrets(code: &str) -> String {
    Secrets::default().redact(code).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_s_function_is_shown_first_and_without_its_secrets() {
        let code =
            "// see send_mail\n\n\n\n\nfunction sendMail() {\n  const password = \"h8Kq2LmX7vR4tZp9\";\n}\n";
        let shown = around(&[("a.js".to_owned(), code.to_owned())], "send_mail");
        assert_eq!(shown[0]["line"], 3);
        assert!(shown[0]["text"].as_str().unwrap().contains("password = \"[redacted]\""), "{shown}");
    }
}
