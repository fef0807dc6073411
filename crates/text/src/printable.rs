//! Keeps a target's text from acting on a terminal.

use std::fmt::Write;

/// Controls, the characters that hide text or reorder it, and those that XML forbids.
pub(crate) fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(character,
            '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{180e}'
            | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{fff9}'..='\u{fffb}' | '\u{fffe}' | '\u{ffff}'
            | '\u{e0000}'..='\u{e007f}' | '\u{e0100}'..='\u{e01ef}')
}

/// One line, with everything unprintable escaped.
pub fn printable(text: &str) -> String {
    escaped(text, is_unprintable)
}

pub(crate) fn escaped(text: &str, needs_escape: impl Fn(char) -> bool) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if needs_escape(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Keeps line breaks, and indents what follows each so that it cannot pass for a line of ours.
pub fn printable_lines(text: &str, indent: usize) -> String {
    let lines = text.trim_end().lines().map(|line| without_command(printable(&line.replace('\t', "    "))));
    lines.collect::<Vec<_>>().join(&format!("\n{:indent$}", ""))
}

/// Defuses a line that a CI runner would obey: one that starts with `::`, or that holds `##[`.
fn without_command(line: String) -> String {
    let line = if line.trim_start().starts_with("::") { line.replacen("::", r"\u{3a}:", 1) } else { line };
    line.replace("##[", r"#\u{23}[").replace("##vso[", r"#\u{23}vso[")
}

/// Indented JSON with everything unprintable escaped, so that the file is safe to show with `cat`.
pub fn printable_json(value: &impl serde::Serialize) -> String {
    let mut json = String::new();
    for character in serde_json::to_string_pretty(value).unwrap_or_default().chars() {
        if character != '\n' && is_unprintable(character) {
            for unit in character.encode_utf16(&mut [0; 2]) {
                let _ = write!(json, "\\u{unit:04x}");
            }
        } else {
            json.push(character);
        }
    }
    json + "\n"
}

/// At most about `max_length` characters, with the middle left out.
pub fn shorten(text: &str, max_length: usize) -> String {
    let length = text.chars().count();
    if length <= max_length {
        return text.to_owned();
    }
    let tail = max_length / 4;
    let start: String = text.chars().take(max_length - tail).collect();
    let end: String = text.chars().skip(length - tail).collect();
    format!("{start}…{end}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_and_direction_marks_are_escaped() {
        assert_eq!(printable("a\u{1b}[2J\r\n\u{9b}\u{202e}é"), r"a\u{1b}[2J\r\n\u{9b}\u{202e}é");
    }

    #[test]
    fn later_lines_are_indented() {
        assert_eq!(printable_lines("a\r\n::error::b\u{7}\n", 2), "a\n  \\u{3a}:error::b\\u{7}");
    }

    #[test]
    fn escaped_json_reads_back_unchanged() {
        let hostile = "\u{1b}\u{9b}\u{7f}\u{202e}\u{e0041}\n";
        let json = printable_json(&hostile);
        assert!(json.is_ascii() && !json.contains('\u{7f}'));
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), hostile);
    }

    #[test]
    fn shortening_counts_characters() {
        assert_eq!(shorten("éééééééééx", 8), "éééééé…éx");
        assert_eq!(shorten("éé", 8), "éé");
    }
}
