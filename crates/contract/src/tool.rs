//! The contract of one tool.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};
use toolcanary_protocol::Tool;

use crate::boundary::Boundary;
use crate::role::Role;
use crate::schema::{Position, Schema};
use crate::words::{name_words, pattern};

/// Something that a tool says it does, and so may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Capability {
    /// It runs whatever command or code it is given, which includes every lesser power.
    RunsAnything,
    Waits,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolContract {
    pub roles: Vec<(Position, Role)>,
    pub boundary: Boundary,
    pub capabilities: BTreeSet<Capability>,
    /// Whether it says that only some commands are allowed.
    pub restricts_commands: bool,
}

impl ToolContract {
    pub fn infer(tool: &Tool, schema: &Schema, workspace: Option<&Path>) -> Self {
        let says = format!("{} {}", name_words(&tool.name).join("_"), tool.description.to_lowercase());
        let arguments = schema.arguments();
        let roles: Vec<_> =
            arguments.iter().map(|it| (it.position.clone(), Role::infer(it, &says))).collect();
        let all_text =
            arguments.iter().fold(says.clone(), |text, it| text + "\n" + &it.description.to_lowercase());
        let has_role = |wanted| roles.iter().any(|(_, role)| *role == wanted);

        let restricts_commands = pattern!(
            r"(allow|white).?list|\bonly (\w+\W+){0,3}(allowed|permitted|approved|safe)|\b(allowed|permitted|approved|restricted|predefined|safe) (\w+\W+){0,3}commands?|commands? (\w+\W+){0,2}(allowed|permitted)"
        )
        .is_match(&all_text);
        let says_shell = pattern!(
            r"\b(arbitrary|any|shell|bash|terminal|system) commands?|\bin (a|the) (\w+ )?(shell|terminal)"
        );
        let mut capabilities = BTreeSet::new();
        if has_role(Role::Code)
            || (has_role(Role::Command) && says_shell.is_match(&all_text) && !restricts_commands)
        {
            capabilities.insert(Capability::RunsAnything);
        }
        let says_waits = pattern!(
            r"(\b|_)(wait|sleep|watch|poll|listen|subscribe)(s|ing)?(\b|_)|long.running|\bblocks until"
        );
        if has_role(Role::Wait) || says_waits.is_match(&says) {
            capabilities.insert(Capability::Waits);
        }
        let claimed = pattern!(
            r"\b(within|inside|under|from|in|(restricted|confined|limited) to) (the|its) (\w+'?s? ){0,2}(workspace|sandbox|(project|root|base|data|notes?|docs?|storage|uploads?) (director|folder|root))|allowed (director|folder|path|root)"
        )
        .is_match(&all_text);
        let boundary = Boundary { workspace: workspace.map(Into::into), claimed, ..Boundary::default() };
        Self { roles, boundary, capabilities, restricts_commands }
    }

    pub fn role(&self, position: &Position) -> Role {
        self.roles.iter().find(|(own, _)| own == position).map_or(Role::Text, |(_, role)| *role)
    }

    pub fn may(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }

    /// Takes note that a plain program name at `position` was run. Where that argument is called a
    /// command, the tool does just what it says.
    pub fn saw_program_run(&mut self, position: &Position) {
        if self.role(position) == Role::Command && !self.restricts_commands {
            self.capabilities.insert(Capability::RunsAnything);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn contract(name: &str, description: &str, argument: &str, about: &str) -> ToolContract {
        let schema =
            json!({"type": "object", "properties": {argument: {"type": "string", "description": about}}});
        let tool =
            Tool::parse(json!({"name": name, "description": description, "inputSchema": schema})).unwrap();
        ToolContract::infer(&tool, &Schema::compile(&schema).unwrap(), None)
    }

    #[test]
    fn roles_follow_names_and_descriptions() {
        for (tool, description, argument, about, role) in [
            ("read", "Read a file", "path", "", Role::File),
            ("list_entries", "List entries", "path", "", Role::Folder),
            ("status", "", "repoPath", "", Role::Repository),
            ("export", "", "to", "The output directory", Role::Folder),
            ("show", "", "note_name", "Name of a note in the notes folder", Role::Name),
            ("get", "", "target", "The URL to get", Role::Url),
            ("ask", "Run a SQL query", "query", "", Role::Sql),
            ("search", "Search the SQL database for users", "query", "Words to look for", Role::Text),
            ("describe", "Runs a SQL query for a table's columns", "table_name", "", Role::Name),
            ("run", "Execute Python code", "code", "", Role::Code),
            ("country", "Look up a country", "code", "", Role::Text),
            ("build", "", "extra_args", "", Role::Options),
            ("nap", "", "delay_ms", "", Role::Wait),
        ] {
            assert_eq!(contract(tool, description, argument, about).roles[0].1, role, "{tool} {argument}");
        }
    }

    #[test]
    fn only_an_open_command_argument_is_a_capability() {
        let runs_anything =
            |description, argument| contract("t", description, argument, "").may(Capability::RunsAnything);
        assert!(runs_anything("Run a shell command", "command"));
        assert!(!runs_anything("Runs a shell command to ping a host", "host"));
        assert!(!runs_anything("Run a git command", "command"));
        assert!(!runs_anything("Run a shell command from the allow-list", "command"));
    }
}
