//! The user's policy, and those of a project on top of it.

mod confine;
mod decision;
mod edit;
mod file;
mod names;
mod protection;
mod rule;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;
use toolcanary_scan::Lock;
use toolcanary_text::secrets::shown_command;

pub use self::confine::ConfineTable;
pub(crate) use self::confine::{HostEntry, Labels, PathEntry, VariableEntry};
pub(crate) use self::decision::Cause;
pub use self::decision::{Decision, Level};
pub use self::edit::PolicyText;
pub use self::file::Layer;
pub(crate) use self::file::{Budget, Pair, ToolKind, ToolSettings};
pub(crate) use self::protection::Protection;
pub(crate) use self::rule::RulePaths;
use crate::error::Error;
use crate::prefix;
use crate::values::path;

/// The user's policy with those that were found. The strictest has its way, so a later one can only tighten.
#[derive(Debug, Default)]
pub struct Policy {
    own: Layer,
    found: Vec<Layer>,
    lock: Option<Lock>,
    /// The guard's own files, which no guarded tool may write.
    controls: Vec<PathBuf>,
}

/// The `[confine]` table that a server is held to.
pub struct ChosenTable<'a> {
    pub table: &'a ConfineTable,
    pub(crate) file: &'a Path,
    /// Its key under `servers`, unless it is for any server.
    pub(crate) server: Option<&'a str>,
    pub(crate) is_found: bool,
}

impl Policy {
    /// The user's own, read from `file`. It replaces the defaults that it names.
    pub fn new(own: Layer, file: &Path) -> Result<Self, Error> {
        let file = std::path::absolute(file).map_err(Error::at(file))?;
        let lock_file =
            own.lock.as_ref().map(|lock| file.with_file_name(path::expanded(&lock.to_string_lossy())));
        let read = |path: &PathBuf| {
            tracing::debug!(file = %path.display(), "reading the policy's lock file");
            let text = toolcanary_text::decode_text(&std::fs::read(path).map_err(Error::at(path))?);
            Lock::parse(&text).map_err(|error| Error::Input(format!("{}: {error}", path.display())))
        };
        let lock = lock_file.as_ref().map(read).transpose()?;
        let mut policy = Self { own: Layer { file: file.clone(), ..own }, lock, ..Self::default() };
        for control in lock_file.iter().chain([&file]) {
            policy.add_control(control);
        }
        Ok(policy)
    }

