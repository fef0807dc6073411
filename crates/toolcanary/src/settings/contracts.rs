//! The `[tools]` tables of the settings: where a mistake in one is, and how one is written.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;
use toml::de::{DeTable, DeValue};
use toolcanary_contract::{Edits, Role, ToolContract};
use toolcanary_fuzz::{Error, Surveyed};
use toolcanary_sandbox::HOME;
use toolcanary_text::{shorten, toml_comment, toml_key, toml_string};

use crate::exit::Failure;
use crate::files::user_file::{line_at, problem};

/// The user's edits to each tool's contract, with the file that they came from.
#[derive(Default)]
pub struct Contracts {
    pub edits: BTreeMap<String, Edits>,
    pub path: PathBuf,
    pub text: String,
}

impl Contracts {
    /// Gives an error in a contract its file and line.
    pub fn explain(&self, error: Error) -> Failure {
        let Error::Contract { tool, error } = error else { return error.into() };
        let document = DeTable::parse(&self.text).ok();
        let tools = document.as_ref().and_then(|it| it.get_ref().get("tools")?.get_ref().as_table());
        let offset = tools.and_then(|tools| tools.get_key_value(tool.as_str())).map(|(key, table)| {
            find(table.get_ref(), &error.name).filter(|_| error.kind != "tool").unwrap_or(key.span().start)
        });
        problem(&self.path, format!("line {}: {error}", line_at(&self.text, offset.unwrap_or(0))))
    }
}

/// Where `name` stands as a key or a string.
fn find(value: &DeValue, name: &str) -> Option<usize> {
    let within = |inner: &toml::Spanned<DeValue>| match inner.get_ref().as_str() {
        Some(text) if text == name => Some(inner.span().start),
        Some(_) => None,
        None => find(inner.get_ref(), name),
    };
    match value {
        DeValue::Table(table) => table.iter().find_map(|(key, inner)| {
            let is_named = key.get_ref() == name;
            if is_named { Some(key.span().start) } else { within(inner) }
        }),
        DeValue::Array(items) => items.iter().find_map(within),
        _ => None,
    }
}

/// A tool's table, with the words that each rule came from.
pub fn table(surveyed: &Surveyed, workspace: Option<&Path>) -> String {
    let contract = &surveyed.contract;
    let name = toml_key(&surveyed.tool);
    let remark = if surveyed.was_reached { "" } else { "  # no benign call succeeded" };
    let mut text = format!("\n[tools.{name}]{remark}\n");
    let mut line = |setting: String, reason: &str| text += &commented(&setting, reason);
    let reason =
        |key: &str| contract.reasons.get(key).map(|it| format!("\"{}\"", it.words)).unwrap_or_default();
    let mut pointers = std::collections::HashSet::new();
    for (position, role) in &contract.roles {
        let pointer = position.to_string();
        if *role != Role::Text && pointers.insert(pointer.clone()) {
            line(format!("roles.{} = {}", toml_string(&pointer), inline(role)), &reason(&pointer));
        }
    }
    if contract.capabilities.is_empty() {
        line("may = []".to_owned(), "");
    } else {
        line("may = [".to_owned(), "");
        for (capability, grounds) in &contract.capabilities {
            line(format!("    {},", inline(capability)), &grounds.words);
        }
        line("]".to_owned(), "");
    }
    if contract.boundary.claimed {
        line("confined = true".to_owned(), &reason("confined"));
    }
    // A temporary folder has another name in each run.
    let is_lasting = |folder: &&PathBuf| !folder.starts_with("/tmp") && Some(folder.as_path()) != workspace;
    let from_home = |it: &PathBuf| it.strip_prefix(HOME).map_or(it.clone(), |rest| Path::new("~").join(rest));
    let folders: Vec<_> = contract.boundary.own_folders.iter().filter(is_lasting).map(from_home).collect();
    let lists = [
        ("folders", inline(&folders), "plain names were seen to land there".to_owned()),
        ("blocked-programs", inline(&contract.blocked_programs), reason("blocked-programs")),
        ("file-types", inline(&contract.file_types), reason("file-types")),
    ];
    for (key, list, reason) in lists.into_iter().filter(|(_, list, _)| list != "[]") {
        line(format!("{key} = {list}"), &reason);
    }
    // Written out, the list would go on excusing the tool after `may` had been corrected.
    if !surveyed.skipped.is_empty() {
        line(format!("# skip = {}", inline(&surveyed.skipped)), "follows from `may`");
    }
    text + &refusals(&name, contract)
}

/// A settings file with the rules that a model added.
pub fn additions(contracts: &[(String, ToolContract)]) -> String {
    let mut text = format!(
        "# A model proposed these rules. Read them: in your settings they count as your own.\nversion = {}\n",
        crate::settings::config::VERSION
    );
    for (tool, contract) in contracts {
        text += &format!("\n[tools.{}]\n", toml_key(tool));
        for (pointer, checks) in &contract.look_for {
            text += &format!("look-for.{} = {}\n", toml_string(pointer), inline(checks));
        }
        let reason = |assertion: &String| contract.reasons.get(assertion).map_or("", |it| it.words.as_str());
        let assertions = contract.assertions.iter().map(ToString::to_string);
        let lines: String =
            assertions.map(|it| commented(&format!("    {},", toml_string(&it)), reason(&it))).collect();
        if !lines.is_empty() {
            text += &format!("assert = [\n{lines}]\n");
        }
        text += &refusals(&toml_key(tool), contract);
    }
    text
}

fn refusals(tool: &str, contract: &ToolContract) -> String {
    contract.forbidden.iter().map(|rule| format!("\n[[tools.{tool}.refuse]]\n{}", settings(rule))).collect()
}

/// A TOML line for each field that has a value.
pub fn settings(table: &impl serde::Serialize) -> String {
    let table = serde_json::json!(table);
    let fields = table.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    fields.map(|(name, value)| format!("{} = {}\n", toml_key(name), inline(value))).collect()
}

fn commented(setting: &str, reason: &str) -> String {
    match reason {
        "" => format!("{setting}\n"),
        _ => format!("{setting}  {}\n", toml_comment(&shorten(&crate::redaction::text(reason), 120))),
    }
}

/// A value as TOML on one line.
pub fn inline(value: &impl serde::Serialize) -> String {
    match serde_json::to_value(value).unwrap_or_default() {
        Value::String(text) => toml_string(&text),
        Value::Object(fields) => {
            // TOML has no null.
            let fields = fields.iter().filter(|(_, field)| !field.is_null());
            let fields: Vec<_> =
                fields.map(|(name, field)| format!("{} = {}", toml_key(name), inline(field))).collect();
            format!("{{{}}}", fields.join(", "))
        }
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        other => other.to_string(),
    }
}
