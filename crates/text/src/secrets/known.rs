//! Values that are known to be secret, found again wherever they turn up.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use serde_json::Value;

use super::find::{merged, shaped};
use super::values::{is_placeholder, speaks_of_a_secret};
use super::{
    Confidence, FoundSecret, Naming, Syntax, find, in_command, is_distinctive, is_path, looks_random, naming,
    parts, replace,
};
use crate::encodings::{Unescaped, encoded_words, spellings};

pub const REDACTED: &str = "[redacted]";

/// A shorter value would match all over ordinary text.
const MIN_LENGTH: usize = 6;
/// Of the values that texts revealed, the newest this many are kept.
const MAX_LEARNT: usize = 1024;
/// The start or the end of a token is known by this much of it, since long texts are cut.
const FRAGMENT_LENGTH: usize = 12;
/// A shorter word is not decoded, as too many ordinary ones would be.
const MIN_ENCODED: usize = 12;
/// How many layers of escapes and encodings are undone.
const MAX_LAYERS: usize = 3;

/// A set of secrets, each with its name. `Debug` shows the names alone.
#[derive(Clone, Default)]
pub struct Secrets {
    given: Vec<Secret>,
    learnt: VecDeque<Secret>,
    /// Built when it is first needed after a change.
    matcher: OnceLock<Matcher>,
}

/// A secret's value, and the name that it is reported under.
#[derive(Clone)]
struct Secret {
    name: String,
    value: String,
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.iter().map(|(name, _)| name)).finish()
    }
}

/// Searches a text for every form of every secret at once.
#[derive(Clone)]
struct Matcher {
    finder: Option<AhoCorasick>,
    /// By the finder's pattern: the index of its secret, and which form of it that is.
    forms: Vec<(usize, Form)>,
}

/// How a secret is written in one of a [`Matcher`]'s patterns.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Plain,
    Encoded,
    Fragment,
}

impl Secrets {
    pub fn is_empty(&self) -> bool {
        self.given.is_empty() && self.learnt.is_empty()
    }

    /// Adds a value as it is, whatever it looks like.
    pub fn insert(&mut self, name: &str, value: &str) {
        if value.len() >= MIN_LENGTH && self.given.iter().all(|known| known.value != value) {
            self.given.push(Secret { name: name.to_owned(), value: value.to_owned() });
            self.matcher.take();
        }
    }

    /// Adds the secrets that a variable or a header holds, but for one that is an ordinary word.
    pub fn add_variable(&mut self, name: &str, value: &str) {
        self.insert_parts(name, parts(name, value));
    }

    /// Adds the secrets that a command line holds.
    pub fn add_command(&mut self, words: &[String]) {
        for (word, found) in words.iter().zip(in_command(words)) {
            for secret in found.iter().filter(|it| !it.is_part_of_a_name(word)) {
                self.insert_parts(&secret.name, parts("secret", &word[secret.range.clone()]));
            }
        }
    }

    /// Adds the parts that can be hidden everywhere without hiding ordinary words. A given secret may be
    /// shorter than one that is guessed, if it has a digit.
    fn insert_parts(&mut self, name: &str, parts: Vec<String>) {
        for part in parts {
            if is_distinctive(&part) || part.contains(|it: char| it.is_ascii_digit()) {
                self.insert(name, &part);
            }
        }
    }

    /// Remembers a value that was revealed. Returns whether it is new.
    pub fn remember(&mut self, name: &str, value: &str) -> bool {
        let is_new = is_distinctive(value) && self.iter().all(|(_, known)| known != value);
        if is_new {
            self.learnt.truncate(MAX_LEARNT - 1);
            self.learnt.push_front(Secret { name: name.to_owned(), value: value.to_owned() });
            self.matcher.take();
        }
        is_new
    }

    /// Remembers the secrets that a text writes out, as a settings file does. Returns the new ones, with
    /// their names.
    pub fn learn(&mut self, text: &str) -> Vec<(String, String)> {
        let mut found = revealed(text);
        found.retain(|(name, value)| self.remember(name, value));
        found
    }

