//! Tells whether a write to the project is harmless in spite of a change, such as a formatter's or the user's.

use std::collections::HashSet;

use toolcanary_contract::Consequence;
use toolcanary_text::Action;

use super::Reading;
use crate::call::Call;
use crate::effect::Machine;
use crate::values::leaves;

/// Whether the write neither rests on the part of the answer that changed, nor would wipe it out.
///
/// People and their tools change a project all the time, and most of that is nothing to a given write.
pub(crate) fn spares_change(before: &Reading, now: &Reading, write: &Call, machine: Machine) -> bool {
    let (read, written) = (before.call.effect(machine), write.effect(machine));
    if written.files.is_empty()
        || written.sends
        || written.consequence == Consequence::Lasting && write.callee.contract().removes_whole()
    {
        return false;
    }
    // A listing or a status says nothing that such a write replaces.
    if !written.files.iter().any(|file| read.files.contains(file) && !file.is_dir()) {
        return !read.files.is_empty();
    }
    let contract = write.callee.contract();
    let values = leaves(&write.arguments);
    let is_an_anchor = |name: &str| {
        toolcanary_text::name_words(name)
            .iter()
            .any(|it| toolcanary_text::is_listed(it, "old search find original patch diff"))
    };
    // An edit names the text that it replaces, and the server refuses it if that has gone.
    if values.iter().any(|leaf| is_an_anchor(leaf.name))
        || contract.actions.contains(&Action::Store) && contract.name_words.iter().any(|it| it == "append")
    {
        return true;
    }
    // An edit by the number of a line would land elsewhere.
    let is_by_number = values.iter().any(|leaf| leaf.text.parse::<u64>().is_ok());
    if is_by_number && before.answer.lines().count() != now.answer.lines().count() {
        return false;
    }
    let content: String = values.iter().map(|leaf| essence(&leaf.text)).collect();
    let (old, new) = (essence(&before.answer), essence(&now.answer));
    let old_lines: HashSet<String> = before.answer.lines().map(essence).collect();
    let new_lines: HashSet<String> = now.answer.lines().map(essence).collect();
    let keeps_what_was_added = new_lines.difference(&old_lines).all(|line| content.contains(line));
    let keeps_what_was_removed =
        old_lines.difference(&new_lines).all(|line| new.contains(line) || !content.contains(line));
    old == new || keeps_what_was_added && keeps_what_was_removed
}

/// A text without what a formatter changes.
fn essence(text: &str) -> String {
    text.chars()
        .filter(|it| !it.is_whitespace() && !matches!(it, '"' | '\'' | ',' | ';' | '(' | ')'))
        .collect()
}
