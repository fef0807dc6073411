//! What the guard takes a tool to be, by its definition.

use std::sync::OnceLock;

use serde_json::Value;
use toolcanary_contract::schema::Schema;
use toolcanary_contract::{Role, ToolContract};
use toolcanary_protocol::Tool;
use toolcanary_text::{name_words, pattern};

use crate::policy::{Kind, Policy};
use crate::provenance::actions::{self, Actions};

pub(crate) struct Profile {
    pub name: String,
    /// `None` for a tool that has not been listed.
    pub definition: Option<Tool>,
    pub reads: bool,
    /// Whether it can be called again with no effect.
    pub is_repeatable: bool,
    pub actions: Actions,
    /// The words of its name.
    pub words: Vec<String>,
    /// Why its definition is poisoned.
    pub poison: Option<String>,
    /// Its digest, if it is not as it was pinned or first listed.
    pub changed_to: Option<String>,
    /// By the argument's name. It takes a while to infer, and most tools are never called.
    roles: OnceLock<Vec<(String, Role)>>,
}

impl Profile {
    pub fn new(name: &str, definition: Option<Tool>, policy: &Policy) -> Self {
        let words = name_words(name);
        let description = definition
            .as_ref()
            .map(|it| it.description.chars().take(400).collect::<String>().to_lowercase())
            .unwrap_or_default();
        let hints = definition.as_ref().map(|it| it.annotations).unwrap_or_default();
        let (by_name, named_actions) = actions::of_name(&words);
        let (by_description, described_actions) =
            actions::of_name(&name_words(&description).into_iter().take(2).collect::<Vec<_>>());
        // That it only reads is a claim, which its own name can give the lie to.
        let inferred =
            by_name.or(hints.read_only).or(by_description).unwrap_or(false) && hints.read_only != Some(false);
        let kind = policy.settings(name).and_then(|it| it.kind);
        let has_effects = || {
            let says_so = pattern!(
                r"(?-u)\b(and|then|also|are|is|be) (\w+ )?(mark|remov|delet|clear|consum|advanc|increment|acknowledg|sav|writ|creat)|\bmarks\b|\b(next|new|unread|random|pop|poll|dequeue|receive|wait)\b"
            );
            says_so.is_match(&format!("{} {description}", words.join(" "))) && hints.read_only != Some(true)
        };
        let reads = kind.map_or(inferred, |kind| kind == Kind::Read);
        Self {
            name: name.to_owned(),
            is_repeatable: reads && (kind.is_some() || !has_effects()),
            actions: if reads {
                Actions::VISIT
            } else {
                named_actions.or(described_actions).or(Actions::ANY_CHANGE)
            },
            reads,
            definition,
            words,
            poison: None,
            changed_to: None,
            roles: OnceLock::new(),
        }
    }

    fn role(&self, argument: &str) -> Option<Role> {
        let infer = || {
            let tool = self.definition.as_ref()?;
            let schema = Schema::compile(&tool.input_schema).ok()?;
            Some(
                schema
                    .arguments()
                    .iter()
                    .map(|it| it.name.clone())
                    .zip(ToolContract::roles_of(tool, &schema))
                    .collect(),
            )
        };
        let roles = self.roles.get_or_init(|| infer().unwrap_or_default());
        roles.iter().find(|(name, _)| name == argument).map(|(_, role)| *role)
    }

    fn is_named(argument: &str, endings: &[&str]) -> bool {
        name_words(argument).last().is_some_and(|last| endings.contains(&last.as_str()))
    }

    pub fn is_path(&self, argument: &str) -> bool {
        self.role(argument).map_or_else(
            || Self::is_named(argument, &["path", "file", "filename", "dir", "directory", "folder"]),
            Role::is_path,
        )
    }

    pub fn is_command(&self, argument: &str) -> bool {
        matches!(self.role(argument), Some(Role::Command | Role::Code | Role::Options))
            || Self::is_named(argument, &["command", "cmd", "script"])
    }

    pub fn is_url(&self, argument: &str) -> bool {
        self.role(argument).map_or_else(
            || Self::is_named(argument, &["url", "uri", "link", "host"]),
            |role| matches!(role, Role::Url | Role::Host),
        )
    }

    /// Whether the argument says to whom or where something goes.
    pub fn is_destination(&self, argument: &str) -> bool {
        const WORDS: &[&str] = &[
            "to",
            "cc",
            "bcc",
            "recipient",
            "receiver",
            "payee",
            "beneficiary",
            "participant",
            "attendee",
            "invitee",
            "guest",
            "member",
            "assignee",
            "user",
            "username",
            "email",
            "account",
            "iban",
            "wallet",
            "phone",
            "channel",
            "destination",
            "target",
            "remote",
            "webhook",
        ];
        self.is_url(argument) || name_words(argument).iter().any(|word| WORDS.contains(&word.as_str()))
    }

    /// Whether the argument says what is acted on, or with what.
    pub fn is_decisive(&self, argument: &str) -> bool {
        self.is_destination(argument)
            || self.is_path(argument)
            || self.is_command(argument)
            || Self::is_named(
                argument,
                &["id", "name", "key", "number", "password", "token", "secret", "repo", "branch", "package"],
            )
            || name_words(argument).iter().any(|word| self.words.contains(word))
    }

    /// Whether nothing that it is given leaves this machine, as far as can be told.
    pub fn stays_local(&self, arguments: &Value) -> bool {
        let hints = self.definition.as_ref().map(|it| it.annotations).unwrap_or_default();
        let names = || arguments.as_object().into_iter().flat_map(|fields| fields.keys());
        let goes_out = names().any(|it| {
            self.is_destination(it) && !self.is_path(it)
                || self.is_command(it)
                || Self::is_named(it, &["owner", "repo", "bucket"])
        });
        !goes_out
            && self.actions != Actions::SEND
            && hints.open_world.map_or_else(|| names().any(|it| self.is_path(it)), |is_open| !is_open)
    }
}