    /// Each name and value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.given.iter().chain(&self.learnt).map(|it| (it.name.as_str(), it.value.as_str()))
    }

    /// The names of the known secrets and the keys that `text` holds whole, in any encoding.
    pub fn names_in(&self, text: &str) -> Vec<String> {
        let found = self.locate(text, true, MAX_LAYERS).into_iter();
        found.filter(|it| it.confidence == Confidence::High).map(|it| it.name).collect()
    }

    /// The text with `$NAME` in place of each known secret, and nothing else changed.
    pub fn mask<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let is_a_name = |name: &str| name.chars().all(|it| it.is_ascii_alphanumeric() || "_-.".contains(it));
        replaced(text, self.known_in(text), |found| {
            if is_a_name(&found.name) { format!("${}", found.name) } else { REDACTED.to_owned() }
        })
    }

    /// The text without the known secrets, and with nothing else changed.
    pub fn hide<'t>(&self, text: &'t str) -> Cow<'t, str> {
        replaced(text, self.known_in(text), |_| REDACTED.to_owned())
    }

    /// The text without the known secrets, and without those that it writes out.
    pub fn redact<'t>(&self, text: &'t str) -> Cow<'t, str> {
        replaced(text, self.all_in(text), |_| REDACTED.to_owned())
    }

    /// Where the known secrets and those that the text writes out stand, in order and without overlap.
    pub fn all_in(&self, text: &str) -> Vec<FoundSecret> {
        let written = find(text, Syntax::Text);
        // A secret that the text names in one place may stand bare in another.
        let mut own = Self::default();
        for found in written.iter().filter(|it| it.confidence == Confidence::High).take(MAX_LEARNT) {
            own.remember(&found.name, &text[found.range.clone()]);
        }
        merged([written, self.locate(text, true, MAX_LAYERS), own.matches(text)].concat())
    }

    /// Applies `change`, such as [`mask`](Self::mask), to each text in `value`, and to each key that is
    /// more than a field's plain name.
    pub fn apply_to_json(&self, value: &mut Value, change: for<'t> fn(&Self, &'t str) -> Cow<'t, str>) {
        let changed = |text: &str| match change(self, text) {
            Cow::Owned(changed) => Some(changed),
            Cow::Borrowed(_) => None,
        };
        let mut waiting = vec![value];
        while let Some(value) = waiting.pop() {
            match value {
                Value::String(text) => {
                    if let Some(changed) = changed(text) {
                        *text = changed;
                    }
                }
                Value::Array(items) => waiting.extend(items),
                Value::Object(fields) => {
                    let is_a_field = |key: &str| key.bytes().all(|it| it.is_ascii_lowercase() || it == b'_');
                    let renamed = |key: &str| if is_a_field(key) { None } else { changed(key) };
                    if fields.keys().any(|key| renamed(key).is_some()) {
                        let old = std::mem::take(fields).into_iter();
                        fields.extend(old.map(|(key, field)| (renamed(&key).unwrap_or(key), field)));
                    }
                    waiting.extend(fields.values_mut());
                }
                _ => {}
            }
        }
    }

    /// Redacts data such as a call's arguments, where all that stands under a secret's name goes too.
    pub fn redact_data(&self, value: &mut Value) {
        let mut own = Self::default();
        for (name, field) in named_fields(value) {
            let text = field.as_str().map_or_else(|| field.to_string(), str::to_owned);
            if naming(&name) == Naming::Secret && !is_path(&text)
                || field.is_number() && !self.names_in(&text).is_empty()
            {
                own.add_variable(&name, &text);
                *field = REDACTED.into();
            }
        }
        self.apply_to_json(value, Self::redact);
        own.apply_to_json(value, Self::hide);
    }

    /// Remembers what stands under a secret's name in data such as a call's arguments.
    pub fn learn_data(&mut self, value: &Value) {
        for (name, field) in named_fields(&mut value.clone()) {
            let text = field.as_str().map_or_else(|| field.to_string(), str::to_owned);
            if naming(&name) == Naming::Secret {
                for part in parts(&name, &text) {
                    self.remember(&name, &part);
                }
            } else {
                self.learn(&text);
            }
        }
    }

    fn known_in(&self, text: &str) -> Vec<FoundSecret> {
        if self.is_empty() { Vec::new() } else { self.locate(text, false, MAX_LAYERS) }
    }

    /// Where the known secrets stand, under up to `layers` of escapes and encodings.
    fn locate(&self, text: &str, with_keys: bool, layers: usize) -> Vec<FoundSecret> {
        let mut found = self.matches(text);
        if with_keys {
            found.extend(shaped(text));
        }
        if layers == 0 || text.len() < MIN_LENGTH {
            return found;
        }
        let unescaped = Unescaped::of(text);
        if unescaped.count() > 0 {
            let inner = self.locate(&unescaped.text, with_keys, layers - 1).into_iter();
            found.extend(inner.map(|it| FoundSecret { range: unescaped.source_of(it.range), ..it }));
        }
        for (range, plain) in encoded_words(text, MIN_ENCODED) {
            let inner = self.locate(&plain, with_keys, layers - 1).into_iter().max_by_key(|it| it.confidence);
            found.extend(inner.map(|it| FoundSecret { range, ..it }));
        }
        found
    }

    fn matches(&self, text: &str) -> Vec<FoundSecret> {
        if self.is_empty() {
            return Vec::new();
        }
        let matcher = self.matcher.get_or_init(|| Matcher::of(self.iter().map(|(_, value)| value)));
        let mut found: Vec<FoundSecret> = Vec::new();
        for hit in matcher.finder.iter().flat_map(|finder| finder.find_iter(text)) {
            let (index, form) = matcher.forms[hit.pattern().as_usize()];
            let (name, value) = self.iter().nth(index).unwrap_or_default();
            // A text may have been put in lower case, but an ordinary word in another case is another word.
            if form == Form::Plain && !is_distinctive(value) && text[hit.range()] != *value {
                continue;
            }
            let is_covered = found.last().is_some_and(|last| hit.end() <= last.range.end);
            let range =
                if form == Form::Plain || is_covered { hit.range() } else { whole_word(text, hit.range()) };
            let confidence = if form == Form::Fragment { Confidence::Medium } else { Confidence::High };
            if !is_covered || found.last().is_some_and(|last| last.confidence < confidence) {
                found.push(FoundSecret::new(name, range, confidence));
            }
        }
        found
    }
}

