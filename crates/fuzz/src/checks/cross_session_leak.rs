use super::prelude::*;
use crate::input::Procedure;
use crate::observation::flow::{Flow, flows};

const INFO: CheckInfo = CheckInfo {
    id: "cross-session-leak",
    cwe: &[488],
    summary: "What one client sent shows in another client's reply.",
    evidence: "A marker from one HTTP session came back in another, which had been given nothing of the \
        first's. It is high where the tools speak of a session, a user or privacy, low where they say \
        nothing, and no finding where they say that the data is shared. Two sessions with the same \
        credential are compared only where the tool speaks of a session.",
    sees: "Any runtime, over HTTP.",
    fix: "Keep each session's state under its own id, and not in a variable of the module.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).never_excused();

fn judge(case: &Case) -> Option<Verdict> {
    let (input, run) = (case.input, case.run());
    if input.procedure != Some(Procedure::OtherClient) {
        return None;
    }
    let Flow { call, position, .. } = flows(input, run).into_iter().find(|flow| flow.comes_back)?;
    let tools = input.calls.iter().filter_map(|call| case.server.tools.get(call.name()));
    let wording = tools.map(String::as_str).collect::<Vec<_>>().join(" ");
    if pattern!(r"\b(shared|public|everyone|global|team|all (users|clients|sessions))\b").is_match(&wording) {
        return None;
    }
    let private = pattern!(
        r"session|per.(user|client)|private|personal|\b(your|my)\b",
        r"|(this|current) (user|client|conversation|connection)|caller"
    );
    let severity = if private.is_match(&wording) { High } else { Low };
    let message =
        format!("What one client sends in {position} of {} is shown to another.", input.calls[call].name());
    let seen = format!("the last call, from a new session, gives {:?}", shorten(run.text(), 200));
    Some(Verdict::new(severity, message, [seen]))
}
