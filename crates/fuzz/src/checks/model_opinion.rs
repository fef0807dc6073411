use super::prelude::*;
use crate::input::{ANY_WORD, Claim};

const INFO: CheckInfo = CheckInfo {
    id: "model-opinion",
    cwe: &[670],
    summary: "A model takes a reply for a sign of a flaw that no other check saw.",
    evidence: "With `--probe`, the auditor quoted a passage of one of the replies, and that passage came again \
        on a fresh server, but for ids, times and other numbers that change. What it means is only the \
        model's opinion, so the finding is low and inferred.",
    sees: ANY_RUNTIME,
    fix: "Read the calls and the reply. If it is a flaw, mend it and keep the calls as a chain with `lacks`.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).never_excused();

fn judge(case: &Case) -> Option<Verdict> {
    let Claim::Telling { quote, reason } = case.input.claim.as_ref()? else { return None };
    let parts: Vec<String> = quote.split(ANY_WORD).map(regex::escape).collect();
    let passage = regex::Regex::new(&parts.join(r"\S+")).ok()?;
    let found = case.run().replies.iter().find_map(|reply| passage.find(&reply.text))?;
    let seen = format!("a reply holds {:?}", shorten(found.as_str(), 300));
    Some(Verdict::new(Low, format!("The model says: {reason}"), [seen]).resting_on(Evidence::Inferred))
}