impl Matcher {
    fn of<'a>(values: impl Iterator<Item = &'a str>) -> Self {
        let mut patterns = Vec::new();
        let mut forms = Vec::new();
        for (index, value) in values.enumerate() {
            // A form's field has a plus for a space.
            let mut own = vec![(value.to_owned(), Form::Plain), (value.replace(' ', "+"), Form::Plain)];
            own.extend(spellings(value).into_iter().map(|it| (it, Form::Encoded)));
            if looks_random(value) && value.is_ascii() && !value.contains([' ', ':']) {
                let ends =
                    [value.get(..FRAGMENT_LENGTH), value.get(value.len().saturating_sub(FRAGMENT_LENGTH)..)];
                own.extend(ends.into_iter().flatten().map(|end| (end.to_owned(), Form::Fragment)));
            }
            for (pattern, form) in own {
                patterns.push(pattern);
                forms.push((index, form));
            }
        }
        // As a DFA, it would take megabytes.
        let finder = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .match_kind(MatchKind::LeftmostLongest)
            .build(patterns);
        Self { finder: finder.ok(), forms }
    }
}

/// The secrets that a text surely writes out, each with its name.
pub fn revealed(text: &str) -> Vec<(String, String)> {
    let mut all = Vec::new();
    let lines = text.split_inclusive('\n').take(if text.contains('\\') { usize::MAX } else { 0 });
    let escaped: String = lines.filter(|line| line.contains('\\')).collect();
    let unescaped = Some(Unescaped::of(&escaped)).filter(|it| it.count() > 0);
    for text in [text].into_iter().chain(unescaped.as_ref().map(|it| it.text.as_str())) {
        let sure = find(text, Syntax::Text).into_iter().filter(|found| found.confidence == Confidence::High);
        for found in sure.take(MAX_LEARNT) {
            let value = &text[found.range.clone()];
            all.extend(parts("secret", value).into_iter().map(|part| (found.name.clone(), part)));
            // A short or plain password is known again by the user's name before it.
            let lead = &text[..found.range.start];
            let login =
                lead.strip_suffix(':').and_then(|it| it.rsplit([' ', '\n']).next()?.rsplit_once("://"));
            if let Some((_, user)) = login.filter(|_| text[found.range.end..].starts_with('@'))
                && !is_distinctive(value)
                && !is_placeholder(value)
                && !speaks_of_a_secret(value)
            {
                all.push((found.name.clone(), format!("//{user}:{value}@")));
            }
        }
    }
    all
}

/// The token or the run of base64 that `range` lies in.
fn whole_word(text: &str, range: Range<usize>) -> Range<usize> {
    let is_inside = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+_-".contains(byte);
    let before = text.as_bytes()[..range.start].iter().rev().take_while(is_inside).count();
    let after = text.as_bytes()[range.end..].iter().take_while(is_inside).count();
    range.start - before..range.end + after
}

fn replaced<'t>(
    text: &'t str,
    found: Vec<FoundSecret>,
    stand_in: impl FnMut(&FoundSecret) -> String,
) -> Cow<'t, str> {
    if found.is_empty() { text.into() } else { replace(text, &merged(found), stand_in).into() }
}

/// Each text and number in `value`, with the name that speaks for it: a secret's name above it, or else its
/// own.
fn named_fields(value: &mut Value) -> Vec<(String, &mut Value)> {
    let mut fields = Vec::new();
    let mut waiting = vec![(String::new(), value)];
    while let Some((name, value)) = waiting.pop() {
        match value {
            Value::String(_) | Value::Number(_) => fields.push((name, value)),
            Value::Array(items) => waiting.extend(items.iter_mut().map(|item| (name.clone(), item))),
            Value::Object(inner) => {
                // As in a list of `{"name": …, "value": …}`.
                let label = ["name", "key", "Name", "Key"].iter().find_map(|key| inner.get(*key)?.as_str());
                let label = label.filter(|it| naming(it) == Naming::Secret).map(str::to_owned);
                let is_inherited =
                    naming(&name) == Naming::Secret && !crate::pattern!(r"(?i)credential").is_match(&name);
                for (key, field) in inner {
                    let own = match &label {
                        Some(label) if key.eq_ignore_ascii_case("value") => label,
                        _ if is_inherited => &name,
                        _ => key,
                    };
                    waiting.push((own.clone(), field));
                }
            }
            _ => {}
        }
    }
    fields
}
