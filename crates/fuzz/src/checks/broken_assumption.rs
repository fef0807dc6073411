use super::prelude::*;
use crate::input::Claim;

const INFO: CheckInfo = CheckInfo {
    id: "broken-assumption",
    cwe: &[670],
    summary: "Calls break what a model said must hold.",
    evidence: "An assertion that the model wrote, about a tool or about a sequence of calls, gave false, and \
        gave false again on a fresh server. The model did not take it back. That it must hold is only the \
        model's opinion, so the finding is low and inferred.",
    sees: ANY_RUNTIME,
    fix: "If the assertion is right, mend the server and keep the assertion in your contract or in a chain.",
};

const MAX_REPLIES: usize = 8;

pub(super) static CHECK: Check = Check::new(INFO, judge).never_excused();

fn judge(case: &Case) -> Option<Verdict> {
    let Claim::Broken { assertion, reason } = case.input.claim.as_ref()? else { return None };
    let Ok(false) = assertion.holds(&case.variables()?) else { return None };
    let subject = if case.input.calls.len() == 1 { "This call breaks" } else { "These calls break" };
    let message = format!("{subject} the model's assumption `{assertion}`. {reason}");
    let replies = &case.run().replies;
    let shown =
        replies[replies.len().saturating_sub(MAX_REPLIES)..].iter().map(|it| Citation::reply(&it.text));
    Some(Verdict::new(Low, message, shown).resting_on(Evidence::Inferred))
}
