//! The tools that a server has listed, and whether each can be trusted.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;
use toolcanary_protocol::Tool;
use toolcanary_protocol::limits::MAX_TOOLS;
use toolcanary_report::Severity;
use toolcanary_scan::poison::{self, Context, Kind, Siblings};
use toolcanary_scan::{as_mcp_tool, definition_digest};

use crate::policy::Policy;
use crate::profile::Profile;

#[derive(Default)]
pub(crate) struct Definitions {
    /// Each with the digest that it first had.
    known: HashMap<String, (Arc<Profile>, String)>,
}

impl Definitions {
    /// Takes in definitions in any of the usual forms. `names` are what the server goes by.
    /// Returns for each its profile, and whether that is new.
    pub fn list(
        &mut self,
        definitions: &[Value],
        names: &[&str],
        policy: &Policy,
    ) -> Vec<Option<(Arc<Profile>, bool)>> {
        let parsed: Vec<Option<Tool>> =
            definitions.iter().map(|it| Tool::parse(as_mcp_tool(it)).ok()).collect();
        let siblings = Siblings::of(&parsed.iter().flatten().cloned().collect::<Vec<_>>());
        let locked = policy.locked(names);
        let mut admit = |tool: Tool| {
            let (name, digest) = (tool.name.clone(), definition_digest(&tool.raw));
            let earlier = self.known.get(&name);
            if let Some((profile, _)) = earlier.filter(|(it, _)| it.definition.as_ref() == Some(&tool)) {
                return (profile.clone(), false);
            }
            let first = earlier.map_or_else(|| digest.clone(), |(_, first)| first.clone());
            let is_pinned = policy
                .all_settings(&name)
                .filter_map(|it| it.pin.as_ref())
                .chain([&first])
                .all(|pin| *pin == digest);
            let is_locked = || {
                locked
                    .as_ref()
                    .and_then(|tools| tools.get(name.as_str()))
                    .is_some_and(|it| definition_digest(it) == digest)
            };
            let has_changed = !is_pinned || policy.has_lock() && !is_locked();
            let hits = poison::judge_tool(&tool, &siblings).into_iter().map(|(_, hit)| hit);
            let mut profile = Profile::new(&name, Some(tool), policy);
            (profile.poison, profile.changed_to) = (gravest(hits), has_changed.then_some(digest));
            let profile = Arc::new(profile);
            if self.known.len() < MAX_TOOLS || earlier.is_some() {
                self.known.insert(name, (profile.clone(), first));
            }
            (profile, true)
        };
        parsed.into_iter().map(|tool| tool.map(&mut admit)).collect()
    }

    /// A tool that was never listed is judged by its name.
    pub fn get(&self, name: &str, policy: &Policy) -> Arc<Profile> {
        self.known
            .get(name)
            .map_or_else(|| Arc::new(Profile::new(name, None, policy)), |(profile, _)| profile.clone())
    }
}

/// Why a text of that kind is poisoned.
pub(crate) fn poison_in(text: &str, kind: Kind, tool: &str) -> Option<String> {
    gravest(
        poison::judge(
            text,
            &Context { kind, own_tool: tool, own_arguments: &[], siblings: &Siblings::default() },
        )
        .into_iter(),
    )
}

fn gravest(hits: impl Iterator<Item = poison::Hit>) -> Option<String> {
    hits.filter(|hit| hit.severity >= Severity::Medium).max_by_key(|hit| hit.severity).map(|hit| hit.reason)
}
