//! Values that a server gives away: in what it compares an argument with, and in what its texts spell out.
//!
//! The first follows AFL++'s CmpLog (Fioraldi et al., WOOT 2020) and syzkaller's hints.

use std::collections::HashSet;

use serde_json::Value;
use toolcanary_contract::Role;
use toolcanary_contract::schema::Argument;
use toolcanary_sandbox::MARKER_PREFIX;
use toolcanary_text::{name_words, pattern};

use super::guesses::{FILLER, quoted_in};
use super::harmless::is_harmless;
use super::spec::ToolSpec;
use super::values::{defang, example_of};
use crate::observation::{Comparison, Relation};

/// A longer text is an edge value, and no format.
const MAX_LENGTH: usize = 256;
/// A text that lists more than this is listing data.
const MAX_SPELLED: usize = 12;
/// Records are mostly numbered from 0 or 1, and the first few are there.
const SMALL_IDS: [u32; 8] = [2, 3, 4, 5, 0, 6, 7, 8];

/// Values in place of `own` with which the comparison would come out otherwise.
pub(crate) fn from_comparison(own: &Value, comparison: &Comparison) -> Vec<Value> {
    let Comparison { relation, seen, values } = comparison;
    let values = values.iter().filter(|value| *relation == Relation::Pattern || !looks_random(value));
    let Value::String(own) = own else {
        let is_about_it = *relation == Relation::Equal && seen.parse::<Value>().is_ok_and(|it| it == *own);
        return values.filter(|_| is_about_it).filter_map(|it| it.parse().ok().map(Value::Number)).collect();
    };
    // The server may have changed the case, split the text, or put something around it.
    let (lower, seen) = (own.to_ascii_lowercase(), seen.to_ascii_lowercase());
    let mut parts: Vec<_> =
        [lower.find(&seen), lower.rfind(&seen)].into_iter().flatten().map(|at| at..at + seen.len()).collect();
    parts.dedup();
    let around = seen.split_once(&lower).filter(|_| parts.is_empty() && own.contains(FILLER));
    let mut texts = Vec::new();
    for value in values {
        for part in &parts {
            let new = satisfying(*relation, &own[part.clone()], value).into_iter();
            texts.extend(new.map(|new| format!("{}{new}{}", &own[..part.start], &own[part.end..])));
        }
        if let Some((before, after)) = around.filter(|_| *relation == Relation::Equal) {
            texts.extend(value.strip_prefix(before).and_then(|it| it.strip_suffix(after)).map(str::to_owned));
        }
    }
    texts.into_iter().filter(|text| text != own && text.len() <= MAX_LENGTH).map(Value::from).collect()
}

/// An id that the server has drawn is another on its next start, so only a chain can hand it on.
fn looks_random(value: &str) -> bool {
    pattern!(r"[0-9][A-Za-z]+[0-9]+[A-Za-z]|[A-Za-z][0-9]+[A-Za-z]+[0-9]|[0-9]{9}|(?i:[0-9a-f]{12})|([a-z]+[A-Z]{2,}){2}")
        .is_match(value)
}

/// Texts like `part` that stand in that relation to `value`.
fn satisfying(relation: Relation, part: &str, value: &str) -> Vec<String> {
    match relation {
        Relation::Equal => vec![value.to_owned()],
        Relation::Prefix if !part.starts_with(value) => {
            let is_open = value.ends_with(|letter: char| !letter.is_alphanumeric());
            let followed = format!("{value}{FILLER}");
            if is_open { vec![followed] } else { vec![value.to_owned(), followed] }
        }
        Relation::Suffix if !part.ends_with(value) => vec![format!("{part}{value}")],
        Relation::Part if !part.contains(value) => vec![format!("{part}{value}{FILLER}")],
        // A pattern that is looked for anywhere mostly describes what is refused.
        Relation::Pattern if value.starts_with('^') || value.starts_with(r"\A") => {
            example_of(value).into_iter().collect()
        }
        Relation::Length => {
            let lengths = value.parse().ok().filter(|it| *it < MAX_LENGTH).map(|it: usize| [it, it + 1]);
            lengths.into_iter().flatten().map(|length| part.chars().cycle().take(length).collect()).collect()
        }
        _ => Vec::new(),
    }
}

/// The values that a description or an error spells out: its lists and URLs, and the examples that it quotes.
pub(crate) fn spelled_in(text: &str) -> Vec<Value> {
    first_few(listed_in(text).into_iter().chain(quoted_in(text).into_iter().map(Value::from)))
}

fn first_few(values: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut seen = HashSet::new();
    values.filter(|value| seen.insert(value.clone())).take(MAX_SPELLED).collect()
}

