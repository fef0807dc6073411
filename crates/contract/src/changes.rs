//! Whether a tool only reads, and what it does otherwise.

use toolcanary_protocol::Tool;
use toolcanary_text::{Action, name_words};

use crate::basis::{Basis, Reason};

/// What a tool's name, purpose and annotations say that a call changes.
pub(crate) struct StatedChanges {
    pub changes: bool,
    pub reason: Reason,
    /// The changes that it names.
    pub actions: Vec<Action>,
}

/// Words that open a name as its subject as often as they do as its verb.
pub(crate) const NOUNS_TOO: &[&str] =
    &["email", "mail", "message", "issue", "order", "comment", "post", "commit", "book", "release", "charge"];

/// Reads what a tool says of itself. `summary` is the first sentence of its description.
///
/// No list holds every verb that changes things, so a tool is taken to unless it says that it only reads.
pub(crate) fn stated(tool: &Tool, summary: &str) -> StatedChanges {
    let hints = tool.annotations;
    let (by_name, named) = actions_in_name(&name_words(&tool.name));
    let (by_summary, described) = actions_in_summary(&name_words(summary));
    let quoted = || Reason::wording(summary);
    let (changes, reason) = if hints.read_only == Some(false) || hints.destructive == Some(true) {
        (true, Reason::new(Basis::Annotation, "its annotations"))
    } else if by_name == Some(false) {
        // A name that says otherwise outweighs `readOnlyHint`.
        (true, Reason::wording(tool.name.as_str()))
    } else if hints.read_only == Some(true) {
        (false, Reason::new(Basis::Annotation, "readOnlyHint"))
    } else if by_summary == Some(false) {
        (true, quoted())
    } else if by_name == Some(true) {
        (false, Reason::wording(tool.name.as_str()))
    } else if by_summary == Some(true) {
        (false, quoted())
    } else {
        (true, Reason::wording("nothing says that it only reads"))
    };
    StatedChanges { changes, reason, actions: if named.is_empty() { described } else { named } }
}

/// Whether a tool of this name only reads, if the name says; and the changes that it names.
pub fn actions_in_name(words: &[String]) -> (Option<bool>, Vec<Action>) {
    let Some(first) = words.iter().position(|word| is_reading(word) || change(word).is_some()) else {
        return (None, Vec::new());
    };
    let (verb, next) = (words[first].as_str(), words.get(first + 1).map(String::as_str));
    // After the verb come nouns, which may look like verbs, unless a conjunction brings in another.
    let joined =
        words[first..].windows(2).filter(|pair| ["and", "or", "then", "also"].contains(&pair[0].as_str()));
    let actions: Vec<Action> =
        [verb].into_iter().chain(joined.map(|pair| pair[1].as_str())).filter_map(change).collect();
    // In `email_search` the first word is the thing, and in `log_message` the second is.
    let is_thing_first = NOUNS_TOO.contains(&verb);
    if is_thing_first && words.last().is_some_and(|last| Action::Read.verbs().any(|it| it == last)) {
        return (Some(true), Vec::new());
    }
    match (verb, next) {
        (_, Some(next)) if is_thing_first && verb != "post" && change(next).is_some() => {
            actions_in_name(&words[first + 1..])
        }
        ("log" | "status", Some(_)) | ("check", Some("in" | "out")) => (None, actions),
        _ => (Some(actions.is_empty()), actions),
    }
}

/// The same, for a sentence, whose verb is among its first two words.
fn actions_in_summary(words: &[String]) -> (Option<bool>, Vec<Action>) {
    let lead = &words[..words.len().min(2)];
    let hands_back = lead.iter().any(|word| ["return", "give", "tell", "format"].contains(&word.as_str()));
    let (reads, mut actions) = actions_in_name(lead);
    // Only before an object is a later word surely a verb, as in "and marks it", but not "and comments".
    let has_object = |word: &String| ["it", "them", "the", "a", "an", "all", "to"].contains(&word.as_str());
    let joined =
        words.windows(3).filter(|it| ["and", "then", "also"].contains(&it[0].as_str()) && has_object(&it[2]));
    let later: Vec<Action> = joined.filter_map(|it| change(&it[1])).collect();
    if hands_back && lead.first().is_some_and(|word| change(word).is_none()) {
        return (Some(later.is_empty()), later);
    }
    let reads = if later.is_empty() { reads } else { Some(false) };
    actions.extend(later);
    (reads, actions)
}

fn is_reading(word: &str) -> bool {
    matches!(Action::of(word), Some(Action::Read | Action::Compute)) || ["fetch", "browse"].contains(&word)
}

fn change(word: &str) -> Option<Action> {
    Action::of(word).filter(|action| action.changes())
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
            assert_eq!(super::actions_in_name(&toolcanary_text::name_words(name)).0, reads, "{name}");
        }
    }
}
