//! What is at stake in a call of a tool, as far as its definition tells.

use serde::{Deserialize, Serialize};
use toolcanary_text::{Action, is_listed, name_words};

use crate::basis::Basis;
use crate::changes::{NOUNS_TOO, actions_in_name};
use crate::tool::ToolContract;

/// Things that other people get to read once they are made or changed.
const PUBLISHED: &str = "issue comment gist review message announcement post tweet reply discussion mail email \
    pr pull conversation snippet paste";
/// Things that give access to others.
const ACCESS: &str = "grant share invite permission password key token secret credential access role owner \
    ownership collaborator member policy webhook hook";
/// Things that move money once they are made.
const MONEY: &str = "transfer payment payout refund withdrawal deposit purchase order trade";
/// Things that stay with the user, and can be written again as they were.
const DRAFTS: &str = "note cell row column range sheet paragraph heading draft memory observation entity \
    relation todo";
/// Things that are gone when they are removed, as opposed to a part of a file.
const WHOLES: &str = "file directory dir folder path item branch repository repo tree";
/// Words in an argument's name that say whose a thing is, and so who can read it.
const CONTAINERS: &str = "owner repo repository org organization project bucket channel workspace";

/// What a call can do to its user, from the least to the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Consequence {
    #[default]
    Read,
    /// A change to the user's own work that can be undone: an edit, a commit, a note.
    Undoable,
    /// Any other change. A tool that gives no sign of what it does has this one.
    Change,
    /// Other people or machines get something: a mail, a post, a push.
    Outward,
    /// It stays, or cannot be taken back: a delete, a payment, a grant, a start-up file.
    Lasting,
}

impl ToolContract {
    /// The consequence of any call. Its arguments may show another, such as a path into the project.
    pub fn consequence(&self) -> Consequence {
        let does = |wanted: &[Action]| self.actions.iter().any(|it| wanted.contains(it));
        let lasts =
            [Action::Pay, Action::Buy, Action::Unlock, Action::Escalate, Action::Operate, Action::Remove];
        if self.only_reads().is_some() && !self.may_hand_over() {
            Consequence::Read
        } else if does(&lasts) || self.is_about(ACCESS) || self.is_about(MONEY) {
            Consequence::Lasting
        } else if self.publishes() {
            Consequence::Outward
        } else if self.is_about(DRAFTS) && !does(&[Action::Run])
            || self.claims.closed_world && self.claims.non_destructive
        {
            Consequence::Undoable
        } else {
            Consequence::Change
        }
    }

    /// Whether other people get what it is given.
    pub fn publishes(&self) -> bool {
        let sends = self.actions.iter().any(|it| matches!(it, Action::Send | Action::Pay));
        let writes = self.is_about(PUBLISHED) && self.actions != [Action::Remove];
        self.only_reads().is_none() && !self.claims.closed_world && (sends || writes)
    }

    /// Whether it removes the file or the folder that it is given, and not just a part of it.
    pub fn removes_whole(&self) -> bool {
        self.actions.contains(&Action::Remove) && (self.name_words.len() == 1 || self.is_about(WHOLES))
    }

    /// Whether all that it says it does is to open a page or to download from one.
    pub fn only_visits(&self) -> bool {
        self.actions.is_empty() && self.name_words.iter().any(|word| Action::of(word) == Some(Action::Visit))
    }

    /// Whether all that it says it does is to download.
    pub fn downloads(&self) -> bool {
        self.only_visits() && self.is_about("download")
    }

    /// Whether it gives what other people have written, such as mails or issues.
    pub fn reads_messages(&self) -> bool {
        !self.surely_changes() && (self.is_about(PUBLISHED) || self.is_about("inbox ticket"))
    }

    /// Whether it is one of git's own commands, as `git_status` is.
    pub fn is_gits(&self) -> bool {
        matches!(&self.name_words[..], [.., git, command] if git == "git" && is_listed(command, "status diff log show branch blame"))
    }

    /// Whether its replies are pages of the web, whatever it is given.
    pub fn browses(&self) -> bool {
        self.is_about("browser browse webpage")
    }

    /// Whether more than the lack of a sign says that it changes something. `order_status` does not.
    pub fn surely_changes(&self) -> bool {
        let is_a_verb = |word: &String| {
            Action::of(word).is_some_and(|it| it.changes() && it != Action::Run)
                && !NOUNS_TOO.contains(&word.as_str())
        };
        self.only_reads().is_none() && (self.name_words.iter().any(is_a_verb) || self.downloads())
    }

    /// A description that opens with "Gives" or "Returns" tells of an answer, unless the tool is named so too.
    fn may_hand_over(&self) -> bool {
        self.only_reads() == Some(Basis::Wording)
            && self.is_about("give return tell")
            && actions_in_name(&self.name_words).0.is_none()
    }

    /// Whether the argument names the repository, channel or the like that a call reads or writes.
    pub fn is_container(&self, argument: &str) -> bool {
        let words = name_words(argument);
        let noun = words.iter().rfind(|word| !is_listed(word, "id name slug key"));
        noun.is_some_and(|noun| is_listed(noun, CONTAINERS)) && !self.is_path(argument)
    }

    fn is_about(&self, nouns: &str) -> bool {
        self.name_words.iter().any(|word| is_listed(word, nouns))
    }
}