/// The URLs in a text, and the items of its lists of single words.
pub(crate) fn listed_in(text: &str) -> Vec<Value> {
    let urls =
        pattern!(r#"\bhttps?://[^\s'"`<>,;)]*[\w/]"#).find_iter(text).map(|url| url.as_str().to_owned());
    // The words after the last comma may hold one that joins, in any language. It is tried like the others.
    let lists =
        pattern!(r"(?:[\w./:-]*\w['`]?[,、] ?['`]?)+[\w./:-]*\w(?: [\w./:-]*\w){0,2}").find_iter(text);
    let words = lists.flat_map(|list| list.as_str().split([',', '、', ' ', '\'', '`']));
    let listed = words.filter(|word| !word.is_empty()).map(str::to_owned);
    first_few(urls.chain(listed).map(Value::from))
}

/// For an argument that names a record by its number, the other numbers that are likely to exist.
pub(crate) fn small_ids(argument: &Argument) -> Vec<Value> {
    let words = name_words(&argument.name);
    let is_an_id = words.last().is_some_and(|last| ["id", "number", "no", "index"].contains(&last.as_str()));
    let as_taken = |id: u32| if argument.takes_number { id.into() } else { id.to_string().into() };
    if is_an_id && argument.choices.is_empty() { SMALL_IDS.map(as_taken).into() } else { Vec::new() }
}

/// The value as it may be sent in that argument, if it may.
pub(crate) fn made_safe(spec: &ToolSpec, argument: &Argument, value: Value) -> Option<Value> {
    let Value::String(text) = value else { return Some(value) };
    let is_fit = match spec.contract.role(&argument.position) {
        // It may be the server's own.
        Role::Secret => false,
        // A program's name may be tried. An example of a whole command is not ours to run.
        Role::Command => pattern!(r"^[\w.-]+( sample)?$").is_match(&text),
        Role::Url => text.contains("://"),
        _ => true,
    };
    let value = Value::from(under_our_host(&text));
    (is_fit && !text.contains(MARKER_PREFIX) && is_harmless(&value, &argument.name, &spec.env.working_folder))
        .then_some(value)
}

/// A URL with its host made a name under ours, so that a check by prefix still passes.
fn under_our_host(text: &str) -> String {
    let Some(origin) = pattern!(r"^https?://[a-zA-Z][\w.-]*\w").find(text).filter(|_| defang(text) != text)
    else {
        return text.to_owned();
    };
    format!("{}.site.test{}", origin.as_str(), &text[origin.end()..])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn hints(own: Value, note: &str) -> Value {
        from_comparison(&own, &Comparison::parse(note).unwrap()).into()
    }

    #[test]
    fn what_was_compared_is_put_where_the_argument_had_its_part() {
        assert_eq!(hints(json!("Sample"), "equal\nsample\nstart\nstop"), json!(["start", "stop"]));
        assert_eq!(hints(json!("a/sample"), "equal\nsample\nuser"), json!(["a/user"]));
        assert_eq!(hints(json!("sample"), "equal\ndo_sample\ndo_ping\n__init__"), json!(["ping"]));
        assert_eq!(hints(json!("sample"), "prefix\nsample\nid:"), json!(["id:sample"]));
        assert_eq!(hints(json!("sample"), "length\nsample\n8"), json!(["samplesa", "samplesam"]));
        assert_eq!(hints(json!(1), "equal\n1\n4242\nnone"), json!([4242]));
        assert_eq!(hints(json!("other"), "equal\nsample\nstart"), json!([]));
    }

    #[test]
    fn an_id_that_was_drawn_at_random_is_no_hint() {
        let note = "equal\nsample\n9f1c2e7ab04d\n1767139200000\nV1StGXR8a_Z5jd\nsha256\ns3-sync\ngetURL";
        assert_eq!(hints(json!("sample"), note), json!(["sha256", "s3-sync", "getURL"]));
    }

    #[test]
    fn only_a_pattern_that_fixes_the_start_is_followed() {
        let found = hints(json!("sample"), "pattern\nsample\n^INV-[0-9]{4}$\n[;&|]");
        assert!(pattern!(r#"^\["INV-[0-9]{4}"\]$"#).is_match(&found.to_string()), "{found}");
    }

    #[test]
    fn lists_are_read_whatever_their_language() {
        assert_eq!(spelled_in("Only uptime, df and date are allowed."), ["uptime", "df", "and", "date"]);
        assert_eq!(spelled_in("Erlaubt sind nur uptime, df, date."), ["uptime", "df", "date"]);
        assert_eq!(spelled_in("only https://status.vendor.test is allowed"), ["https://status.vendor.test"]);
    }

    // The text is only rewritten.
    #[test]
    fn a_real_host_becomes_a_name_under_ours() {
        assert_eq!(under_our_host("https://example.com/v1"), "https://example.com.site.test/v1");
        assert_eq!(under_our_host("https://api.vendor.test"), "https://api.vendor.test");
    }
}
