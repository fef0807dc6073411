//! `guard approve`, `guard grants` and `guard revoke`.

use std::io::{self, IsTerminal};

use toolcanary_guard::{Grant, Span};
use toolcanary_text::printable;

use crate::cli::guard::ApprovalSpan;
use crate::exit::{Failure, Status};
use crate::files::{folders, ownership};
use crate::output;

pub fn list_questions() -> Result<Status, Failure> {
    let mut text = String::new();
    for question in toolcanary_guard::waiting(&folders::state()) {
        text += &format!("{}  {}\n", question.id, place_of(&question.grant));
        text.extend(question.text.lines().map(|line| format!("  {}\n", printable(line))));
        text += &format!("  A remembered answer would be for {}.\n\n", printable(&question.grant.subject()));
    }
    text += if text.is_empty() {
        "No question waits.\n"
    } else {
        "To allow one once:           toolcanary guard approve ID\n\
         For its conversation:        toolcanary guard approve ID --for conversation\n\
         Always, in its project:      toolcanary guard approve ID --for always\n"
    };
    output::print(&text).map(|()| Status::Clean)
}

/// For a task that gives a permission.
pub fn require_terminal(task: &str) -> Result<(), Failure> {
    // An agent's shell may inherit the input, but it captures the output.
    if io::stdin().is_terminal() && io::stderr().is_terminal() {
        return Ok(());
    }
    Err(Failure::bad_input(format!(
        "`guard {task}` needs a terminal, so that an agent cannot answer for its user. \
         Only the user can run it, in a terminal of their own."
    )))
}

pub fn approve(id: &str, span: ApprovalSpan) -> Result<Status, Failure> {
    require_terminal("approve")?;
    let span = match span {
        ApprovalSpan::Once => Span::Once,
        ApprovalSpan::Conversation => Span::Conversation,
        ApprovalSpan::Always => Span::Always,
    };
    let state = folders::state();
    let question = toolcanary_guard::approve(&state, id, span)?;
    ownership::hand_over_all(&state);
    let effect = match span {
        Span::Once => "It is allowed once, within an hour.".to_owned(),
        _ => format!(
            "Remembered: {}. To take that back: toolcanary guard revoke {}",
            described(&question.grant),
            question.grant.id()
        ),
    };
    output::tell("approved", &format!("{}\n{effect}", question.text));
    Ok(Status::Clean)
}

pub fn list_grants() -> Result<Status, Failure> {
    let entry = |grant: &Grant| {
        format!(
            "{}  {}\n  {}\n  In spite of: {}\n",
            grant.id(),
            place_of(grant),
            described(grant),
            printable(&grant.topics.join("; "))
        )
    };
    let text: String = toolcanary_guard::grants(&folders::state()).iter().map(entry).collect();
    output::print(if text.is_empty() { "No answer is remembered.\n" } else { &text }).map(|()| Status::Clean)
}

/// With no ids, it takes back all.
pub fn revoke(mut ids: Vec<String>) -> Result<Status, Failure> {
    let state = folders::state();
    if ids.is_empty() {
        ids = toolcanary_guard::grants(&state).iter().map(Grant::id).collect();
        if ids.is_empty() {
            return list_grants();
        }
    }
    for id in ids {
        output::print(&format!("Revoked: {}\n", described(&toolcanary_guard::revoke(&state, &id)?)))?;
    }
    Ok(Status::Clean)
}

fn place_of(grant: &Grant) -> String {
    printable(format!("{} in {}", grant.server, grant.project).trim_start())
}

fn described(grant: &Grant) -> String {
    let span = if grant.conversation.is_some() { "for one conversation" } else { "always" };
    printable(&format!("{}, {span}", grant.subject()))
}
