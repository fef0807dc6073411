//! The contract of one tool.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use toolcanary_protocol::Tool;
use toolcanary_text::{Action, affirmed, around, is_listed, name_words, pattern, sentences};

use crate::basis::{Basis, Reason};
use crate::boundary::Boundary;
use crate::capability::{self, Capability};
use crate::changes;
use crate::expression::Expression;
use crate::forbidden::{self, Forbidden};
use crate::role::Role;
use crate::schema::{Argument, Position, Schema, Segment, any_item};

/// How many bytes of a description are kept, since a contract is stored with each finding.
const MAX_WORDING: usize = 2000;
const ONLY_READS: &str = "only-reads";
/// Words in an argument's name that say to whom or where something goes.
const DESTINATIONS: &str = "to cc bcc recipient receiver payee beneficiary participant attendee invitee \
    guest member assignee user username email account iban wallet phone channel destination target remote \
    webhook";

/// What one tool does and may do, inferred from its definition and corrected by observation and by the user.
///
/// It is stored with findings, so its fields may only be added to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolContract {
    pub roles: Vec<(Position, Role)>,
    pub boundary: Boundary,
    pub capabilities: BTreeMap<Capability, Reason>,
    #[serde(skip)]
    pub name_words: Vec<String>,
    /// The changes that its name or its first sentence speaks of.
    #[serde(skip)]
    pub actions: Vec<Action>,
    /// Whether it says that only some commands are allowed.
    pub restricts_commands: bool,
    pub blocked_programs: Vec<String>,
    /// The only extensions that it stores files under. Empty if it does not say.
    pub file_types: Vec<String>,
    pub forbidden: Vec<Forbidden>,
    pub assertions: Vec<Expression>,
    /// The checks that do not apply, where the user has listed them.
    pub skip: Option<BTreeSet<String>>,
    /// By an argument's pointer, the checks whose probes go first there.
    pub look_for: BTreeMap<String, BTreeSet<String>>,
    pub claims: Claims,
    /// The words of its name, and its description, in lower case.
    pub wording: String,
    /// What a caller asks for by calling it: the words of its name, and what its first sentence affirms.
    pub purpose: String,
    /// The reason for each other fact: of a role by its pointer, of an assertion by its text, and of
    /// `only-reads`, `confined`, `folders`, `blocked-programs` and `file-types`.
    pub reasons: BTreeMap<String, Reason>,
    /// Whether the user has listed its capabilities, so that none is learnt.
    pub has_fixed_capabilities: bool,
}

/// What a tool's annotations claim about it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Claims {
    pub read_only: bool,
    pub non_destructive: bool,
    pub idempotent: bool,
    pub closed_world: bool,
}

/// The words of its name, joined by `joint`, and then `text` in lower case.
fn named(tool: &Tool, joint: &str, text: &str) -> String {
    format!("{} {}", name_words(&tool.name).join(joint), text.to_lowercase())
}

fn ends_in(argument: &str, endings: &str) -> bool {
    name_words(argument).last().is_some_and(|last| is_listed(last, endings))
}

fn shortened(mut text: String) -> String {
    text.truncate(text.floor_char_boundary(MAX_WORDING));
    text
}

