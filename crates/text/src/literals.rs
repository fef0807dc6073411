//! Writes a target's text into TOML and JSON, so that it reads back the same and acts on no terminal.

use std::fmt::Write;

use crate::decode::STRAY_BYTES;
use crate::printable::{escaped, is_unprintable};

/// Whether a character is unprintable, or stands for a stray byte when a file is read or edited.
fn needs_escape(character: char) -> bool {
    character == char::REPLACEMENT_CHARACTER
        || u32::from(character) >= STRAY_BYTES
        || is_unprintable(character)
}

/// A string on one line. The two formats differ only in how they escape a character beyond U+FFFF.
fn quoted(text: &str, has_long_escapes: bool) -> String {
    let mut literal = String::from('"');
    for character in text.chars() {
        if character == '"' || character == '\\' {
            literal.extend(['\\', character]);
        } else if !needs_escape(character) {
            literal.push(character);
        } else if has_long_escapes && character.len_utf16() > 1 {
            let _ = write!(literal, "\\U{:08X}", u32::from(character));
        } else {
            for unit in character.encode_utf16(&mut [0; 2]) {
                let _ = write!(literal, "\\u{unit:04X}");
            }
        }
    }
    literal + "\""
}

pub fn json_string(text: &str) -> String {
    quoted(text, false)
}

pub fn toml_string(text: &str) -> String {
    quoted(text, true)
}

/// A key, in quotes only where it needs them.
pub fn toml_key(name: &str) -> String {
    let is_bare = |character: char| character.is_ascii_alphanumeric() || "_-".contains(character);
    if !name.is_empty() && name.chars().all(is_bare) { name.to_owned() } else { toml_string(name) }
}

/// A comment on one line, without its line end.
pub fn toml_comment(text: &str) -> String {
    format!("# {}", escaped(text, needs_escape))
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "\"\\\n\u{7f}\u{202e}\u{e0041}\u{fffd}\u{10ff0a}";

    #[test]
    fn a_json_string_reads_back_unchanged() {
        assert!(json_string(HOSTILE).bytes().all(|byte| byte.is_ascii_graphic()));
        assert_eq!(serde_json::from_str::<String>(&json_string(HOSTILE)).unwrap(), HOSTILE);
    }

    #[test]
    fn toml_gets_escapes_of_its_own() {
        assert_eq!(toml_key(HOSTILE), r#""\"\\\u000A\u007F\u202E\U000E0041\uFFFD\U0010FF0A""#);
        assert_eq!(toml_comment("é\n\u{10ff0a}"), r"# é\n\u{10ff0a}");
    }
}
