//! Reads the errors that a runtime raises when code uses a reply unchecked.

use toolcanary_text::pattern;

use super::demand::{Demand, Field, Wanted};

/// What replies tend to call their parts.
const USUAL_PARTS: &str = "data response body payload meta metadata value values records entries list hits \
    rows nodes edges choices message messages output user owner author fields attributes properties info \
    current";
/// The members by which an error shows that a list, or a text, was expected.
const LIST_MEMBERS: &str = "0 length map forEach filter find some every reduce slice join sort flatMap append \
     concat findIndex push at";
const TEXT_MEMBERS: &str = "toLowerCase toUpperCase split trim replace replaceAll substring startsWith \
    endsWith match includes padEnd padStart toString lower upper strip startswith endswith encode \
     charAt localeCompare capitalize rstrip";

/// A longer text in quotes is a message, and no key.
const MAX_KEY_BYTES: usize = 60;

/// What JSON parsers and HTTP clients say of a reply that is no JSON, in lower case.
const NOT_JSON: [&[&str]; 4] = [
    // JavaScript
    &["not valid json", "unexpected token"],
    // Python
    &["expecting value", "jsondecode", "unexpected mimetype"],
    // Rust and Go, whose typed decoders are read in `validators`
    &["expected value at", "decoding response", "invalid character '<'"],
    &["invalid json"],
];

/// `target` is what the server asked the stand-in for.
pub(super) fn demand(error: &str, target: &str) -> Option<Demand> {
    javascript(error, target).or_else(|| python(error)).or_else(|| prose(error))
}

pub(super) fn is_about_json_syntax(error: &str) -> bool {
    let error = error.to_lowercase();
    NOT_JSON.into_iter().flatten().any(|phrase| error.contains(phrase))
}

/// Whether the code used a value that was missing, or of another kind.
pub(super) fn is_of_an_unchecked_use(error: &str) -> bool {
    let others =
        pattern!(r"Cannot convert undefined|Invalid time value|Cannot use 'in'|NoneType|is not a function");
    javascript(error, "").or_else(|| python(error)).is_some() || others.is_match(error)
}

/// Python loops over the keys of what should have been a list, and fails only when it uses one as a record.
pub(super) fn is_about_looping_over_keys(error: &str) -> bool {
    pattern!(r"string indices must be|'str' object has no attribute|must be a mapping, not str")
        .is_match(error)
}

fn javascript(error: &str, target: &str) -> Option<Demand> {
    if let Some(found) = pattern!(r"([\w$.?]+?)\??\.(\w+) is not a function").captures(error) {
        return Some(expression(&found[1]).wants(owner_of(&found[2])?));
    }
    if let Some(found) = pattern!(r"Cannot destructure property '\w+' of '([\w$.?]+)'").captures(error) {
        return Some(expression(&found[1]).wants(Wanted::Object));
    }
    if let Some(found) = pattern!(r"([\w$.?]+) is not iterable").captures(error) {
        let place = match &found[1] {
            "undefined" => Field::Unnamed { names: likely_names(target), member: None },
            "object" => Field::ROOT,
            other => expression(other),
        };
        return Some(place.wants(Wanted::List));
    }
    let missing = pattern!(r"Cannot read propert(?:ies of \w+ \(reading '([^']+)'\)|y '([^']+)' of)");
    let (_, [member]) = missing.captures(error)?.extract();
    let kind = owner_of(member);
    let member = kind.is_none().then(|| member.to_owned());
    Some(Field::Unnamed { names: likely_names(target), member }.wants(kind.unwrap_or(Wanted::Object)))
}

/// The first word of `reply.a.b` is a variable, which may hold the whole reply or a field of its own name.
fn expression(text: &str) -> Field {
    let steps: Vec<String> = text.replace('?', "").split('.').map(str::to_owned).collect();
    // HTTP clients hand the reply over as `response.data` or `response.body`.
    let inside = steps.iter().skip(1).skip_while(|step| ["data", "body"].contains(&step.as_str()));
    Field::Named { name: steps.last().cloned().unwrap_or_default(), otherwise: inside.cloned().collect() }
}

/// The kind of value that has such a member.
pub(super) fn owner_of(member: &str) -> Option<Wanted> {
    let is_in = |list: &str| list.split_whitespace().any(|own| own == member);
    match member {
        "toFixed" | "toPrecision" | "toLocaleString" => Some(Wanted::Number),
        _ if is_in(LIST_MEMBERS) => Some(Wanted::List),
        _ if is_in(TEXT_MEMBERS) => Some(Wanted::Text),
        _ => None,
    }
}

/// A reply often names its content as the request's path does.
fn likely_names(target: &str) -> Vec<String> {
    let path = target.split('?').next().unwrap_or_default();
    let words = pattern!(r"[A-Za-z_]{3,30}").find_iter(path).take(8).map(|word| word.as_str());
    let singulars = words.map(|word| word.strip_suffix('s').unwrap_or(word));
    let own = singulars.flat_map(|word| [word.to_owned(), format!("{word}s")]);
    let mut names: Vec<String> = own.chain(USUAL_PARTS.split_whitespace().map(str::to_owned)).collect();
    names.sort();
    names.dedup();
    names
}

fn python(error: &str) -> Option<Demand> {
    // Other errors end in a quoted word too.
    let key_error = |line| missing_key(line).filter(|_| wrong_kind(line).is_none());
    error.lines().find_map(key_error).or_else(|| wrong_kind(error))
}

/// The SDKs report a KeyError as the bare key.
fn missing_key(line: &str) -> Option<Demand> {
    match pattern!(r"(?:^|: |KeyError\()(?:'([\w@$ .-]+)'|0)\)?\s*$").captures(line)?.get(1) {
        Some(key) if key.len() > MAX_KEY_BYTES => None,
        Some(key) => Some(Field::Everywhere(key.as_str().to_owned()).wants(Wanted::Present)),
        None => Some(Field::Latest.wants(Wanted::List)),
    }
}

/// Python's errors about a value of another kind than its use needs.
fn wrong_kind(error: &str) -> Option<Demand> {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| error.contains(phrase));
    if says(&["list indices must be", "'list' object has no attribute"]) {
        return Some(Field::Named { name: "data".to_owned(), otherwise: Vec::new() }.wants(Wanted::Object));
    }
    let kind = if says(&["string indices must be", "'str' object has no attribute", "is not subscriptable"]) {
        Wanted::Object
    } else if says(&["unhashable type: 'slice'", "slice(None", "object is not iterable"]) {
        Wanted::List
    } else if says(&["Unknown format code", "unsupported format string", "unsupported operand"])
        || says(&["string to float", "literal for int", "real number"])
    {
        Wanted::Number
    } else if pattern!(r"\bstr(ing)?\b.{0,40}\bdict\b|unhashable type: 'dict'").is_match(error) {
        Wanted::Text
    } else {
        owner_of(&pattern!(r"object has no attribute '(\w+)'").captures(error)?[1])?
    };
    Some(Field::Latest.wants(kind))
}

/// A server's own check.
fn prose(error: &str) -> Option<Demand> {
    if pattern!(r"(?i)(?:expected|not|must be) (?:an? )?(?:JSON )?(?:array|list)\b").is_match(error) {
        return Some(Field::ROOT.wants(Wanted::List));
    }
    let missing =
        pattern!(r#"(?i)(?:missing|no|lacks)(?: required)?(?: field| key| property)?:? ['"`](\w+)['"`]"#);
    missing.captures(error).map(|found| Field::Everywhere(found[1].to_owned()).wants(Wanted::Present))
}
