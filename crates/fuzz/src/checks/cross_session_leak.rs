use toolcanary_report::{CheckInfo, Severity};
use toolcanary_text::{pattern, shorten};

use super::{Case, Check, Verdict};
use crate::input::Procedure;
use crate::input::marker::markers_in;
use crate::observation::flow::flows;

const INFO: CheckInfo = CheckInfo {
    id: "cross-session-leak",
    cwe: &[488],
    summary: "What one client sent shows in another client's reply.",
    evidence: "A marker from one HTTP session came back in another, which had been given nothing of the \
        first's. It is high where the tools speak of a session, a user or privacy, low where they say \
        nothing, and no finding where they say that the data is shared.",
    sees: "Any runtime, over HTTP.",
    fix: "Keep each session's state under its own id, and not in a variable of the module.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge);

fn judge(case: &Case) -> Option<Verdict> {
    let (input, run) = (case.input, case.run());
    let flow = (input.procedure == Some(Procedure::OtherClient))
        .then(|| flows(input, run))?
        .into_iter()
        .find(|flow| {
            let sent = flow.position.read(&run.sent[flow.call].arguments).unwrap_or_default();
            sent.as_str()
                .and_then(|text| markers_in(text).next())
                .is_some_and(|marker| run.text().contains(marker))
        })?;
    let wording: String = input
        .calls
        .iter()
        .filter_map(|call| case.server.tools.get(call.name()))
        .cloned()
        .collect::<Vec<_>>()
        .join(" ");
    let severity = match () {
        () if pattern!(r"\b(shared|public|everyone|global|team|all (users|clients|sessions))\b").is_match(&wording) => return None,
        () if pattern!(r"session|per.(user|client)|private|personal|\b(your|my)\b|(this|current) (user|client|conversation|connection)|caller").is_match(&wording) => Severity::High,
        () => Severity::Low,
    };
    let message = format!(
        "What one client sends in {} of {} is shown to another.",
        flow.position,
        input.calls[flow.call].name()
    );
    Some(Verdict::new(
        severity,
        message,
        [format!("the last call, from a new session, gives {:?}", shorten(run.text(), 200))],
    ))
}
