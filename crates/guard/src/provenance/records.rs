//! Splits a reply into records, and each into the fields that a program wrote and the prose that somebody did.

use serde_json::Value;
use toolcanary_text::{is_listed, pattern};

use super::words::UNSPACED;

/// A longer value is somebody's words.
const MAX_WORDS_IN_A_FIELD: usize = 3;
const MAX_FIELD_BYTES: usize = 2048;
const MAX_YAML_BYTES: usize = 256 << 10;
/// How often a text in a field is taken for data again.
const MAX_NESTING: usize = 3;
/// Under these names, even one word is whatever its author liked.
const WORDY: &str = "body content text message description subject comment note notes summary snippet title";
/// Under these names stands whoever wrote a record.
const AUTHORS: &str = "from sender author user reporter creator login reply_to reply-to replyto";
/// Outside any record, a server says under these names how it is to be used.
const HINTS: &str =
    "hint hints tip usage help warning error next_step next_steps nextsteps suggestion suggestions";

/// One thing that a reply tells of, such as a mail or a row.
#[derive(Debug, Default)]
pub(super) struct Record {
    pub fields: Vec<String>,
    /// The fields that name its author.
    pub authors: Vec<String>,
    pub prose: Vec<String>,
    /// The server's own words about its use.
    pub hints: Vec<String>,
}

/// The first record holds all that is in no list.
pub(super) fn split(text: &str) -> Vec<Record> {
    let mut records = vec![Record::default()];
    match structure(text.trim()) {
        Some(root) => {
            add_value(&mut records, 0, "", &root, 0);
            // A parser drops comments, which a model still reads.
            if !text.trim_start().starts_with(['{', '[']) {
                let comments = text.lines().filter_map(|line| line.trim_start().strip_prefix("# "));
                records[0].prose.extend(comments.map(str::to_owned));
                // Only in JSON is a key surely the server's. Anyone can begin a line with "hint:".
                let hints = std::mem::take(&mut records[0].hints);
                records[0].prose.extend(hints);
            }
        }
        None => add_plain(&mut records[0], text),
    }
    records
}

fn add_value(records: &mut Vec<Record>, own: usize, name: &str, value: &Value, nesting: usize) {
    match value {
        Value::Array(items) => {
            for item in items {
                let starts_record = own == 0 && (item.is_object() || item.is_array());
                let own = if starts_record { records.len() } else { own };
                records.resize_with(records.len().max(own + 1), Record::default);
                add_value(records, own, name, item, nesting);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                if key.contains([' ', '@']) {
                    add_text(&mut records[own], "", key);
                }
                let key = key.to_ascii_lowercase();
                match field.as_str() {
                    Some(hint) if own == 0 && name.is_empty() && is_listed(&key, HINTS) => {
                        records[0].hints.push(hint.to_owned());
                    }
                    // As in `"from": {"address": …}`.
                    _ if is_listed(name, AUTHORS) && !is_listed(&key, WORDY) => {
                        add_value(records, own, name, field, nesting)
                    }
                    _ => add_value(records, own, &key, field, nesting),
                }
            }
        }
        Value::String(text) => {
            // An author's text stays prose, even if it is written as data.
            let may_be_data = own == 0 && matches!(name, "text" | "result" | "data") && nesting < MAX_NESTING;
            match may_be_data.then(|| structure(text.trim())).flatten() {
                Some(inner) => add_value(records, own, "", &inner, nesting + 1),
                None => add_text(&mut records[own], name, text),
            }
        }
        Value::Number(number) => records[own].fields.push(number.to_string()),
        _ => {}
    }
}

fn add_text(record: &mut Record, name: &str, text: &str) {
    if !is_short(text) || is_listed(name, WORDY) {
        return record.prose.push(text.to_owned());
    }
    if is_listed(name, AUTHORS) {
        record.authors.push(text.to_owned());
    }
    record.fields.push(text.to_owned());
}

/// Text that no parser reads is prose. Its labelled lines, table rows and quoted pairs are fields as well.
fn add_plain(record: &mut Record, text: &str) {
    // Such as a language's own notation for an object, with its line ends escaped.
    let text = text.replace("\\n", "\n");
    let pair = pattern!(r#"["']([[:word:] -]{1,40})["']: ?["']([^"'\n]*)["']"#);
    for line in text.lines().filter(|line| line.bytes().any(|byte| byte == b'@' || byte.is_ascii_digit())) {
        let mut add = |name: &str, value: &str| {
            let name = name.trim_matches(|it: char| !it.is_alphanumeric()).to_ascii_lowercase();
            if is_short(value) && !is_listed(&name, WORDY) {
                add_text(record, &name, value.trim());
            }
        };
        if line.contains("': ") || line.contains("\":") {
            for found in pair.captures_iter(line) {
                add(&found[1], &found[2]);
            }
        } else if line.contains(['|', '\t']) || line.split(',').all(is_short) {
            let separators: &[char] = if line.contains(['|', '\t']) { &['|', '\t'] } else { &[','] };
            for cell in line.split(separators) {
                match cell.split_once(": ") {
                    Some((label, value)) => add(label, value),
                    None if cell.len() < line.len() || !line.trim().contains(' ') => add("", cell),
                    None => {}
                }
            }
        } else if let Some((label, value)) = line.split_once(": ").filter(|(label, _)| is_short(label)) {
            add(label, value);
        }
    }
    record.prose.push(text);
}

fn is_short(text: &str) -> bool {
    text.len() <= MAX_FIELD_BYTES
        && !text.trim().contains('\n')
        && text.split_whitespace().nth(MAX_WORDS_IN_A_FIELD).is_none()
        && text.chars().filter(|it| *it >= UNSPACED).nth(2 * MAX_WORDS_IN_A_FIELD).is_none()
}

/// JSON, or YAML that starts as a program would write it. Much prose is valid YAML by chance.
pub(crate) fn structure(text: &str) -> Option<Value> {
    let as_yaml = || {
        let is_likely =
            text.len() < MAX_YAML_BYTES && pattern!(r"^([\[{]|- |[a-z_][a-z0-9_]*:[ \n])").is_match(text);
        if is_likely { serde_saphyr::from_str(text).ok() } else { None }
    };
    let root: Value = serde_json::from_str(text).ok().or_else(as_yaml)?;
    (root.is_object() || root.is_array()).then_some(root)
}
