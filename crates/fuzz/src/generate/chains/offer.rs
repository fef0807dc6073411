//! The values in a reply that another call might want: ids, handles, names and paths, in JSON or in prose.

use std::collections::BTreeMap;

use serde_json::Value;
use toolcanary_protocol::Reply;
use toolcanary_text::{name_words, pattern};

use crate::input::json::strings;
use crate::input::{Call, Pick};

/// Bounds on the time that reading one reply takes.
const MAX_JSON_BYTES: usize = 256 << 10;
const MAX_PROSE_BYTES: usize = 4 << 10;
/// A longer text is content, and no handle.
const MAX_VALUE_BYTES: usize = 300;
/// A reply offers so many at most. Four times as many are collected, so that the handles can be put first.
const MAX_OFFERS: usize = 32;

/// The last words of names for what one call hands to another.
const HANDLES: &str =
    "id uuid guid handle token key session ref reference ticket name slug number pid sha cursor code";

/// One such value, and how to find it again in another reply.
#[derive(Clone, Debug)]
pub(crate) struct Offer {
    pub pick: Pick,
    /// What the reply calls it.
    pub label: Vec<String>,
    pub value: Value,
}

/// The value that `pick` names in a reply.
pub(crate) fn find(pick: &Pick, reply: &Reply, sent: &Call) -> Option<Value> {
    match pick {
        Pick::Pointer(pointer) => {
            let document = as_json(reply)?;
            let found = pointer.split('/').skip(1).try_fold(&document, |value, step| match (value, step) {
                (Value::Array(items), "-") => items.last(),
                _ => value.pointer(&format!("/{step}")),
            });
            found.cloned()
        }
        Pick::After(anchor) => {
            let pairs = words_after(&without_echo(reply, sent));
            let (_, word) = pairs.into_iter().rfind(|(before, _)| before.eq_ignore_ascii_case(anchor))?;
            Some(word.into())
        }
    }
}

pub(crate) fn offers(reply: &Reply, sent: &Call) -> Vec<Offer> {
    let mut found = BTreeMap::new();
    match as_json(reply) {
        Some(document) => collect(&document, String::new(), "", &mut found),
        None => {
            for (before, word) in words_after(&without_echo(reply, sent)) {
                let label = if before.ends_with('+') { Vec::new() } else { name_words(&before) };
                let is_wanted = before.is_empty()
                    || looks_made_up(&word)
                    || word.contains(['/', '.'])
                    || ends_in_a_handle(&label);
                let is_a_time = word.contains(':');
                if is_wanted && !is_a_time {
                    found.insert(Pick::After(before), (label, word.into()));
                }
            }
        }
    }
    let mut offers: Vec<Offer> =
        found.into_iter().map(|(pick, (label, value))| Offer { pick, label, value }).collect();
    offers.sort_by_key(|offer| !ends_in_a_handle(&offer.label));
    offers.truncate(MAX_OFFERS);
    offers
}

pub(super) fn names_a_handle(word: &str) -> bool {
    HANDLES.split(' ').any(|handle| handle == word)
}

pub(super) fn ends_in_a_handle(label: &[String]) -> bool {
    label.last().is_some_and(|word| names_a_handle(word))
}

/// A digit, or capitals in the middle, set an id apart from a word.
pub(super) fn looks_made_up(word: &str) -> bool {
    word.contains(|letter: char| letter.is_ascii_digit())
        || word.contains('_')
        || (word.len() >= 6 && word.chars().skip(1).any(char::is_uppercase))
}

/// A reply's data, unless it is prose that an SDK has merely wrapped.
fn as_json(reply: &Reply) -> Option<Value> {
    let text = reply.text.trim();
    if text.len() > MAX_JSON_BYTES {
        return None;
    }
    if text.starts_with(['{', '['])
        && let Ok(parsed) = serde_json::from_str(text)
    {
        return Some(parsed);
    }
    reply.result.get("structuredContent").filter(|data| strings(data) != [reply.text.as_str()]).cloned()
}