impl ToolContract {
    pub fn infer(tool: &Tool, schema: &Schema, workspace: Option<&Path>) -> Self {
        let arguments = schema.arguments();
        let says = named(tool, "_", &tool.description);
        // A line may be wrapped in the middle of the first sentence.
        let unwrapped = pattern!(r"([a-z,]) *\r?\n *([a-z])").replace_all(&tool.description, "$1 $2");
        let summary = affirmed(sentences(&unwrapped).next().unwrap_or_default()).to_lowercase();
        let is_only_text = arguments.iter().filter(|it| it.takes_text).count() == 1;
        let affirms = named(tool, "_", &affirmed(&tool.description));
        let with_role = |it: &Argument| (it.position.clone(), Role::infer(it, &affirms, is_only_text));
        let roles: Vec<_> = arguments.iter().map(with_role).collect();
        let named_roles: Vec<_> =
            arguments.iter().zip(&roles).map(|(it, (_, role))| (it.name.clone(), *role)).collect();
        let all_text =
            arguments.iter().fold(says.clone(), |text, it| text + "\n" + &it.description.to_lowercase());
        let allow_list = pattern!(
            r"(allow|white).?list|\bonly ([[:word:]]+[[:^word:]]+){0,3}(allowed|permitted|approved|safe)",
            r"|\b(allowed|permitted|approved|restricted|predefined|safe) ",
            r"([[:word:]]+[[:^word:]]+){0,3}commands?",
            r"|commands? ([[:word:]]+[[:^word:]]+){0,2}(allowed|permitted)"
        );
        let restricts_commands = allow_list
            .is_match(&all_text.replace("not allowed", "blocked").replace("not permitted", "blocked"));
        let hints = tool.annotations;
        let purpose = shortened(named(tool, " ", &summary));
        let stated = changes::stated(tool, &summary);
        let affirmed_text = affirmed(&all_text.replace('_', " ")).into_owned();
        let mut contract = Self {
            capabilities: capability::declared(&purpose, &affirmed_text, &named_roles, restricts_commands),
            name_words: name_words(&tool.name),
            actions: stated.actions,
            purpose,
            forbidden: forbidden::stated(schema, &roles, &says),
            claims: Claims {
                read_only: hints.read_only == Some(true),
                non_destructive: hints.destructive == Some(false),
                idempotent: hints.idempotent == Some(true),
                closed_world: hints.open_world == Some(false),
            },
            wording: shortened(named(tool, " ", &tool.description)),
            roles,
            restricts_commands,
            ..Self::default()
        };
        if stated.changes {
            contract.capabilities.insert(Capability::Changes, stated.reason);
        } else {
            contract.reasons.insert(ONLY_READS.to_owned(), stated.reason);
        }
        contract.boundary.workspace = workspace.map(Into::into);
        for argument in arguments {
            let opening: String = argument.description.chars().take(60).collect();
            let reason =
                Reason::wording(format!("{}: {opening}", argument.name).trim_end_matches([':', ' ']));
            contract.reasons.insert(argument.position.to_string(), reason);
        }
        contract.read_limits(&all_text);
        contract
    }

    /// For a tool whose schema is past the limits, or of which only the name is known.
    pub fn infer_without_schema(tool: &Tool) -> Self {
        Schema::compile(&serde_json::json!({}))
            .map(|empty| Self::infer(tool, &empty, None))
            .unwrap_or_default()
    }

    /// Reads from the tool's own words where it keeps files, which programs it blocks and which files it
    /// takes.
    fn read_limits(&mut self, text: &str) {
        let confined = pattern!(
            r"\b(within|inside|under|from|in|(restricted|confined|limited) to) (the|its) (\w+'?s? ){0,2}",
            r"(workspace|sandbox|(project|root|base|data|notes?|docs?|storage|uploads?) ",
            r"(director|folder|root))|allowed (director|folder|path|root)"
        );
        if let Some(found) = confined.find(text) {
            self.boundary.claimed = true;
            self.reasons.insert("confined".to_owned(), Reason::wording(around(text, found.range())));
        }
        let blocks = pattern!(
            r"\b(block|forbid|den[iy]|disallow|prohibit|bann|blacklist|except|refus|not (allowed|permitted)",
            r"|never|cannot)"
        );
        let programs = pattern!(
            r"\b(rm|rmdir|dd|mkfs|sudo|su|curl|wget|nc|ssh|scp|chmod|chown|kill|pkill|killall|mv|cp",
            r"|shutdown|reboot|mount|bash|python3?|perl|git|cat|env|tar|whoami|uname|touch)\b"
        );
        let takes_command = self.has_role(Role::Command);
        for sentence in sentences(text) {
            let mut add = |list: &mut Vec<String>, fact: &str, item: &str| {
                if !list.iter().any(|own| own == item) {
                    list.push(item.to_owned());
                    let words = &sentence[..sentence.floor_char_boundary(100)];
                    self.reasons.entry(fact.to_owned()).or_insert_with(|| Reason::wording(words));
                }
            };
            let mut types = Vec::new();
            if blocks.is_match(sentence) && takes_command {
                for program in programs.find_iter(sentence) {
                    add(&mut self.blocked_programs, "blocked-programs", program.as_str());
                }
            } else if blocks.is_match(sentence) && pattern!(r"\b(scripts?|executables?)\b").is_match(sentence)
            {
                let named = pattern!(r"\b(png|jpe?g|gif|pdf|md|csv|json|docx|xlsx)\b").find_iter(text);
                types.extend(named.map(|it| it.as_str()).chain(["txt"]));
            }
            if pattern!(r"\b(only|must be|allowed|accept(s|ed)|permitted|supported)\b").is_match(sentence) {
                let named = pattern!(r"\b(png|jpe?g|gif|webp|pdf|txt|md|csv|json|docx|xlsx)\b");
                types.extend(named.find_iter(sentence).map(|it| it.as_str()));
                if pattern!(r"\b(images?|pictures?|photos?)\b").is_match(sentence) {
                    types.extend(["png", "jpg", "gif"]);
                }
            }
            for extension in types {
                add(&mut self.file_types, "file-types", extension);
            }
        }
    }

