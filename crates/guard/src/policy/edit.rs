//! Adds entries to a policy's text, and keeps all that it holds, comments included.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, Value};
use toolcanary_text::{toml_comment, toml_string};

use super::confine::{ServerTable, key_of};
use crate::error::Error;

/// A policy that is being changed.
#[derive(Default)]
pub struct PolicyText {
    document: DocumentMut,
    ends_lines_as_windows_does: bool,
}

impl PolicyText {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let document = text.parse().map_err(|error| Error::Input(format!("{error}")))?;
        Ok(Self { document, ends_lines_as_windows_does: text.contains("\r\n") })
    }

    /// Whether it has the table or the key at this path.
    pub fn has(&self, path: &[&str]) -> bool {
        self.item(path).is_some()
    }

    fn item(&self, path: &[&str]) -> Option<&Item> {
        path.iter().try_fold(self.document.as_item(), |item, key| item.get(key))
    }

    /// The keys of its `[servers.NAME]` tables.
    pub fn servers(&self) -> Vec<String> {
        let servers = self.item(&["servers"]).and_then(Item::as_table_like);
        servers.into_iter().flat_map(|it| it.iter()).map(|(key, _)| key.to_owned()).collect()
    }

    /// The key of the table that a guard of this name and command would take.
    pub(crate) fn key_for(&self, name: &str, command: &[String]) -> Option<String> {
        #[derive(Deserialize)]
        struct Tables {
            servers: BTreeMap<String, ServerTable>,
        }
        let Tables { servers } = toml::from_str(&self.document.to_string()).ok()?;
        key_of(&servers, Some(name), command).cloned()
    }

    /// Makes the table at this path unless it is there. A new one has `remarks` above it.
    pub(crate) fn add_table(&mut self, path: &[&str], remarks: &[String]) -> Result<(), Error> {
        let (is_new, remarks) = (!self.has(path), remarks.iter().map(|it| toml_comment(it) + "\n"));
        if let Some(table) = self.table(path)?.as_table_mut().filter(|_| is_new) {
            table.set_implicit(false);
            table.decor_mut().set_prefix(format!("\n{}", remarks.collect::<String>()));
        }
        Ok(())
    }

    fn table(&mut self, path: &[&str]) -> Result<&mut Item, Error> {
        let mut item = self.document.as_item_mut();
        for key in path {
            let is_inline = item.is_inline_table();
            let mut new = Table::new();
            new.set_implicit(true);
            let new = if is_inline { Item::Value(new.into_inline_table().into()) } else { Item::Table(new) };
            item = as_table(item, path)?.entry(key).or_insert(new);
        }
        Ok(item)
    }

    /// Sets a key to a list on one line. Returns whether that has changed it.
    pub(crate) fn set_list(&mut self, table: &[&str], key: &str, entries: &[String]) -> Result<bool, Error> {
        let list = self.list(table, key)?;
        let changes = !list.iter().map(Value::as_str).eq(entries.iter().map(|it| Some(it.as_str())));
        if changes {
            *list = entries.iter().map(|entry| literal(entry)).collect();
        }
        Ok(changes)
    }

    /// Adds those that the list lacks, on its last line. Returns whether there were any.
    pub(crate) fn extend_list(
        &mut self,
        table: &[&str],
        key: &str,
        entries: &BTreeSet<String>,
    ) -> Result<bool, Error> {
        let mut has_changed = false;
        for entry in entries {
            let list = self.list(table, key)?;
            if list.iter().all(|it| it.as_str() != Some(entry)) {
                list.push_formatted(literal(entry).decorated(if list.is_empty() { "" } else { " " }, ""));
                has_changed = true;
            }
        }
        Ok(has_changed)
    }

    /// Makes the list unless it is there.
    pub(crate) fn list(&mut self, table: &[&str], key: &str) -> Result<&mut Array, Error> {
        let item =
            as_table(self.table(table)?, table)?.entry(key).or_insert(Item::Value(Array::new().into()));
        item.as_array_mut().ok_or_else(|| Error::Input(format!("`{key}` is no list")))
    }

    /// Adds an entry on a line of its own, unless the list has it. Returns whether it was new.
    pub fn add(&mut self, table: &[&str], key: &str, entry: &str, comment: &str) -> Result<bool, Error> {
        let list = self.list(table, key)?;
        if list.iter().any(|it| it.as_str() == Some(entry)) {
            return Ok(false);
        }
        // The comment on a line is a part of what follows that line's comma.
        let mut before = list.trailing().as_str().unwrap_or_default().to_owned();
        if let (false, Some(last)) = (list.trailing_comma(), list.iter_mut().last()) {
            before.insert_str(0, last.decor().suffix().and_then(|it| it.as_str()).unwrap_or_default());
            last.decor_mut().set_suffix("");
        }
        list.push_formatted(literal(entry).decorated(format!("{}\n    ", before.trim_end()), ""));
        list.set_trailing_comma(true);
        list.set_trailing(if comment.is_empty() {
            "\n".to_owned()
        } else {
            format!("  {}\n", toml_comment(comment))
        });
        Ok(true)
    }

    /// The text of one server's tables alone.
    pub fn server_text(&self, key: &str) -> String {
        let mut part = Self::default();
        if let (Some(own), Ok(table)) = (self.item(&["servers", key]), part.table(&["servers", key])) {
            *table = own.clone();
        }
        part.text()
    }

    pub fn text(&self) -> String {
        let text = self.document.to_string().replace("\r\n", "\n");
        if self.ends_lines_as_windows_does { text.replace('\n', "\r\n") } else { text }
    }
}

fn as_table<'a>(item: &'a mut Item, path: &[&str]) -> Result<&'a mut dyn TableLike, Error> {
    item.as_table_like_mut().ok_or_else(|| Error::Input(format!("`{}` is no table", path.join("."))))
}

/// It may be a target's text, so it is written with our own escapes.
fn literal(text: &str) -> Value {
    toml_string(text).parse().unwrap_or_else(|_| text.into())
}
