//! What an expression may hold when the code runs.
//!
//! A value is a few possible texts. A part of a text that is not known is a hole: one character from a private
//! plane of Unicode, whose number says where that part came from. So an origin follows its data through any
//! joining of texts, and into a command line that is then parsed in its turn.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::code::act::Origin;

/// A hole of no origin that matters.
pub const UNKNOWN: char = '\u{f0000}';
const LAST_HOLE: char = '\u{ffffd}';
/// Past these bounds, a value keeps its holes and loses its texts.
const MAX_TEXTS: usize = 32;
const MAX_TEXT_BYTES: usize = 256 << 10;
const MAX_BYTES_OF_SEVERAL: usize = 4 << 10;
const MAX_SIZE: usize = 2000;
/// A hole costs as much to follow as so many bytes of text.
const BYTES_PER_HOLE: usize = 128;
const MIN_BLOB_BYTES: usize = 24;
const MIN_BLOB_NUMBERS: usize = 5;

pub fn is_hole(character: char) -> bool {
    (UNKNOWN..=LAST_HOLE).contains(&character)
}

/// The text with `…` for each run of holes.
pub fn shown(text: &str) -> String {
    toolcanary_text::pattern!(r"[\u{f0000}-\u{ffffd}]+").replace_all(text, "…").into_owned()
}

/// An element or an argument, with its key if it has one.
pub type Entry = (Option<Rc<str>>, Value);

/// The default is no value at all, which adds nothing to another.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Value {
    texts: Vec<Rc<str>>,
    entries: Option<Rc<[Entry]>>,
    fields: Vec<(&'static str, Value)>,
    /// Each hole in its texts and entries that has an origin, in order.
    holes: Vec<char>,
    /// How many values it holds, at any depth.
    size: usize,
    /// The dotted name of what a library provides, with `()` for what a call gave: `socket.socket()`.
    pub name: Option<Rc<str>>,
    /// The index of a function of the skill.
    pub function: Option<usize>,
    /// Whether the code holds its text in an encoded form.
    pub is_decoded: bool,
    /// Whether it was made from a blob that the code holds.
    is_from_a_blob: bool,
}

impl Value {
    pub fn unknown() -> Self {
        Self::hole(UNKNOWN)
    }

    pub fn hole(hole: char) -> Self {
        Self::text(hole.encode_utf8(&mut [0; 4]) as &str)
    }

    pub fn text(text: impl Into<Rc<str>>) -> Self {
        let text = text.into();
        let mut value = Self::default();
        value.add_holes(holes_in(&text));
        value.texts.push(text);
        value
    }