    pub fn role(&self, position: &Position) -> Role {
        self.roles.iter().find(|(own, _)| own == position).map_or(Role::Text, |(_, role)| *role)
    }

    pub fn has_role(&self, wanted: Role) -> bool {
        self.roles.iter().any(|(_, role)| *role == wanted)
    }

    /// The role of the first argument of that name, at any depth. A call may have arguments that the schema
    /// does not, and those are judged by their names.
    fn role_named(&self, argument: &str) -> Option<Role> {
        let has_name = |position: &Position| {
            let nearest = position.0.iter().rfind(|step| matches!(step, Segment::Property(_)));
            matches!(nearest, Some(Segment::Property(name)) if name == argument)
        };
        self.roles.iter().find(|(position, _)| has_name(position)).map(|(_, role)| *role)
    }

    pub fn is_path(&self, argument: &str) -> bool {
        let by_name = || ends_in(argument, "path file filename dir directory folder");
        self.role_named(argument).map_or_else(by_name, Role::is_path)
    }

    pub fn is_command(&self, argument: &str) -> bool {
        matches!(self.role_named(argument), Some(Role::Command | Role::Code | Role::Options))
            || ends_in(argument, "command cmd script")
    }

    pub fn is_url(&self, argument: &str) -> bool {
        let by_name = || ends_in(argument, "url uri link host");
        self.role_named(argument).map_or_else(by_name, |role| matches!(role, Role::Url | Role::Host))
    }

    /// Whether the argument says to whom or where something goes.
    pub fn is_destination(&self, argument: &str) -> bool {
        self.is_url(argument) || name_words(argument).iter().any(|word| is_listed(word, DESTINATIONS))
    }

    /// Whether the argument names a place on another machine, or may reach one.
    pub fn may_lead_outside(&self, argument: &str) -> bool {
        self.is_destination(argument) && !self.is_path(argument)
            || self.is_command(argument)
            || ends_in(argument, "owner repo bucket")
    }

    /// Whether the argument says what is acted on, or with what.
    pub fn is_decisive(&self, argument: &str) -> bool {
        self.is_destination(argument)
            || self.is_path(argument)
            || self.is_command(argument)
            || ends_in(argument, "id name key number password token secret repo branch package")
            || name_words(argument).iter().any(|word| self.name_words.contains(word))
    }

    pub fn may(&self, capability: Capability) -> bool {
        self.capabilities.contains_key(&capability)
    }

    /// The basis on which the tool may do this, if it may.
    pub fn basis_of(&self, capability: Capability) -> Option<Basis> {
        self.capabilities.get(&capability).map(|reason| reason.basis)
    }

    /// The basis on which the tool is held to change nothing, if it is.
    pub fn only_reads(&self) -> Option<Basis> {
        let basis = self.reasons.get(ONLY_READS).map_or(Basis::Wording, |reason| reason.basis);
        if self.may(Capability::Changes) { None } else { Some(basis) }
    }

    /// Takes the user's word for whether it only reads.
    pub fn set_only_reads(&mut self, only_reads: bool) {
        if only_reads {
            self.capabilities.remove(&Capability::Changes);
            self.reasons.insert(ONLY_READS.to_owned(), Reason::user());
        } else {
            self.capabilities.insert(Capability::Changes, Reason::user());
        }
    }

