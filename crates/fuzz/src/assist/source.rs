//! Picks the files of a server's source that a model is shown.

use std::collections::HashSet;
use std::path::Path;

use serde_json::{Value, json};
use toolcanary_text::secrets::Secrets;
use toolcanary_text::{name_words, pattern};

/// About 25,000 tokens.
const MAX_BYTES: usize = 96 << 10;
/// Of a file that does not fit, the lines around each mention of a tool are shown.
const LINES_BEFORE: usize = 3;
const LINES_AFTER: usize = 60;
/// A longer line is minified code.
const MAX_LINE_BYTES: usize = 400;

/// As many whole files as fit, each once: those that name one of the tools, those that they import, and then the
/// rest. Also returns the names of the files that are not shown whole.
pub(super) fn select<'s>(sources: &'s [(String, String)], tools: &[&str]) -> (Vec<Value>, Vec<&'s str>) {
    let names: Vec<String> = tools.iter().map(|tool| name_words(tool).concat()).collect();
    let names_a_tool = |code: &str| {
        let plain = code.to_lowercase().replace(['_', '-', '.'], "");
        names.iter().any(|name| plain.contains(name))
    };
    let (handlers, mut others): (Vec<_>, Vec<_>) = sources.iter().partition(|(_, code)| names_a_tool(code));
    let is_an_import =
        |line: &&str| pattern!(r"\b(import|from|require|use|using|mod|include)\b").is_match(line);
    let imports = handlers.iter().flat_map(|(_, code)| code.lines()).filter(is_an_import);
    let imported: HashSet<&str> =
        imports.flat_map(|line| pattern!(r"[\w-]+").find_iter(line)).map(|it| it.as_str()).collect();
    others.sort_by_key(|(file, _)| {
        !imported.contains(&*Path::new(file).file_stem().unwrap_or_default().to_string_lossy())
    });
    let (mut shown, mut left_out, mut room) = (Vec::new(), Vec::new(), MAX_BYTES);
    for (file, code) in handlers.into_iter().chain(others) {
        let text = if code.len() <= room {
            code.clone()
        } else {
            left_out.push(file.as_str());
            // The functions that the handlers call need room too.
            excerpts(code, names_a_tool, room / 2)
        };
        room -= text.len();
        if !text.is_empty() {
            shown.push(json!({"file": file, "text": Secrets::default().redact(&text)}));
        }
    }
    (shown, left_out)
}

/// No line is given twice.
fn excerpts(code: &str, is_wanted: impl Fn(&str) -> bool, max_bytes: usize) -> String {
    let lines: Vec<&str> = code.lines().filter(|line| line.len() < MAX_LINE_BYTES).collect();
    let (mut text, mut end) = (String::new(), 0);
    for number in (0..lines.len()).filter(|number| is_wanted(lines[*number])) {
        let start = number.saturating_sub(LINES_BEFORE).max(end);
        let gap = if start > end { "[…]\n" } else { "" };
        end = lines.len().min(number + LINES_AFTER);
        let part: String = lines[start..end].iter().map(|line| format!("{line}\n")).collect();
        if text.len() + gap.len() + part.len() > max_bytes {
            break;
        }
        text.extend([gap, &part]);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_source_keeps_the_handlers_and_what_they_import() {
        let filler = "let a = 1;\n".repeat(6000);
        let handler = "import './db.js';\nfunction sendMail() { const password = \"h8Kq2LmX7vR4tZp9\"; }\n";
        let files =
            [("a.js", filler.clone()), ("db.js", filler.clone()), ("mail.js", filler.repeat(2) + handler)];
        let sources = files.map(|(file, code)| (file.to_owned(), code));
        let (shown, left_out) = select(&sources, &["send_mail"]);
        assert_eq!(
            (&shown[0]["file"], &shown[1]["text"], shown.len()),
            (&json!("mail.js"), &json!(filler), 2)
        );
        assert!(shown[0]["text"].as_str().unwrap().contains("password = \"[redacted]\""));
        assert_eq!(left_out, ["mail.js", "a.js"]);
    }
}
