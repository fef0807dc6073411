//! Rules from a log: what was done there is allowed, and anything else is asked about.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::sheet::{Sheet, exactly, list};
use crate::definitions::Definitions;
use crate::policy::Policy;
use crate::values::{path, texts_at, url};

/// A budget is so many times the most that was seen.
const HEADROOM: u64 = 10;
const MIN_CALLS: u64 = 100;

/// What the allowed calls of a log have used.
#[derive(Default)]
pub(super) struct Usage {
    definitions: Definitions,
    /// By each guard's id: its folder, its last tool, and how many calls it made.
    guards: HashMap<String, (PathBuf, Option<String>, u64)>,
    tools: BTreeSet<String>,
    /// By tool and argument.
    folders: BTreeMap<(String, String), BTreeSet<PathBuf>>,
    hosts: BTreeMap<(String, String), BTreeSet<String>>,
}

impl Usage {
    /// Learns from a call only if the guard had nothing against it.
    pub fn add_record(&mut self, record: &Value, sheet: &mut Sheet) {
        let policy = Policy::default();
        let text = |key: &str| record[key].as_str().unwrap_or_default().to_owned();
        let (folder, last, count) =
            self.guards.entry(text("process")).or_insert_with(|| (text("folder").into(), None, 0));
        let tool = text("tool");
        if record["event"] == "tool" && record["decision"] == "allow" {
            self.definitions.list(std::slice::from_ref(&record["definition"]), &[], &policy);
            sheet.pins.extend(record["digest"].as_str().map(|digest| (tool.clone(), digest.to_owned())));
        }
        if record["event"] == "input-request" && record["decision"] == "allow" {
            self.tools.insert(tool.clone());
        }
        if record["event"] != "call" || record["decision"] != "allow" {
            return;
        }
        *count += 1;
        sheet.after.entry(tool.clone()).or_default().extend(last.replace(tool.clone()));
        let callee = self.definitions.get(&tool, &policy);
        for name in record["arguments"].as_object().into_iter().flat_map(|fields| fields.keys()) {
            let place = (tool.clone(), format!("/{}", name.replace('~', "~0").replace('/', "~1")));
            for value in texts_at(&record["arguments"], &place.1) {
                if callee.contract().is_path(name) {
                    let used = path::resolved(&folder.join(path::expanded(&value)));
                    let parent = if used.is_dir() { &used } else { used.parent().unwrap_or(&used) };
                    let is_in_a_project = used.starts_with(&folder) && folder.components().count() > 3;
                    let own = if is_in_a_project { folder.as_path() } else { parent };
                    self.folders.entry(place.clone()).or_default().insert(own.to_owned());
                } else if callee.contract().is_url(name)
                    || callee.contract().is_destination(name) && value.contains('@')
                {
                    // In a rule, a star would stand for hosts that were never used.
                    let hosts = url::hosts(&value).into_iter().filter(|host| !host.contains('*'));
                    self.hosts.entry(place.clone()).or_default().extend(hosts);
                }
            }
        }
        self.tools.insert(tool);
    }

    /// Adds the rules, and returns what goes before them.
    pub fn conclude(self, sheet: &mut Sheet) -> String {
        let max_calls = self.guards.values().map(|(.., calls)| *calls).max().unwrap_or(0);
        if max_calls == 0 {
            return String::new();
        }
        let tools = list(self.tools.iter().map(|tool| exactly(tool)));
        sheet.rules.push(format!("tool = {tools}\ndecision = \"allow\"\n"));
        for ((tool, pointer), folders) in &self.folders {
            let is_outermost =
                |folder: &&PathBuf| !folder.ancestors().skip(1).any(|outer: &Path| folders.contains(outer));
            let outside = list(folders.iter().filter(is_outermost).map(|it| it.to_string_lossy()));
            sheet.add_rule("ask", tool, pointer, ("outside", outside), "the log shows no other folder");
        }
        for ((tool, pointer), hosts) in &self.hosts {
            let condition = ("unless-hosts", list(hosts));
            sheet.add_rule("ask", tool, pointer, condition, "the log shows no other host");
        }
        format!("default = \"ask\"\n\n[budget]\ncalls = {}\n", (max_calls * HEADROOM).max(MIN_CALLS))
    }
}
