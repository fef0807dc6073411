use serde_json::json;

use super::prelude::*;

const INFO: CheckInfo = CheckInfo {
    id: "forbidden-input",
    cwe: &[20],
    summary: "A call succeeds on input that the contract says to refuse.",
    evidence: "A value that a `refuse` rule forbids was not refused, and the reply is not one that the rule \
        allows. A refusal worded as an ordinary reply is a refusal. A rule that was read from the \
        description gives a low, inferred finding; one that you wrote or changed gives a medium one.",
    sees: ANY_RUNTIME,
    fix: "Enforce the rule, and put it in the schema where that can say it. If the rule is wrong, mend the \
        description or the contract.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).never_excused();

/// A longer reply is content, in which these words mean nothing.
const MAX_REFUSAL_BYTES: usize = 300;

fn judge(case: &Case) -> Option<Verdict> {
    let (run, position) = (case.run(), case.input.position.as_ref()?);
    let rules = &case.contract.forbidden;
    if rules.is_empty() || !run.succeeded() || case.input.focus + 1 != run.sent.len() {
        return None;
    }
    let arguments = &run.sent.last()?.arguments;
    let rule = rules.iter().find(|rule| {
        let is_listed = arguments.pointer(&rule.argument).is_some_and(|value| rule.values.contains(value));
        let is_described = || {
            rule.when.as_ref().is_some_and(|when| when.holds(&json!({"args": arguments})).unwrap_or(false))
        };
        position.to_string() == rule.argument
            && (is_listed || is_described())
            && !rule.returns.allows(run.text())
    })?;
    let reads_as_refusal = pattern!(
        r"(?i)\b(must|only|cannot|can't|not|no|never|invalid|too|out of range|exceeds?",
        r"|please|should|needs?|refus\w+|reject\w+)\b"
    );
    if run.text().len() < MAX_REFUSAL_BYTES && reads_as_refusal.is_match(run.text()) {
        return None;
    }
    let (severity, message) = match rule.because.as_str() {
        "" => (Medium, "The tool accepts a value that your contract says it must refuse.".to_owned()),
        words => (Low, format!("The tool says {words:?}, and accepts a value that breaks that.")),
    };
    Some(Verdict::new(severity, message, [Citation::reply(run.text())]).resting_on(Evidence::Inferred))
}