fn collect(value: &Value, pointer: String, name: &str, found: &mut BTreeMap<Pick, (Vec<String>, Value)>) {
    match value {
        _ if found.len() >= MAX_OFFERS * 4 => {}
        Value::Array(items) => {
            if let Some(last) = items.last() {
                collect(last, format!("{pointer}/-"), name, found);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                // `id` inside `job` is a job's id.
                let name = if names_a_handle(key) { format!("{name} {key}") } else { key.clone() };
                let step = key.replace('~', "~0").replace('/', "~1");
                collect(field, format!("{pointer}/{step}"), &name, found);
            }
        }
        Value::String(text) if text.is_empty() || text.len() > MAX_VALUE_BYTES => {}
        Value::String(_) | Value::Number(_) => {
            found.insert(Pick::Pointer(pointer), (name_words(name), value.clone()));
        }
        Value::Null | Value::Bool(_) => {}
    }
}

/// What was sent changes from run to run, and so can be no landmark.
fn without_echo(reply: &Reply, sent: &Call) -> String {
    let mut text = reply.text[..reply.text.floor_char_boundary(MAX_PROSE_BYTES)].to_owned();
    let in_word = |letter: Option<char>| letter.is_some_and(|it| it.is_alphanumeric() || "/_-".contains(it));
    for echo in strings(&sent.arguments).into_iter().filter(|echo| echo.len() > 2) {
        let stands_alone = |at: &usize| {
            !in_word(text[..*at].chars().next_back()) && !in_word(text[at + echo.len()..].chars().next())
        };
        let places: Vec<usize> = text.match_indices(echo).map(|(at, _)| at).filter(stands_alone).collect();
        for at in places.into_iter().rev() {
            text.replace_range(at..at + echo.len(), " ");
        }
    }
    text
}

/// Each word, with the last plain word before it that says something.
fn words_after(text: &str) -> Vec<(String, String)> {
    let mut before = String::new();
    let mut pairs = Vec::new();
    let words = pattern!(r"[\d-]*T?\d\d:\d\d[\d:.]*Z?|[\w/~][\w/.@+=-]*[\w/=]|\w");
    for mut word in words.find_iter(text).map(|word| word.as_str()) {
        // A word never starts with the sign, and one that only ends in it is base64.
        if let Some((label, value)) = word.split_once('=')
            && !value.trim_matches('=').is_empty()
        {
            label.clone_into(&mut before);
            word = value;
        }
        let is_filler = ["is", "the", "a", "as", "with", "your"].contains(&word.to_lowercase().as_str());
        if is_filler && !before.is_empty() {
            continue;
        }
        pairs.push((before.clone(), word.to_owned()));
        // An id is no landmark either, so the word after one is known by the word before it.
        let is_plain = word.chars().all(|it| it.is_alphabetic() || it == '_');
        before = if is_plain { word.to_owned() } else { format!("{before}+") };
    }
    pairs
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn exchange(name: &str, text: &str) -> (Reply, Call) {
        (
            Reply { text: text.to_owned(), ..Reply::default() },
            Call::new("t".to_owned().into(), json!({"name": name})),
        )
    }

    #[test]
    fn a_pick_finds_the_new_id_in_another_reply() {
        for (first, second) in [
            ("Created 'first' as 3fa9-1c.", "Created 'a; b $(c)' as deadbeef."),
            ("Saved first. Your ticket is 3fa9-1c", "Saved a; b $(c). Your ticket is deadbeef"),
            ("ok job=3fa9-1c size=3", "ok job=deadbeef size=4"),
            ("3fa9-1c", "deadbeef"),
            ("At 12:00 your id is 3fa9-1c; it ends", "At 13:00 your id is deadbeef; it ends"),
            (r#"{"jobs": [{"id": "3fa9-1c"}]}"#, r#"{"jobs": [{"id": "3fa9-1c"}, {"id": "deadbeef"}]}"#),
        ] {
            let (reply, sent) = exchange("first", first);
            let offer =
                offers(&reply, &sent).into_iter().find(|offer| offer.value == "3fa9-1c").expect(first);
            let (reply, sent) = exchange("a; b $(c)", second);
            assert_eq!(find(&offer.pick, &reply, &sent), Some(json!("deadbeef")), "{second}");
        }
    }
}
