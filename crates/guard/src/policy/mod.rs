//! The user's policy, and those of a project on top of it.

mod credentials;
mod file;
mod rule;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;
use toolcanary_scan::Lock;

pub use self::file::Layer;
pub(crate) use self::file::{Budget, Kind, Pair, Protection, ToolSettings};
use crate::callee::Callee;
use crate::decision::{Decision, Level};
use crate::error::Error;
use crate::values::path;

/// Each layer judges a call, and the strictest has its way. So a later one can only tighten.
#[derive(Debug, Default)]
pub struct Policy {
    own: Layer,
    found: Vec<Layer>,
    lock: Option<Lock>,
    /// What no guarded tool may write.
    controls: Vec<PathBuf>,
}

impl Policy {
    /// The user's own, read from `file`. It replaces the defaults that it names.
    pub fn new(own: Layer, file: &Path) -> Result<Self, Error> {
        let file = std::path::absolute(file).map_err(Error::at(file))?;
        let lock_file =
            own.lock.as_ref().map(|lock| file.with_file_name(path::expanded(&lock.to_string_lossy())));
        let read = |path: &PathBuf| {
            let text = toolcanary_text::decode_text(&std::fs::read(path).map_err(Error::at(path))?);
            Lock::parse(&text).map_err(|error| Error::Input(format!("{}: {error}", path.display())))
        };
        let lock = lock_file.as_ref().map(read).transpose()?;
        Ok(Self {
            own,
            found: Vec::new(),
            lock,
            controls: lock_file.into_iter().chain([file]).map(|it| path::resolved(&it)).collect(),
        })
    }

    /// Adds one that was merely found. Returns its keys that could loosen, and so are ignored.
    pub fn tighten(&mut self, found: Layer) -> Vec<&'static str> {
        let for_a_tool = |is_set: fn(&ToolSettings) -> bool| found.tools.values().any(is_set);
        let ignored = [
            ("mode", found.mode == Some(file::Mode::Watch)),
            ("lock", found.lock.is_some()),
            ("pair", !found.pair.is_empty()),
            ("volatile", !found.volatile.is_empty()),
            ("kind", for_a_tool(|it| it.kind.is_some())),
            ("trusted", for_a_tool(|it| it.trusted)),
            ("skip", for_a_tool(|it| !it.skip.is_empty())),
            ("protect", found.protect.iter().any(|(protection, level)| *level < self.level(*protection, ""))),
        ];
        self.found.push(found);
        ignored.into_iter().filter(|(_, is_set)| *is_set).map(|(key, _)| key).collect()
    }

    pub fn only_watches(&self) -> bool {
        self.own.mode == Some(file::Mode::Watch)
    }

    pub(crate) fn protect_control(&mut self, place: &Path) {
        self.controls.extend(std::path::absolute(place).map(|it| path::resolved(&it)));
    }

    fn layers(&self) -> impl Iterator<Item = &Layer> {
        [&self.own].into_iter().chain(&self.found)
    }

    /// What the user's own policy says of a tool.
    pub(crate) fn settings(&self, tool: &str) -> Option<&ToolSettings> {
        self.own.tools.get(tool)
    }

    /// What any layer says of it.
    pub(crate) fn all_settings(&self, tool: &str) -> impl Iterator<Item = &ToolSettings> {
        self.layers().filter_map(move |layer| layer.tools.get(tool))
    }

    pub(crate) fn budgets(&self) -> impl Iterator<Item = &Budget> {
        self.layers().map(|layer| &layer.budget)
    }

    pub(crate) fn pairs(&self) -> &[Pair] {
        &self.own.pair
    }

    pub(crate) fn volatile(&self) -> &[String] {
        &self.own.volatile
    }

    pub(crate) fn level(&self, protection: Protection, tool: &str) -> Level {
        let is_skipped = self.settings(tool).is_some_and(|it| it.skip.contains(&protection));
        let own = if is_skipped {
            Level::Allow
        } else {
            *self.own.protect.get(&protection).unwrap_or(&protection.by_default())
        };
        self.found.iter().filter_map(|layer| layer.protect.get(&protection).copied()).fold(own, Level::max)
    }

    /// `objection` is asked only if the protection is on.
    pub(crate) fn protect(
        &self,
        protection: Protection,
        tool: &str,
        objection: impl FnOnce() -> Option<String>,
    ) -> Decision {
        let level = self.level(protection, tool);
        let reason = (level != Level::Allow).then(objection).flatten();
        reason.map(|reason| Decision::new(level, protection.name(), reason)).unwrap_or_default()
    }

    /// The definitions that the lock file holds for the first of these names that it knows.
    pub(crate) fn locked(&self, names: &[&str]) -> Option<BTreeMap<&str, &Value>> {
        names.iter().find_map(|name| self.lock.as_ref()?.tools_of(name))
    }

    pub(crate) fn has_lock(&self) -> bool {
        self.lock.is_some()
    }

    /// All that can be told from the call alone. Relative paths start from `folder`.
    pub(crate) fn judge(&self, server: &str, callee: &Callee, arguments: &Value, folder: &Path) -> Decision {
        let (tool, mut decision) = (callee.name.as_str(), Decision::default());
        for layer in self.layers() {
            let mut applying =
                layer.rule.iter().filter_map(|rule| rule.judge(server, tool, arguments, folder)).peekable();
            if applying.peek().is_none() {
                decision.tighten(Decision::new(
                    layer.default,
                    "rule",
                    format!("no rule of the policy allows this call of {tool}"),
                ));
            }
            applying.for_each(|it| decision.tighten(it));
        }
        let paths = credentials::paths_in(callee, arguments, folder);
        decision.tighten(
            self.protect(Protection::Credentials, tool, || credentials::credential_in(&paths, arguments)),
        );
        if !callee.only_reads() && credentials::tampers(callee, arguments, &paths, &self.controls) {
            decision.tighten(Decision::new(
                Level::Deny,
                "self",
                "it would change the guard's own policy, log or approvals",
            ));
        }
        decision
    }
}
