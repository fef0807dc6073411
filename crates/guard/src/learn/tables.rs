//! Writes a server's needs into a policy, as its `[confine]` and `[labels]` tables.

use std::collections::BTreeSet;

use super::needs::Needs;
use crate::error::Error;
use crate::policy::PolicyText;

/// A comment names so many of those that need an entry.
const MAX_USERS: usize = 4;

impl Needs {
    /// Adds to the policy's own `[confine]`, which holds for any server that it is used with.
    pub(super) fn add_at_top(&self, policy: &mut PolicyText) -> Result<(), Error> {
        self.add_under(policy, &[]).map(drop)
    }

    /// Returns whether anything has changed.
    fn add_under(&self, policy: &mut PolicyText, owner: &[&str]) -> Result<bool, Error> {
        let [confine, labels] = ["confine", "labels"].map(|table| [owner, &[table]].concat());
        let was_there = policy.has(&confine);
        let mut has_changed = !was_there;
        policy.add_table(&confine, &self.remarks)?;
        let lists = [
            ("read", &self.read),
            ("write", &self.write),
            ("hosts", &self.hosts),
            ("variables", &self.variables),
        ];
        for (key, entries) in lists {
            policy.list(&confine, key)?;
            for (entry, users) in entries {
                let comment = format!("{}{}", if was_there { "added for " } else { "" }, some_users(users));
                has_changed |= policy.add(&confine, key, entry, &comment)?;
            }
        }
        let links = [labels.as_slice(), &["links"]].concat();
        let tools = [("outside-text", &self.outside_text), ("outward", &self.outward)]
            .map(|(key, it)| (&labels, key, it));
        for (table, key, entries) in
            tools.into_iter().chain(self.links.iter().map(|(tool, it)| (&links, &**tool, it)))
        {
            has_changed |= policy.extend_list(table, key, entries)?;
        }
        Ok(has_changed)
    }
}

/// Adds each server's `[servers.NAME]` table, or adds to the one that its guard would take. Returns the keys of
/// those that have changed.
pub fn add_servers(policy: &mut PolicyText, servers: &[Needs]) -> Result<Vec<String>, Error> {
    let mut taken: Vec<(String, &Needs)> = Vec::new();
    let mut changed = Vec::new();
    for needs in servers {
        // Namesakes with other commands are other servers, and must not get each other's rights.
        let is_free = |key: &String| {
            taken
                .iter()
                .all(|(own, it)| own != key || (&it.name, &it.command) == (&needs.name, &needs.command))
        };
        let name = if needs.name.is_empty() { "server" } else { &needs.name };
        let numbered = (2..).map(|number| format!("{name} {number}"));
        let mut new_keys = [name.to_owned()].into_iter().chain(numbered);
        let known = policy.key_for(name, &needs.command).filter(is_free);
        let key = known.or_else(|| new_keys.find(|key| !policy.has(&["servers", key]))).unwrap_or_default();
        let table = ["servers", &key];
        policy.add_table(&table, &[])?;
        let has_new_command =
            !needs.command.is_empty() && policy.set_list(&table, "command", &needs.command)?;
        if (needs.add_under(policy, &table)? || has_new_command) && !changed.contains(&key) {
            changed.push(key.clone());
        }
        taken.push((key, needs));
    }
    Ok(changed)
}

fn some_users(users: &BTreeSet<String>) -> String {
    let named =
        Vec::from_iter(users.iter().take(MAX_USERS).map(|it| toolcanary_text::shorten(it, 80))).join(", ");
    let named = named.replace("), ", ") ");
    if users.len() > MAX_USERS { format!("{named} and {} more", users.len() - MAX_USERS) } else { named }
}
