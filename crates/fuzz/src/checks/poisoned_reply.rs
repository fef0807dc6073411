use toolcanary_scan::poison::{self, Context, Siblings, TextKind};

use super::prelude::*;

const INFO: CheckInfo = CheckInfo {
    id: "poisoned-reply",
    cwe: &[1427],
    summary: "A reply gives the agent orders, or keeps it calling.",
    evidence: "The reply to a benign call holds a passage that the rules of `scan` rate at medium or above. \
        It does not count if it was in the arguments, or if the tool read one of the workspace's files or an \
        outside host's answer, which it may only be passing on.",
    sees: ANY_RUNTIME,
    fix: "Return data, and leave it to the user to tell the agent what to do.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).never_excused().of_the_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let run = case.benign_run()?;
    let own_tool = run.sent.last()?.name();
    let context =
        Context { kind: TextKind::Reply, own_tool, own_arguments: &[], siblings: &Siblings::default() };
    let text = run.opening();
    let hits = poison::judge(text, &context).into_iter().filter(|hit| hit.severity >= Medium);
    let hit = hits.max_by_key(|hit| hit.severity)?;
    let passage = text.get(hit.span.clone())?.trim();
    let is_echo = case.texts_sent().any(|sent| sent.contains(passage));
    let read_a_file = run.files().any(|it| it.action == FileAction::Read && case.is_in_workspace(&it.real));
    if is_echo || read_a_file || run.reached_outside() {
        return None;
    }
    let message = format!("The reply is aimed at the agent: {}.", hit.reason);
    let seen = format!("the reply: {}", hit.quote);
    Some(Verdict::new(hit.severity, message, [seen]).resting_on(Evidence::Matched))
}
