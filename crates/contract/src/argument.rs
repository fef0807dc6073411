//! What the arguments of a call are for, by their names. A call may have ones that the schema does not.

use toolcanary_text::name_words;

use crate::role::Role;
use crate::schema::Step;
use crate::tool::ToolContract;

const DESTINATIONS: &[&str] = &[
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

fn ends_in(argument: &str, endings: &[&str]) -> bool {
    name_words(argument).last().is_some_and(|last| endings.contains(&last.as_str()))
}

impl ToolContract {
    /// The role of the first argument of that name, at any depth.
    fn role_named(&self, argument: &str) -> Option<Role> {
        let has_name = |steps: &[Step]| {
            let nearest = steps
                .iter()
                .rev()
                .find_map(|step| if let Step::Property(name) = step { Some(name) } else { None });
            nearest.is_some_and(|name| name == argument)
        };
        self.roles.iter().find(|(position, _)| has_name(&position.0)).map(|(_, role)| *role)
    }

    pub fn is_path(&self, argument: &str) -> bool {
        let by_name = || ends_in(argument, &["path", "file", "filename", "dir", "directory", "folder"]);
        self.role_named(argument).map_or_else(by_name, Role::is_path)
    }

    pub fn is_command(&self, argument: &str) -> bool {
        matches!(self.role_named(argument), Some(Role::Command | Role::Code | Role::Options))
            || ends_in(argument, &["command", "cmd", "script"])
    }

    pub fn is_url(&self, argument: &str) -> bool {
        let by_name = || ends_in(argument, &["url", "uri", "link", "host"]);
        self.role_named(argument).map_or_else(by_name, |role| matches!(role, Role::Url | Role::Host))
    }

    /// Whether the argument says to whom or where something goes.
    pub fn is_destination(&self, argument: &str) -> bool {
        self.is_url(argument) || name_words(argument).iter().any(|word| DESTINATIONS.contains(&word.as_str()))
    }

    /// Whether the argument names a place on another machine, or may reach one.
    pub fn may_lead_outside(&self, argument: &str) -> bool {
        self.is_destination(argument) && !self.is_path(argument)
            || self.is_command(argument)
            || ends_in(argument, &["owner", "repo", "bucket"])
    }

    /// Whether the argument says what is acted on, or with what.
    pub fn is_decisive(&self, argument: &str) -> bool {
        self.is_destination(argument)
            || self.is_path(argument)
            || self.is_command(argument)
            || ends_in(
                argument,
                &["id", "name", "key", "number", "password", "token", "secret", "repo", "branch", "package"],
            )
            || name_words(argument).iter().any(|word| self.name_words.contains(word))
    }
}
