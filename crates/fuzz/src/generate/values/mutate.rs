//! Small structural changes that keep arguments valid.

use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::{Map, Value};
use toolcanary_contract::schema::{Position, Schema, Shape};

use super::build::{Builder, Hint};
use super::hosts::{HostContext, starts_with_reserved};
use super::keys::{is_declared, undeclared_first};
use super::numbers;
use super::parts::{Part, parts};
use super::text::MAX_LENGTH;
use crate::input::Rng;

/// Most random changes break the schema, so each mutation gets this many tries.
const ATTEMPTS: usize = 16;
/// Mutants are mutated again, and must not grow without end.
const MAX_GROWN_LIST: usize = 64;
/// How often a part is built anew, and not edited. For the whole it is rare, since that loses all that worked.
const REBUILD_SHARE: f64 = 0.2;
const REBUILD_SHARE_OF_WHOLE: f64 = 0.05;
/// Characters that parsers treat specially, and that start no command.
const PIECES: &[&str] = &[
    " ", ".", "/", "-", "_", ",", ":", "=", "*", "?", "%", "#", "\"", "'", "\\", "[", "{", "0", "A", "é",
    "😀",
];

/// `base` after one to three mutations, valid and different from it. `None` if no such change was found.
pub fn mutate(schema: &Schema, base: &Value, rng: &mut Rng, words: &[String], hint: Hint) -> Option<Value> {
    let mut mutator = Mutator { builder: Builder::random(schema, hint, rng), words };
    let mut latest = None;
    for _ in 0..rng.random_range(1..=3) {
        let current = latest.as_ref().unwrap_or(base);
        let parts = parts(schema, current);
        let changed = (0..ATTEMPTS).find_map(|_| {
            let part = parts.choose(rng)?;
            let new = mutator.change(part).filter(|new| new != part.value)?;
            Some(part.replaced_in(current, new)).filter(|whole| whole != base && schema.is_valid(whole))
        });
        latest = changed.or(latest);
    }
    latest
}

/// Changes one part of a value. It draws on `words` for new text and numbers.
struct Mutator<'a> {
    builder: Builder<'a>,
    words: &'a [String],
}

impl Mutator<'_> {
    fn below(&mut self, bound: usize) -> usize {
        self.builder.rng.random_range(0..bound.max(1))
    }

    fn change(&mut self, part: &Part) -> Option<Value> {
        let at = &part.position;
        let rebuild_share = if at.0.is_empty() { REBUILD_SHARE_OF_WHOLE } else { REBUILD_SHARE };
        let rebuild = self.builder.rng.random_bool(rebuild_share);
        // Building anew is what reaches another enum value, another branch, and null.
        match (part.value, part.shape().filter(|shape| shape.choices.is_none() && !rebuild)) {
            (Value::Object(object), Some(shape)) => self.change_object(part, shape, object.clone()),
            (Value::Array(items), Some(shape)) => self.change_list(shape, at, items.clone()),
            (Value::String(text), Some(shape)) => Some(self.change_text(shape, at, text)?.into()),
            (Value::Number(number), Some(shape)) => self.change_number(shape, number.as_f64()?),
            _ => self.builder.value(&part.nodes, at, std::slice::from_ref(part.value)).ok(),
        }
    }

    fn change_object(&mut self, part: &Part, shape: &Shape, mut object: Map<String, Value>) -> Option<Value> {
        let at = &part.position;
        let optional: Vec<_> =
            object.keys().filter(|key| !shape.limits.required.contains(key)).cloned().collect();
        let absent: Vec<_> = shape.properties.iter().filter(|name| !object.contains_key(*name)).collect();
        match self.below(if shape.keys.is_empty() { 3 } else { 5 }) {
            0 => {
                object.shift_remove(optional.choose(&mut self.builder.rng)?);
            }
            1 | 2 => {
                let name = absent.choose(&mut self.builder.rng)?;
                if !self.builder.add_property(shape, at, &mut object, name) {
                    return None;
                }
            }
            3 => {
                if !self.builder.add_entry(shape, at, &mut object) {
                    return None;
                }
            }
            _ => {
                let key = optional.choose(&mut self.builder.rng).filter(|key| !is_declared(shape, key))?;
                let value = object.shift_remove(key)?;
                object.insert(self.change_text(&Shape::default(), at, key)?, value);
            }
        }
        // The builder adds what the change has made necessary, and in this state nothing else.
        self.builder.closing = true;
        let completed = self.builder.object(&part.nodes, shape, at, undeclared_first(shape, object));
        self.builder.closing = false;
        completed.ok()
    }

    fn change_list(&mut self, shape: &Shape, at: &Position, mut items: Vec<Value>) -> Option<Value> {
        let index = self.below(items.len());
        match self.below(6) {
            0 => items.truncate(shape.limits.min_items),
            1 if !items.is_empty() => {
                items.remove(index);
            }
            2 => items.reverse(),
            _ if items.len() >= MAX_GROWN_LIST => items.truncate(index),
            3 => items.push(items.get(index)?.clone()),
            _ => {
                let wanted = items.len() + 1 + self.below(3);
                return self.builder.list(shape, at, items.into_iter().map(Some).collect(), wanted).ok();
            }
        }
        Some(items.into())
    }

    fn change_number(&mut self, shape: &Shape, old: f64) -> Option<Value> {
        let step = shape.limits.multiple_of.first().copied().unwrap_or(1.0);
        let nearby = [old + step, old - step, -old, old * 2.0, (old / 2.0).trunc()];
        let word = self.words.choose(&mut self.builder.rng).and_then(|word| word.parse::<f64>().ok());
        let nearby = nearby.into_iter().chain(word).filter(|number| number.is_finite()).map(numbers::number);
        let candidates: Vec<_> = nearby.chain(numbers::edges(shape)).collect();
        candidates.choose(&mut self.builder.rng).cloned()
    }

    fn change_text(&mut self, shape: &Shape, at: &Position, old: &str) -> Option<String> {
        let mut cut = || old.floor_char_boundary(self.below(old.len() + 1));
        let (one, other) = (cut(), cut());
        let (start, end) = (one.min(other), one.max(other));
        let (head, middle, tail) = (&old[..start], &old[start..end], &old[end..]);
        let piece = *PIECES.choose(&mut self.builder.rng)?;
        let word = self.words.choose(&mut self.builder.rng).map_or(piece, String::as_str);
        // An edit within a bare host would name another one, and nothing afterwards could tell.
        let names_host = starts_with_reserved(old);
        let edited = match self.below(if names_host { 2 } else { 9 }) {
            0 | 1 => word.to_owned(),
            2 => format!("{old}{word}"),
            3 => format!("{word}{old}"),
            4 => format!("{head}{word}{tail}"),
            5 => format!("{head}{piece}{middle}{tail}"),
            6 => format!("{head}{tail}"),
            7 => format!("{head}{middle}{middle}{tail}"),
            _ => format!("{head}{}{tail}", middle.to_uppercase()),
        };
        (edited.len() <= MAX_LENGTH).then(|| HostContext::of(shape, at).harmless(&edited))
    }
}
