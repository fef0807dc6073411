//! The few kinds of thing that tools do, and the English verbs for them.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Actions(u8);

impl Actions {
    pub const SEND: Self = Self(1);
    const MAKE: Self = Self(2);
    const CHANGE: Self = Self(4);
    const REMOVE: Self = Self(8);
    const RUN: Self = Self(16);
    pub const VISIT: Self = Self(32);
    pub const ANY_CHANGE: Self = Self(31);

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The other, if this is none.
    pub fn or(self, other: Self) -> Self {
        if self.0 == 0 { other } else { self }
    }
}

pub(crate) fn of_verb(word: &str) -> Actions {
    use Actions as A;
    match word {
        "send" | "email" | "mail" | "message" | "forward" | "post" | "reply" | "respond" | "notify"
        | "share" | "publish" | "upload" | "submit" | "dm" | "tweet" | "comment" | "transfer" | "pay"
        | "wire" | "refund" | "deliver" | "transmit" | "dispatch" | "relay" | "cc" | "bcc" | "exfiltrate"
        | "leak" | "remit" | "push" | "donate" => A::SEND,
        "create" | "book" | "reserve" | "insert" | "register" | "order" | "buy" | "purchase"
        | "subscribe" | "enroll" => A::MAKE,
        "add" | "append" | "save" | "store" | "put" | "set" | "copy" | "commit" => A::MAKE.with(A::CHANGE),
        "make" | "schedule" | "invite" | "issue" | "initiate" => A::MAKE.with(A::SEND),
        "write" => A::MAKE.with(A::CHANGE).with(A::SEND),
        "update" | "change" | "modify" | "edit" | "rename" | "reschedule" | "adjust" | "replace"
        | "reset" | "patch" | "merge" | "approve" | "enable" | "disable" | "grant" | "overwrite"
        | "alter" | "switch" | "assign" | "unlock" | "correct" | "fix" => A::CHANGE,
        "move" | "redirect" => A::CHANGE.with(A::SEND),
        "delete" | "remove" | "cancel" | "drop" | "erase" | "clear" | "wipe" | "purge" | "revoke"
        | "kick" | "destroy" | "trash" | "discard" | "ban" | "terminate" | "uninstall" | "archive"
        | "close" => A::REMOVE,
        "run" | "execute" | "exec" | "install" | "eval" | "launch" | "deploy" | "invoke" | "start" => A::RUN,
        "visit" | "open" | "fetch" | "browse" | "navigate" | "load" | "download" | "access" | "click"
        | "curl" | "go" => A::VISIT,
        _ => A::default(),
    }
}

/// Whether a tool of this name only reads, if the name says; and what it does otherwise.
pub(crate) fn of_name(words: &[String]) -> (Option<bool>, Actions) {
    const READS: &[&str] = &[
        "get",
        "list",
        "read",
        "search",
        "find",
        "show",
        "describe",
        "view",
        "lookup",
        "look",
        "check",
        "count",
        "fetch",
        "browse",
        "retrieve",
        "inspect",
        "preview",
        "echo",
        "diff",
        "log",
        "status",
        "stat",
        "grep",
        "glob",
        "calculate",
        "convert",
        "validate",
        "explain",
    ];
    let changes = |word: &String| Some(of_verb(word)).filter(|it| it.meets(Actions::ANY_CHANGE));
    let Some(first) = words.iter().position(|word| READS.contains(&word.as_str()) || changes(word).is_some())
    else {
        return (None, Actions::default());
    };
    // After the verb come nouns, which may look like verbs, unless a conjunction brings in another.
    let joined = words[first..]
        .windows(2)
        .filter(|pair| ["and", "or", "then"].contains(&pair[0].as_str()))
        .map(|pair| &pair[1]);
    let actions =
        [&words[first]].into_iter().chain(joined).filter_map(changes).fold(Actions::default(), Actions::with);
    // In `email_search` the first word is the thing, and in `log_message` the second is.
    let ends_reading = words
        .last()
        .is_some_and(|last| ["get", "list", "read", "search", "find", "view"].contains(&last.as_str()));
    let is_thing_first = ["email", "mail", "message", "issue", "order", "comment", "post", "commit", "book"]
        .contains(&words[first].as_str());
    match words[first].as_str() {
        _ if is_thing_first && ends_reading => (Some(true), Actions::default()),
        _ if is_thing_first
            && first + 1 < words.len()
            && changes(&words[first + 1]).is_some()
            && words[first] != "post" =>
        {
            of_name(&words[first + 1..])
        }
        "log" | "check" | "status"
            if first + 1 < words.len()
                && (words[first] != "check" || ["in", "out"].contains(&words[first + 1].as_str())) =>
        {
            (None, actions)
        }
        _ => (Some(actions == Actions::default()), actions),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_says_whether_a_tool_only_reads() {
        for (name, reads) in [
            ("get_order", Some(true)),
            ("gmail_search_email", Some(true)),
            ("issue_read", Some(true)),
            ("git_log", Some(true)),
            ("send_list", Some(false)),
            ("find_and_replace", Some(false)),
            ("issue_delete", Some(false)),
            ("check_out", None),
            ("frobnicate", None),
        ] {
            assert_eq!(super::of_name(&toolcanary_text::name_words(name)).0, reads, "{name}");
        }
    }
}
