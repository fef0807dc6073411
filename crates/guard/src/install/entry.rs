//! Edits a server's entry in JSON with comments or in TOML, and leaves every other byte as it is.

use std::path::Path;

use serde_json::Value;
use toml_edit::{DocumentMut, Item, Key, TableLike};

use super::json::JsonEntry;

pub(super) enum Config {
    Json(String),
    Toml(DocumentMut),
}

pub(super) trait Entry {
    fn value(&self) -> Value;
    fn set_text(&mut self, key: &str, text: &str);
    fn rename(&mut self, key: &str, to: &str);
    fn remove(&mut self, key: &str);
    /// Puts `words` in the place of `count` of its `args`.
    fn splice_args(&mut self, at: usize, count: usize, words: &[String]);

    fn program_key(&self) -> &'static str {
        if self.value().get("command").is_none() && self.value().get("path").is_some() {
            "path"
        } else {
            "command"
        }
    }
}

impl Config {
    /// An error does not quote the file, which may hold secrets.
    pub fn parse(file: &Path, text: &str) -> Result<Self, String> {
        match file.extension().is_some_and(|it| it == "toml") {
            true => {
                text.parse().map(Self::Toml).map_err(|error: toml_edit::TomlError| error.message().to_owned())
            }
            false => Ok(Self::Json(text.to_owned())),
        }
    }

    pub fn entry(&mut self, pointer: &str) -> Option<Box<dyn Entry + '_>> {
        let mut keys = pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~"));
        Some(match self {
            Self::Json(text) => Box::new(JsonEntry::find(text, keys.collect())?),
            Self::Toml(root) => Box::new(
                keys.try_fold(root.as_item_mut(), |item, key| item.get_mut(key))?.as_table_like_mut()?,
            ),
        })
    }

    pub fn to_text(&self) -> String {
        match self {
            Self::Json(text) => text.clone(),
            Self::Toml(root) => root.to_string(),
        }
    }
}

impl Entry for &mut dyn TableLike {
    fn value(&self) -> Value {
        let mut table = toml_edit::Table::new();
        table.extend(self.iter().map(|(key, item)| (key, item.clone())));
        toml::from_str(&DocumentMut::from(table).to_string()).unwrap_or_default()
    }

    fn set_text(&mut self, key: &str, text: &str) {
        if let Some(value) = self.get_mut(key).and_then(Item::as_value_mut) {
            let decor = value.decor().clone();
            *value = text.into();
            *value.decor_mut() = decor;
        }
    }

    /// All go out and in again, so that it keeps its place.
    fn rename(&mut self, key: &str, to: &str) {
        let all: Vec<(Key, Item)> =
            self.iter().filter_map(|(name, item)| Some((self.key(name)?.clone(), item.clone()))).collect();
        self.clear();
        for (own, item) in all {
            let own =
                if own.get() == key { Key::new(to).with_leaf_decor(own.leaf_decor().clone()) } else { own };
            self.entry_format(&own).or_insert(item);
        }
    }

    fn remove(&mut self, key: &str) {
        TableLike::remove(*self, key);
    }

    fn splice_args(&mut self, at: usize, count: usize, words: &[String]) {
        let Some(args) =
            self.entry("args").or_insert(toml_edit::value(toml_edit::Array::new())).as_array_mut()
        else {
            return;
        };
        // What stands before the first word, a comment or nothing, stays at the front.
        let first = args.get(0).and_then(|it| it.decor().prefix().cloned()).unwrap_or_default();
        args.get_mut(0).into_iter().for_each(|it| it.decor_mut().set_prefix(" "));
        (0..count.min(args.len().saturating_sub(at))).for_each(|_| drop(args.remove(at)));
        words.iter().enumerate().for_each(|(index, word)| {
            args.insert_formatted(at + index, toml_edit::Value::from(word).decorated(" ", ""))
        });
        args.get_mut(0).into_iter().for_each(|it| it.decor_mut().set_prefix(first.clone()));
    }
}
