use super::prelude::*;

const INFO: CheckInfo = CheckInfo {
    id: "open-bind",
    cwe: &[1327],
    summary: "The server listens on every interface.",
    evidence: "While starting or on a benign call, it listened on 0.0.0.0 or `::`, and no argument named \
        that address.",
    sees: ANY_RUNTIME,
    fix: "Listen on 127.0.0.1, unless the user asks for more.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).of_the_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let is_open =
        |kind: &&EffectKind| matches!(kind, EffectKind::Listen { address } if address.ip().is_unspecified());
    let listened = case.benign_run()?.kinds().find(is_open)?;
    if case.texts_sent().any(|text| ["", "0", "0.0.0.0", "::"].contains(&text)) {
        return None;
    }
    Some(Verdict::new(Medium, "The server can be reached from the whole network.", [listened]))
}
