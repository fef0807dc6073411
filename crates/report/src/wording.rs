//! Reading a value by its name, and wording counts, lists and errors for people.

use toolcanary_text::printable;

/// A sentence stays readable with this many names in it.
const MAX_NAMED: usize = 10;

/// The name of a value is not one of those that it can have.
#[derive(Debug, thiserror::Error)]
#[error("expected one of: {}", .0.join(", "))]
pub struct UnknownName(Vec<&'static str>);

pub(crate) fn parse_name<T: Copy>(name: &str, values: &[(&'static str, T)]) -> Result<T, UnknownName> {
    let found = values.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    found.map(|(_, value)| *value).ok_or_else(|| UnknownName(values.iter().map(|(name, _)| *name).collect()))
}

/// The first few items with commas between them, and a count of the rest.
pub fn some_of(items: &[impl ToString]) -> String {
    let named: Vec<String> = items.iter().take(MAX_NAMED).map(|item| printable(&item.to_string())).collect();
    match items.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

/// About `max_chars` of an error. Most of them come from its end, where the cause usually is.
pub fn shorten_error(error: &str, max_chars: usize) -> String {
    let length = error.chars().count();
    if length <= max_chars {
        return error.to_owned();
    }
    let start: String = error.chars().take(max_chars / 4).collect();
    let end: String = error.chars().skip(length - (max_chars - max_chars / 4)).collect();
    format!("{start}…{end}")
}

/// The number with its noun, such as `1 tool` or `2 tools`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
