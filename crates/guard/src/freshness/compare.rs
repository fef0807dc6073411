//! Tells a change in an answer from what differs every time.

use std::collections::BTreeMap;

use serde_json::Value;
use toolcanary_text::{name_words, pattern};

use super::Reading;
use crate::provenance::{Written, structure};
use crate::values::mentions;

/// Clocks tick, and replies take a while.
const CLOCK_SLACK: f64 = 3.0;
/// What stands before a colon is no field's name if it is longer.
const MAX_LABEL_BYTES: usize = 40;
const A_DAY: f64 = 86_400.0;

/// Each value or word, by its place.
type Parts = BTreeMap<String, String>;

/// `once_more` reads a third time, which shows what differs on every read. `written` is what the agent has
/// written and when, and `volatile` the user's own names for fields that do not count.
pub(crate) fn has_changed(
    before: &Reading,
    now: &Reading,
    once_more: impl FnOnce() -> Option<Reading>,
    written: &[Written],
    volatile: &[String],
) -> bool {
    if before.answer == now.answer {
        return false;
    }
    let (old, new) = (parts(&before.answer, volatile), parts(&now.answer, volatile));
    let elapsed = now.at.saturating_sub(before.at) as f64 / 1000.0;
    let is_clock = |place: &String| {
        old.get(place).zip(new.get(place)).is_some_and(|(old, new)| has_ticked(old, new, elapsed))
    };
    let mut places: Vec<&String> = old.keys().chain(new.keys()).collect();
    places.retain(|place| old.get(*place) != new.get(*place) && !is_clock(place));
    if !places.is_empty()
        && let Some(third) = once_more()
    {
        let third = parts(&third.answer, volatile);
        places.retain(|place| third.get(*place) == new.get(*place));
    }
    // A write that was not followed by a fresh read, or went through another server, shows by its values.
    let (was, is) = (before.answer.to_lowercase(), now.answer.to_lowercase());
    let is_own = |(at, value): &Written| {
        let name = value.rsplit('/').next().unwrap_or(value);
        *at >= before.at
            && name.len() > 2
            && (mentions(&was, name) || mentions(&is, name))
            && was.matches(name).count() != is.matches(name).count()
    };
    !places.is_empty() && !written.iter().any(is_own)
}

fn parts(answer: &str, volatile: &[String]) -> Parts {
    let mut parts = Parts::new();
    let mut waiting = vec![(String::new(), structure(answer.trim()).unwrap_or_else(|| answer.into()))];
    while let Some((place, value)) = waiting.pop() {
        match value {
            Value::Object(fields) => {
                let kept = fields.into_iter().filter(|(key, _)| !is_volatile(key, volatile));
                waiting.extend(kept.map(|(key, field)| (format!("{place}/{key}"), field)));
            }
            Value::Array(items) => waiting.extend((0..).map(|index| format!("{place}/{index}")).zip(items)),
            Value::String(text) => {
                let is_kept = |line: &&str| {
                    line.split_once(": ").is_none_or(|(label, _)| {
                        label.len() > MAX_LABEL_BYTES || !is_volatile(label.trim(), volatile)
                    })
                };
                let lines = text.split_inclusive('\n').filter(is_kept);
                for (index, word) in lines.flat_map(|line| line.split_inclusive(' ')).enumerate() {
                    parts.insert(format!("{place} {index}"), word.to_owned());
                }
            }
            other => _ = parts.insert(place, other.to_string()),
        }
    }
    parts
}

fn is_volatile(name: &str, own: &[String]) -> bool {
    let usual = pattern!(
        r"^(x )?((request|trace|correlation|response|span) id|nonce|now|elapsed.*|took.*|latency.*|uptime.*",
        r"|(server|current|response|query|execution) time.*|(last )?accessed( at)?|atime|rate ?limit.*",
        r"|(fetched|retrieved|generated|served|queried|checked) at|(next )?(page token|cursor))$",
    );
    own.iter().any(|it| it == name) || usual.is_match(&name_words(name).join(" "))
}

/// Whether the two are times that lie as far apart as the two reads do.
fn has_ticked(old: &str, new: &str, elapsed: f64) -> bool {
    let seconds = |text: &str| {
        if let Some(clock) = pattern!(r"([0-9]{2}):([0-9]{2}):([0-9]{2})").captures(text) {
            let (_, parts) = clock.extract::<3>();
            return parts.iter().try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?));
        }
        let number: f64 = text.trim().parse().ok()?;
        let seconds = if number > 1e12 { number / 1000.0 } else { number };
        ((seconds * 1000.0 - crate::clock::now_ms() as f64).abs() < A_DAY * 1000.0).then_some(seconds)
    };
    let is_same_day = old.split(['T', ':']).next() == new.split(['T', ':']).next() || !old.contains('T');
    is_same_day
        && seconds(old).zip(seconds(new)).is_some_and(|(old, new)| (new - old - elapsed).abs() <= CLOCK_SLACK)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::call::Call;
    use crate::definitions::Definitions;
    use crate::policy::Policy;

    fn changed(answers: [&str; 3], written: &str) -> bool {
        let call = Call::new(Definitions::default().get("get", &Policy::default()), Value::Null);
        let at = |answer: &str, at| Reading { call: call.clone(), answer: answer.to_owned(), at };
        has_changed(
            &at(answers[0], 1000),
            &at(answers[1], 61_000),
            || Some(at(answers[2], 61_000)),
            &[(2000, written.to_owned())],
            &[],
        )
    }

    #[test]
    fn only_what_somebody_else_changed_counts() {
        assert!(changed(["price 5", "price 6", "price 6"], ""));
        assert!(changed(["price 5, read 1", "price 6, read 2", "price 6, read 3"], ""));
        assert!(!changed(["price 5, read 1", "price 5, read 2", "price 5, read 3"], ""));
        assert!(!changed(
            [r#"{"a":1,"requestId":"x"}"#, r#"{"requestId":"y","a":1}"#, r#"{"a":1,"requestId":"y"}"#],
            ""
        ));
        assert!(!changed(["as of 10:00:00", "as of 10:01:01", "as of 10:01:01"], ""));
        assert!(changed(["meet at 10:00:00", "meet at 10:30:00", "meet at 10:30:00"], ""));
        assert!(!changed(["a.txt", "a.txt b.txt", "a.txt b.txt"], "/notes/b.txt"));
    }
}