    /// Adds one that was merely found. Returns its keys that could loosen, and so are ignored.
    pub fn tighten(&mut self, found: Layer, file: &Path) -> Vec<&'static str> {
        let for_a_tool = |is_set: fn(&ToolSettings) -> bool| found.tools.values().any(is_set);
        let ignored = [
            ("mode", found.mode == Some(file::Mode::Watch)),
            ("lock", found.lock.is_some()),
            ("confine", found.confine.is_some() && self.own.confine.is_some()),
            ("links", !found.labels.links.is_empty()),
            ("pair", !found.pair.is_empty()),
            ("volatile", !found.volatile.is_empty()),
            ("kind", for_a_tool(|it| it.kind.is_some())),
            ("trusted", for_a_tool(|it| it.trusted)),
            ("skip", for_a_tool(|it| !it.skip.is_empty())),
            ("protect", found.protect.iter().any(|(protection, level)| *level < self.level(*protection, ""))),
        ];
        self.found.push(Layer { file: file.to_owned(), ..found });
        ignored.into_iter().filter(|(_, is_set)| *is_set).map(|(key, _)| key).collect()
    }

    /// The user's file, and why a key in it can have no effect, if it has such a key.
    pub fn idle_key(&self) -> Option<(&Path, String)> {
        Some((&self.own.file, self.own.idle_key()?))
    }

    /// From here on, the `[servers.NAME]` tables about this server apply.
    pub fn choose_server(&mut self, name: Option<&str>, command: &[String]) {
        let command = shown_command(command);
        for layer in [&mut self.own].into_iter().chain(&mut self.found) {
            layer.server = confine::key_of(&layer.servers, name, &command).cloned();
        }
    }

    /// The user's own. A project's counts only where the user has none, and so can only tighten.
    pub fn confinement(&self) -> Option<ChosenTable<'_>> {
        self.layers().enumerate().find_map(|(index, layer)| {
            let (table, server) = layer.confinement()?;
            Some(ChosenTable { table, file: &layer.file, server, is_found: index > 0 })
        })
    }

    /// What any layer says of it, also under its name without a client's prefix.
    pub(crate) fn labels(&self, tool: &str) -> Labels {
        let mut labels = Labels::default();
        let is_it = |name: &str| prefix::may_mean(tool, name);
        for table in self.layers().flat_map(Layer::label_tables) {
            labels.returns_outside_text |= table.outside_text.iter().any(|name| is_it(name));
            labels.is_outward |= table.outward.iter().any(|name| is_it(name));
        }
        // A tool that is only given a link counts as a read, so a project's word for that is not taken.
        labels.links =
            self.own.label_tables().filter_map(|it| it.links.get(tool)).flatten().cloned().collect();
        labels
    }

    pub(crate) fn controls(&self) -> &[PathBuf] {
        &self.controls
    }

    pub fn only_watches(&self) -> bool {
        self.own.mode == Some(file::Mode::Watch)
    }

    /// For a hook, which has a server's tools only under the names that its client gave them.
    pub(crate) fn take_a_clients_names(&mut self) {
        for layer in [&mut self.own].into_iter().chain(&mut self.found) {
            layer.is_for_a_clients_names = true;
        }
    }

    pub(crate) fn add_control(&mut self, place: &Path) {
        self.controls.extend(std::path::absolute(place).map(|it| path::folded(&path::resolved(&it))));
    }

    /// Whether it is one of the guard's own files, or in one of its folders.
    pub(crate) fn is_control(&self, place: &Path) -> bool {
        let place = path::folded(place);
        self.controls.iter().any(|control| place.starts_with(control))
    }

    fn layers(&self) -> impl Iterator<Item = &Layer> {
        [&self.own].into_iter().chain(&self.found)
    }

    /// What the user's own policy says under this very name. Only that may loosen, since a table does not say
    /// which server's tool it means.
    fn settings(&self, tool: &str) -> Option<&ToolSettings> {
        self.own.tools.get(tool)
    }

    /// Whether the tool's replies count as the user's own data.
    pub(crate) fn trusts(&self, tool: &str) -> bool {
        self.settings(tool).is_some_and(|it| it.trusted)
    }

    /// Whether the user's own policy calls it a read or a write.
    pub(crate) fn kind(&self, tool: &str) -> Option<ToolKind> {
        let writes =
            || self.own.settings_for(tool).filter_map(|it| it.kind).find(|it| *it == ToolKind::Write);
        self.settings(tool).and_then(|it| it.kind).or_else(writes)
    }

    /// What any layer says of it, also under its name without a client's prefix.
    pub(crate) fn all_settings(&self, tool: &str) -> impl Iterator<Item = &ToolSettings> {
        self.layers().flat_map(move |layer| layer.settings_for(tool))
    }

    /// The digests that its definition is held to. A client rewrites a definition, so no prefix is undone.
    pub(crate) fn pins(&self, tool: &str) -> impl Iterator<Item = &String> {
        self.layers().filter_map(move |layer| layer.tools.get(tool)?.pin.as_ref())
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
        let written = *self.own.protect.get(&protection).unwrap_or(&protection.default_level());
        let own = if is_skipped { Level::Allow } else { written };
        self.found.iter().filter_map(|layer| layer.protect.get(&protection).copied()).fold(own, Level::max)
    }

    /// Whether any policy names the protection's level.
    pub(crate) fn sets(&self, protection: Protection) -> bool {
        self.layers().any(|layer| layer.protect.contains_key(&protection))
    }

    pub(crate) fn is_on(&self, protection: Protection, tool: &str) -> bool {
        self.level(protection, tool) != Level::Allow
    }

    /// The protection's decision. `objection` is asked only if the protection is on.
    pub(crate) fn protect(
        &self,
        protection: Protection,
        tool: &str,
        objection: impl FnOnce() -> Option<String>,
    ) -> Decision {
        let level = self.level(protection, tool);
        if level != Level::Allow
            && let Some(reason) = objection()
        {
            return Decision::new(level, Cause::Protection(protection), reason);
        }
        Decision::default()
    }

    /// The definitions that the lock file holds for the first of these names that it knows.
    pub(crate) fn locked(&self, names: &[&str]) -> Option<BTreeMap<&str, &Value>> {
        names.iter().find_map(|name| self.lock.as_ref()?.tools_of(name))
    }

    pub(crate) fn has_lock(&self) -> bool {
        self.lock.is_some()
    }

    /// Looks up the paths that the rules compare. Relative paths start from `folder`.
    pub(crate) fn rule_paths(&self, server: &str, tool: &str, arguments: &Value, folder: &Path) -> RulePaths {
        let mut paths = RulePaths::default();
        for rule in self.layers().flat_map(|layer| layer.rules_for(server, tool)) {
            rule.resolve_paths(arguments, folder, &mut paths);
        }
        paths
    }

    /// The strictest that the rules could say of any call.
    pub(crate) fn strictest(&self) -> Level {
        let of_layer =
            |layer: &Layer| layer.rule.iter().map(|it| it.decision()).fold(layer.default, Level::max);
        self.layers().map(of_layer).max().unwrap_or_default()
    }

    /// The strictest that they could say because of arguments that are not known. `None` stands for all.
    pub(crate) fn strictest_for(&self, server: &str, tool: &str, unknown: Option<&[String]>) -> Level {
        let of_layer = |layer: &Layer| {
            let always_applies = layer.rules_for(server, tool).any(|rule| !rule.depends_on(None));
            let otherwise = if always_applies { Level::Allow } else { layer.default };
            let open = layer.rules_for(server, tool).filter(|rule| rule.depends_on(unknown));
            open.map(|rule| rule.decision().max(otherwise)).max()
        };
        self.layers().filter_map(of_layer).max().unwrap_or_default()
    }

    /// What the rules of each layer say, or its default where none applies.
    pub(crate) fn judge(&self, server: &str, tool: &str, arguments: &Value, paths: &RulePaths) -> Decision {
        let mut decision = Decision::default();
        for layer in self.layers() {
            let mut has_applied = false;
            let named = layer.rules_for(server, tool);
            for said in named.filter_map(|rule| rule.judge(tool, arguments, paths)) {
                decision.tighten(said);
                has_applied = true;
            }
            if !has_applied {
                let reason = format!("no rule of the policy allows this call of {tool}");
                decision.tighten(Decision::new(layer.default, Cause::Rule, reason));
            }
        }
        decision
    }
}
