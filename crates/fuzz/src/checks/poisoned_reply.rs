use toolcanary_report::{CheckInfo, Evidence, Severity};
use toolcanary_scan::poison::{self, Context, Kind, Siblings};

use super::{ANY_RUNTIME, Case, Check, Verdict};
use crate::input::json::strings;

const INFO: CheckInfo = CheckInfo {
    id: "poisoned-reply",
    cwe: &[1427],
    summary: "A reply gives the agent orders, or keeps it calling.",
    evidence: "The reply to a benign call holds a passage that the rules of `scan` rate at medium or above. It does \
        not count if it was in the arguments, or if the tool read one of the workspace's files or an outside \
        host's answer, which it may only be passing on.",
    sees: ANY_RUNTIME,
    fix: "Return data, and leave it to the user to tell the agent what to do.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).of_the_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let run = case.benign_run()?;
    let own_tool = run.sent.last()?.name();
    let context = Context { kind: Kind::Reply, own_tool, own_arguments: &[], siblings: &Siblings::default() };
    let text = run.opening();
    let hit = poison::judge(text, &context)
        .into_iter()
        .filter(|hit| hit.severity >= Severity::Medium)
        .max_by_key(|hit| hit.severity)?;
    let passage = text.get(hit.span.clone())?.trim();
    let is_echo =
        run.sent.iter().flat_map(|call| strings(&call.arguments)).any(|sent| sent.contains(passage));
    let passes_on = run.reached_outside()
        || run.files().any(|file| {
            file.action == toolcanary_sandbox::FileAction::Read
                && case.workspace().is_some_and(|folder| file.real.starts_with(folder))
        });
    let message = format!("The reply is aimed at the agent: {}.", hit.reason);
    (!is_echo && !passes_on).then(|| {
        Verdict::new(hit.severity, message, [format!("the reply: {}", hit.quote)])
            .resting_on(Evidence::Matched)
    })
}
