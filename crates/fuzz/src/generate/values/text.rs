//! Strings for a shape: by format, by length, or by pattern.

use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::Value;
use toolcanary_contract::schema::{Position, Shape};

use super::build::Built;
use super::hosts::{HOST, HostContext, IPV4, IPV6};
use super::pattern;
use crate::input::Rng;

/// No string is built longer than this, whatever the schema asks.
pub const MAX_LENGTH: usize = 1 << 17;
/// A string must match all its patterns, so drawing from more of them seldom helps.
const MAX_PATTERNS: usize = 4;

/// Plain words, none of which is a program's name.
const WORDS: &[&str] =
    &["sample", "alpha", "Beta", "note-1", "two words", "sample.txt", "a_b", "0", "42", "naïve"];

/// A string that `fits`. Strings with different `serial`s differ, where the format allows.
pub fn build(
    shape: &Shape,
    at: &Position,
    serial: usize,
    is_random: bool,
    rng: &mut Rng,
    fits: &dyn Fn(&Value) -> bool,
) -> Built {
    if shape.limits.min_length > MAX_LENGTH {
        return Err("sample".into());
    }
    let context = HostContext::of(shape, at);
    let check = |text: &str| Some(Value::from(context.harmless(text))).filter(fits);
    let serial = if is_random { serial + rng.random_range(0..20) } else { serial };
    let formatted = shape.format.as_deref().and_then(|format| formatted(format, serial));
    let word = match WORDS.choose(rng) {
        Some(word) if is_random => (*word).to_owned(),
        _ => format!("sample{}", suffix(serial)),
    };
    let plain = [formatted.clone().unwrap_or_else(|| sized(shape, &word)), sized(shape, &word)];
    let by_pattern = |rng: &mut Rng| {
        let mut patterns = shape.limits.patterns.iter().take(MAX_PATTERNS);
        patterns.find_map(|source| pattern::find(source, shape, is_random, rng, &check))
    };
    // Patterns ahead of a word that happens to match, so that random strings explore them.
    if is_random
        && formatted.is_none()
        && rng.random_bool(0.5)
        && let Some(value) = by_pattern(rng)
    {
        return Ok(value);
    }
    let others = || {
        let hosts = [format!("https://{HOST}/"), format!("sample@{HOST}"), "a.test".to_owned()];
        let short =
            (serial..serial + 36).map(|n| sized(shape, &format!("{}{n}", char::from(b'a' + (n % 26) as u8))));
        short.chain(hosts).chain([String::new()]).find_map(|text| check(&text))
    };
    let found = plain.iter().find_map(|text| check(text)).or_else(|| by_pattern(rng)).or_else(others);
    found.ok_or_else(|| context.harmless(&plain[0]).into())
}

/// The text, cut or padded to a length that the shape allows.
pub fn sized(shape: &Shape, text: &str) -> String {
    let limits = &shape.limits;
    let own = text.chars().count();
    let length = own.max(limits.min_length).min(limits.max_length.unwrap_or(usize::MAX)).min(MAX_LENGTH);
    match length.checked_sub(own) {
        Some(missing) => text.to_owned() + &"x".repeat(missing),
        None => text.chars().take(length).collect(),
    }
}

fn suffix(serial: usize) -> String {
    if serial == 0 { String::new() } else { (serial + 1).to_string() }
}

fn formatted(format: &str, serial: usize) -> Option<String> {
    let (suffix, day, minute) = (suffix(serial), serial % 28 + 1, serial % 60);
    Some(match format {
        "uri" | "url" | "iri" | "uri-reference" | "iri-reference" | "uri-template" => {
            format!("http://{HOST}/{suffix}")
        }
        "hostname" | "idn-hostname" if serial == 0 => HOST.to_owned(),
        "hostname" | "idn-hostname" => format!("n{suffix}.{HOST}"),
        "email" | "idn-email" => format!("sample{suffix}@{HOST}"),
        "ipv4" => IPV4.to_owned(),
        "ipv6" => IPV6.to_owned(),
        "date-time" => format!("2024-01-{day:02}T12:00:00Z"),
        "date" => format!("2024-01-{day:02}"),
        "time" => format!("12:{minute:02}:00Z"),
        "duration" => format!("PT{day}S"),
        "uuid" | "uuid4" | "guid" => format!("00000000-0000-4000-8000-{:012}", serial + 1),
        "json-pointer" => format!("/sample{suffix}"),
        "relative-json-pointer" => format!("0/sample{suffix}"),
        "json" | "json-string" => "{}".to_owned(),
        "byte" | "base64" | "base64url" => "c2FtcGxl".to_owned(),
        "int32" | "int64" | "decimal" => (serial + 1).to_string(),
        _ => return None,
    })
}