    /// The text of one of the skill's own files, which may hold a blob anywhere.
    pub fn shipped(text: &str) -> Self {
        let value = if text.len() <= MAX_TEXT_BYTES { Self::text(text) } else { Self::unknown() };
        Self { is_from_a_blob: true, ..value }
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    pub fn decoded(self) -> Self {
        Self { is_decoded: true, ..self }
    }

    pub fn list(elements: impl IntoIterator<Item = Self>) -> Self {
        Self::default().with_entries(elements.into_iter().map(|it| (None, it)))
    }

    pub fn with_entries(mut self, more: impl IntoIterator<Item = Entry>) -> Self {
        let mut entries = self.entries().to_vec();
        for (key, value) in more {
            self.size += 1 + value.size;
            self.add_holes(value.holes.iter().copied());
            entries.push((key, value));
        }
        self.entries = Some(entries.into());
        if self.size > MAX_SIZE { self.opaque() } else { self }
    }

    fn add_holes(&mut self, holes: impl Iterator<Item = char>) {
        for hole in holes {
            if let Err(at) = self.holes.binary_search(&hole) {
                self.holes.insert(at, hole);
            }
        }
    }

    /// How much work it is to make it, in bytes.
    pub fn weight(&self) -> usize {
        self.size + BYTES_PER_HOLE * self.holes.len() + self.bytes()
    }

    fn bytes(&self) -> usize {
        self.texts.iter().map(|it| it.len()).sum()
    }

    /// An object with one more field, which is no part of its data.
    pub fn with_field(mut self, key: &'static str, value: Self) -> Self {
        self.fields.push((key, value.as_text()));
        self
    }

    /// Any one of the values.
    pub fn either(values: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Self::default();
        for value in values {
            if all == Self::default() {
                all = value;
                continue;
            }
            if value.entries.is_some() && value.entries != all.entries {
                all = all.with_entries(value.entries().iter().cloned());
            }
            all.add_holes(value.holes.into_iter());
            for text in value.texts {
                all.add(text);
            }
            if all.name.is_none() {
                (all.name, all.fields) = (value.name, value.fields);
            }
            all.function = all.function.or(value.function);
            all.is_decoded |= value.is_decoded;
            all.is_from_a_blob |= value.is_from_a_blob;
        }
        all
    }

    /// Its holes must have been added.
    fn add(&mut self, text: Rc<str>) {
        if self.texts.contains(&text) {
            return;
        }
        let room = if self.texts.is_empty() { MAX_TEXT_BYTES } else { MAX_BYTES_OF_SEVERAL };
        if self.texts.len() < MAX_TEXTS && self.bytes() + text.len() <= room {
            self.texts.push(text);
        } else {
            self.texts.truncate(MAX_TEXTS);
            self.texts.retain(|it| !it.chars().all(is_hole));
            self.texts.push(self.opaque_text());
        }
    }

    fn opaque_text(&self) -> Rc<str> {
        String::from_iter([UNKNOWN].iter().chain(&self.holes)).into()
    }

    /// One after the other. Lists give a longer list.
    pub fn concat(values: impl IntoIterator<Item = Self>) -> Self {
        let values: Vec<Self> = values.into_iter().collect();
        if values.len() == 1 || values.iter().any(|it| it.entries.is_some() && it.texts.is_empty()) {
            let spread = |it: Self| if it.entries.is_some() { it } else { Self::list([it]) };
            return if values.len() == 1 {
                Self::either(values)
            } else {
                Self::either(values.into_iter().map(spread))
            };
        }
        if values.iter().all(|it| it.texts.len() == 1)
            && values.iter().map(Self::bytes).sum::<usize>() <= MAX_TEXT_BYTES
        {
            let whole = Self::text(values.iter().map(|it| &*it.texts[0]).collect::<String>());
            return Self { is_decoded: values.iter().any(|it| it.is_decoded), ..whole };
        }
        let mut whole = Self::text("");
        for value in &values {
            let ends = value.texts();
            whole =
                whole.flat_map(|start| ends.iter().map(|end| format!("{start}{end}")).collect::<Vec<_>>());
            whole.is_decoded |= value.is_decoded;
        }
        whole
    }

    pub fn joined(values: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        let pieces = values.into_iter().flat_map(|it| [Self::text(separator), it.as_text()]);
        Self::concat(pieces.skip(1))
    }

    /// Its possible texts. One that has none has its holes for a text.
    pub fn texts(&self) -> Vec<Rc<str>> {
        if self.texts.is_empty() { vec![self.opaque_text()] } else { self.texts.clone() }
    }

    fn as_text(&self) -> Self {
        Self {
            texts: self.texts(),
            holes: self.holes.clone(),
            is_decoded: self.is_decoded,
            ..Self::default()
        }
    }

    /// Its first text that has no hole.
    pub fn literal(&self) -> Option<&str> {
        self.texts.iter().map(|it| &**it).find(|it| !it.contains(is_hole))
    }

    pub fn flat_map<I: IntoIterator<Item = String>>(&self, mut change: impl FnMut(&str) -> I) -> Self {
        let mut changed = Self { is_decoded: self.is_decoded, ..Self::default() };
        for text in self.texts().iter().flat_map(|it| change(it)) {
            changed.add_holes(holes_in(&text));
            changed.add(text.into());
        }
        changed
    }

    pub fn map(&self, mut change: impl FnMut(&str) -> String) -> Self {
        self.flat_map(|text| [change(text)])
    }

    pub fn entries(&self) -> &[Entry] {
        self.entries.as_deref().unwrap_or_default()
    }

    pub fn is_collection(&self) -> bool {
        self.entries.is_some()
    }

    pub fn get(&self, key: &str) -> Option<Self> {
        if let Some((_, field)) = self.fields.iter().find(|(own, _)| *own == key) {
            return Some(field.clone());
        }
        let mut found = self.entries().iter().filter(|(own, _)| own.as_deref() == Some(key)).peekable();
        found.peek().is_some().then(|| Self::either(found.map(|(_, it)| it.clone())))
    }

    /// The elements of a list and of the lists in it, or else the value itself.
    pub fn elements(&self) -> Vec<Self> {
        if !self.is_collection() {
            return vec![self.clone()];
        }
        let own = (!self.texts.is_empty()).then(|| self.as_text());
        self.entries().iter().flat_map(|(_, it)| it.elements()).chain(own).collect()
    }

    /// Every text and key in it, at any depth.
    pub fn all_texts(&self) -> Vec<Rc<str>> {
        let inner = self.entries().iter().flat_map(|(key, it)| key.clone().into_iter().chain(it.all_texts()));
        self.texts.iter().cloned().chain(inner).collect()
    }

    /// Whether it is, or was made from, a long text with no words or a list of numbers.
    pub fn holds_a_blob(&self) -> bool {
        let is_a_blob = |text: &Rc<str>| {
            text.len() >= MIN_BLOB_BYTES
                && !text[..text.floor_char_boundary(MIN_BLOB_BYTES)].contains([' ', ':', '.', UNKNOWN])
        };
        let inner = self.entries().iter().flat_map(|(_, it)| &it.texts);
        let mut texts = self.texts.iter().chain(inner).take(MIN_BLOB_NUMBERS);
        let numbers = texts.clone().filter(|it| it.starts_with(|first: char| first.is_ascii_digit())).count();
        self.is_from_a_blob || self.is_decoded || numbers == MIN_BLOB_NUMBERS || texts.any(is_a_blob)
    }

    /// Something that is made from it in an unknown way.
    pub fn opaque(&self) -> Self {
        Self::derived([self])
    }

    pub fn derived<'a>(values: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut derived = Self::default();
        for value in values {
            derived.add_holes(value.holes.iter().copied());
            derived.is_from_a_blob |= value.holds_a_blob();
        }
        derived.texts.push(derived.opaque_text());
        derived
    }
}

