//! Escaping for XML and HTML.

use toolcanary_text::{printable, printable_lines, shorten};

/// One line, fit for an element or a quoted attribute.
pub(super) fn line(text: &str) -> String {
    escape(&printable(&shorten(text, super::details::MAX_TEXT_CHARS)))
}

/// Keeps line breaks.
pub(super) fn lines(text: &str) -> String {
    escape(&printable_lines(&shorten(text, super::details::MAX_TEXT_CHARS), 0))
}

/// The text must be printable already, which leaves no character that XML forbids.
pub(super) fn escape(text: &str) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;"), ('\'', "&#39;")];
    entities.iter().fold(text.to_owned(), |text, (character, entity)| text.replace(*character, entity))
}
