//! The parts of a drafted policy, and their text.

use std::collections::{BTreeMap, BTreeSet};

use toolcanary_text::{printable, toml_comment, toml_key, toml_string};

/// What has been put into a draft so far.
#[derive(Default)]
pub(super) struct Sheet {
    /// Each as it is written, without its heading.
    pub rules: Vec<String>,
    pub remarks: BTreeSet<String>,
    /// Why each server that gets no confinement does not.
    pub unconfined: BTreeSet<String>,
    pub pins: BTreeMap<String, String>,
    pub after: BTreeMap<String, BTreeSet<String>>,
}

/// A key of a rule, and its value as TOML.
type Condition = (&'static str, String);

/// A list of strings, as TOML.
pub(super) fn list<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| toml_string(item.as_ref())).collect();
    format!("[{}]", items.join(", "))
}

/// The pattern that matches this name and no other.
pub(super) fn exactly(name: &str) -> String {
    let mut pattern = String::new();
    for character in name.chars() {
        if "\\?*[]{}".contains(character) {
            pattern.push('\\');
        }
        pattern.push(character);
    }
    pattern
}

impl Sheet {
    /// A rule for one argument of a tool.
    pub fn add_rule(&mut self, decision: &str, tool: &str, pointer: &str, condition: Condition, why: &str) {
        let (key, value) = condition;
        let [tool, pointer, decision, reason] =
            [&exactly(tool), pointer, decision, &printable(why)].map(toml_string);
        // One rule for each place is enough, and the graver comes first.
        let start = format!("tool = {tool}\nargument = {pointer}\n{key} = {value}\ndecision");
        if !self.rules.iter().any(|rule| rule.starts_with(&start)) {
            self.rules.push(format!("{start} = {decision}\nreason = {reason}\n"));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty() && self.pins.is_empty() && self.after.is_empty() && self.remarks.is_empty()
    }

    /// `head` goes before the rules.
    pub fn text(&self, head: &str) -> String {
        let mut text =
            "# A draft: read it, and try it with `toolcanary audit` or --watch before you enforce it.\n"
                .to_owned();
        text.extend(self.remarks.iter().chain(&self.unconfined).map(|remark| toml_comment(remark) + "\n"));
        text += &format!("version = 1\n{head}");
        text.extend(self.rules.iter().map(|rule| format!("\n[[rule]]\n{rule}")));
        for tool in self.pins.keys().chain(self.after.keys()).collect::<BTreeSet<_>>() {
            text += &format!("\n[tools.{}]\n", toml_key(tool));
            text.extend(self.pins.get(tool).map(|pin| format!("pin = {}\n", toml_string(pin))));
            text.extend(self.after.get(tool).map(|tools| format!("after = {}\n", list(tools))));
        }
        text
    }
}