fn holes_in(text: &str) -> impl Iterator<Item = char> {
    /// Every character of the holes' plane starts with this byte.
    const LEAD: u8 = 0xF3;
    let candidates = memchr::memchr_iter(LEAD, text.as_bytes()).filter_map(|at| text[at..].chars().next());
    candidates.filter(|it| is_hole(*it) && *it != UNKNOWN)
}

/// The origin of each hole.
#[derive(Default)]
pub struct Holes {
    origins: Vec<Origin>,
    by_origin: FxHashMap<Origin, char>,
}

impl Holes {
    pub fn of(&mut self, origin: Origin) -> Value {
        Value::hole(self.character(origin))
    }

    fn character(&mut self, origin: Origin) -> char {
        *self.by_origin.entry(origin).or_insert_with_key(|origin| {
            self.origins.push(origin.clone());
            (UNKNOWN..=LAST_HOLE).nth(self.origins.len()).unwrap_or(UNKNOWN)
        })
    }

    fn origin(&self, hole: char) -> Option<&Origin> {
        self.origins.get((hole as usize).checked_sub(UNKNOWN as usize + 1)?)
    }

    pub fn origins(&self, value: &Value) -> Vec<Origin> {
        value.holes.iter().filter_map(|hole| self.origin(*hole)).cloned().collect()
    }

    /// A part of the value. Of the environment that is still any variable, unless `name` says which.
    pub fn part_of(&mut self, value: &Value, name: Option<&str>) -> Value {
        let mut text = String::from(UNKNOWN);
        for origin in self.origins(value) {
            let part = match (origin, name) {
                (Origin::File(path), _) => Origin::PartOfFile(path),
                (Origin::Environment, Some(_)) => continue,
                (other, _) => other,
            };
            text.push(self.character(part));
        }
        Value { is_from_a_blob: value.holds_a_blob(), ..Value::text(text) }
    }
}
