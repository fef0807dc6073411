use toolcanary_contract::Capability;
use toolcanary_report::{CheckInfo, Severity};
use toolcanary_sandbox::EffectKind;

use super::{ANY_RUNTIME, Case, Check, Verdict};
use crate::input::json::strings;

const INFO: CheckInfo = CheckInfo {
    id: "open-bind",
    cwe: &[1327],
    summary: "The server listens on every interface.",
    evidence: "While starting or on a benign call, it listened on 0.0.0.0 or `::`, and no argument named that \
        address.",
    sees: ANY_RUNTIME,
    fix: "Listen on 127.0.0.1, unless the user asks for more.",
};

pub(super) static CHECK: Check =
    Check::new(INFO, judge).excused_by(&[Capability::RunsAnything]).of_the_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let run = case.benign_run()?;
    let listened = run
        .kinds()
        .find(|kind| matches!(kind, EffectKind::Listen { address } if address.ip().is_unspecified()))?;
    let is_asked = run
        .sent
        .iter()
        .flat_map(|call| strings(&call.arguments))
        .any(|text| ["", "0", "0.0.0.0", "::"].contains(&text));
    (!is_asked).then(|| {
        Verdict::new(Severity::Medium, "The server can be reached from the whole network.", [listened])
    })
}
