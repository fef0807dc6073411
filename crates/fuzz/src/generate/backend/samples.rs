//! Values for a reply's fields, ranked by how much evidence stands behind them.

use std::sync::LazyLock;

use serde_json::{Value, json};
use toolcanary_sandbox::Outside;
use toolcanary_text::{name_words, pattern};

use super::demand::Wanted;

pub(super) static PLAUSIBLE: LazyLock<Value> = LazyLock::new(Outside::plausible_body);

/// How much evidence stands behind a value. It gives way only to a higher one, so two errors that disagree cannot
/// undo each other for ever.
#[derive(PartialEq, PartialOrd)]
pub(super) enum Rank {
    Nothing,
    Guess,
    /// A record that was a guess, and has since been given fields.
    GrownGuess,
    Plausible,
    Flag,
    Number,
    AnyText,
    ExactText,
    Object,
    List,
}

pub(super) fn rank(name: &str, value: &Value) -> Rank {
    match value {
        Value::Null => Rank::Nothing,
        _ if *value == guess(name) && *value != false || *value == guessed_item() => Rank::Guess,
        _ if holds(&PLAUSIBLE, value) => Rank::Plausible,
        Value::Bool(_) => Rank::Flag,
        Value::Number(_) => Rank::Number,
        Value::String(_) if *value == text(name, "item", 16) => Rank::AnyText,
        Value::String(_) => Rank::ExactText,
        Value::Object(fields) if fields.len() > 2 && fields.get("name").is_some_and(|it| it == "example") => {
            Rank::GrownGuess
        }
        Value::Object(_) => Rank::Object,
        Value::Array(_) => Rank::List,
    }
}

fn holds(whole: &Value, part: &Value) -> bool {
    whole == part || whole.as_object().is_some_and(|fields| fields.values().any(|field| holds(field, part)))
}

/// What to put in place of `old`, unless that is of the kind already.
pub(super) fn replacement(name: &str, old: &Value, kind: &Wanted) -> Option<Value> {
    Some(match kind {
        Wanted::Present if old.is_null() => guess(name),
        Wanted::Flag if !old.is_boolean() => false.into(),
        Wanted::Number if !old.is_number() => 2.into(),
        Wanted::Text if !old.is_string() => text(name, "item", 16),
        Wanted::Object if !old.is_object() => {
            // One field short of the plausible record, so that it outranks it.
            let mut record = PLAUSIBLE["result"].as_object().cloned().unwrap_or_default();
            record.shift_remove("updated_at");
            record.into()
        }
        Wanted::List if old.is_object() && *old != PLAUSIBLE["result"] => json!([old]),
        Wanted::List if !old.is_array() => json!([guessed_item()]),
        Wanted::Exactly(value) => value.clone(),
        _ => return None,
    })
}

pub(super) fn guessed_item() -> Value {
    json!({ "id": 1, "name": "example" })
}

/// For a field that the server looked for. One whose name suggests no plain value is a record, or a list of one.
pub(super) fn value_for(name: &str) -> Value {
    let names_a_text = pattern!(r"(name|title|path|text|key|description|message|summary|type|status|state)$");
    match guess(name) {
        Value::Array(_) => json!([guessed_item()]),
        plain if plain == "example" && !names_a_text.is_match(&name_words(name).join(" ")) => guessed_item(),
        plain => plain,
    }
}

/// For a field of which only the name is known.
pub(super) fn guess(name: &str) -> Value {
    let words = name_words(name);
    match (words.first().map_or("", String::as_str), words.last().map_or("", String::as_str)) {
        ("is" | "has" | "can", _) | (_, "error") | ("next", _) => false.into(),
        // The words come without a plural's ending.
        (_, last) if name.ends_with('s') && !last.ends_with('s') => json!(["example"]),
        (_, "id" | "count" | "total" | "number" | "size" | "score" | "price" | "amount" | "index") => {
            7.into()
        }
        _ => text(name, "example", 14),
    }
}

/// A text that suits the name. Another `word` and `day` give another text, by which [`rank`] knows where it came from.
fn text(name: &str, word: &str, day: u8) -> Value {
    let words = name_words(name);
    match words.last().map_or("", String::as_str) {
        // Anything else would promise one more page, without end.
        _ if words.iter().any(|word| word == "next" || word == "cursor") => String::new(),
        "url" | "uri" | "href" | "link" => format!("https://site.test/{word}"),
        "email" => format!("{word}@site.test"),
        "at" | "date" | "time" | "timestamp" => format!("2025-01-{day}T12:00:00Z"),
        _ => word.to_owned(),
    }
    .into()
}
