use std::fmt::Write;

use crate::Report;
use crate::text::is_unprintable;

/// JSON lets some controls stand as they are; a report that is shown with `cat` must not.
pub(super) fn render(report: &Report) -> String {
    let mut json = String::new();
    for character in serde_json::to_string_pretty(report).unwrap_or_default().chars() {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaped_text_reads_back_unchanged() {
        let hostile = "\u{1b}\u{9b}\u{7f}\u{202e}\u{e0041}\n".to_owned();
        let json = render(&Report::new(vec![hostile.clone()]));
        assert!(json.is_ascii() && !json.contains('\u{7f}'));
        assert_eq!(serde_json::from_str::<Report>(&json).unwrap().target.command, [hostile]);
    }
}