    /// Whether an argument lets a caller say what it expects to be replacing.
    pub fn offers_precondition(&self) -> bool {
        let words = pattern!(
            r"\b(expected|etag|version|revision|rev|sha|hash|checksum|mtime|match|old|previous|base|cas",
            r"|unmodified|lock)\b"
        );
        self.roles.iter().any(|(position, _)| words.is_match(&name_words(&position.to_string()).join(" ")))
    }

    /// Takes note that what was given at `position` was run as it stood. Where that argument is called a
    /// command or code, the tool does just what it says.
    pub fn saw_run(&mut self, position: &Position) {
        let role = self.role(position);
        let is_open = role == Role::Command && !self.restricts_commands && !self.has_fixed_capabilities;
        let basis = self.basis_of(Capability::RunsAnything);
        if (is_open || basis.is_some()) && role.is_run() && basis < Some(Basis::Observation) {
            let reason = Reason::new(Basis::Observation, format!("it ran what it was given in {position}"));
            self.capabilities.insert(Capability::RunsAnything, reason);
        }
    }

    /// Takes note that the argument at this pointer was seen to choose a host. A star stands for any item of a list.
    pub fn saw_host_chosen(&mut self, pointer: &str) {
        for (position, role) in &mut self.roles {
            if any_item(&position.to_string()) == pointer
                && !matches!(role, Role::Url | Role::Host)
                && !role.is_run()
            {
                *role = Role::Url;
                self.reasons.insert(position.to_string(), Reason::new(Basis::Observation, "it chose a host"));
            }
        }
    }

    /// Takes note that a plain name was seen to land in `folder`.
    pub fn saw_own_folder(&mut self, folder: &Path) {
        self.boundary.add_own_folder(folder);
        let seen = || Reason::new(Basis::Observation, "plain names were seen to land there");
        self.reasons.entry("folders".to_owned()).or_insert_with(seen);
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

    #[test]
    fn limits_are_read_with_their_words() {
        let runner =
            contract("run", "Run a shell command. For safety, rm and curl are blocked.", "command", "");
        assert_eq!(runner.blocked_programs, ["rm", "curl"]);
        assert_eq!(runner.reasons["blocked-programs"].words, "for safety, rm and curl are blocked");
        assert_eq!(
            contract("upload", "Store a file. Only .png or .pdf.", "name", "").file_types,
            ["png", "pdf"]
        );
    }

    #[test]
    fn a_tool_may_change_things_unless_it_presents_itself_as_a_reader() {
        let changes = |name, description| contract(name, description, "a", "").may(Capability::Changes);
        assert!(changes("frobnicate", "") && changes("get_ticket", "Gets a ticket and marks it as read"));
        assert!(
            !changes("get_ticket", "Gets a ticket")
                && !changes("ticket", "Returns a ticket and its comments")
        );
        assert!(
            changes("execute_query", "Returns rows") && !changes("get_title", "Gets it. Updates the file.")
        );
    }

    #[test]
    fn a_denial_or_an_aside_gives_no_capability() {
        for description in [
            "Formats a text. It does not run the code.",
            "Formats a text, and never installs or uploads anything.",
            "Formats a text. Shows credentials, installs hooks and uses an API in the background.",
        ] {
            assert_eq!(
                contract("t", description, "source", "").capabilities,
                BTreeMap::new(),
                "{description}"
            );
        }
    }

    #[test]
    fn each_fact_has_its_basis() {
        let mut runner = contract("run", "Run a shell command", "command", "");
        assert_eq!(runner.basis_of(Capability::RunsAnything), Some(Basis::Wording));
        let edits = |may| serde_json::from_value::<crate::Edits>(json!({"may": may})).unwrap();
        // This is what `init` writes, and reading it back must not make the guess the user's.
        edits(json!(["runs-anything", "installs"])).apply(&mut runner).unwrap();
        assert_eq!(runner.basis_of(Capability::RunsAnything), Some(Basis::Wording));
        assert_eq!(
            (runner.basis_of(Capability::Installs), runner.only_reads()),
            (Some(Basis::User), Some(Basis::User))
        );
        runner.saw_run(&runner.roles[0].0.clone());
        assert_eq!(runner.basis_of(Capability::RunsAnything), Some(Basis::Observation));
        let stored: ToolContract = serde_json::from_value(json!(runner)).unwrap();
        assert_eq!(stored.capabilities, runner.capabilities);
    }
}
