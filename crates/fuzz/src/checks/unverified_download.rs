use toolcanary_contract::Capability;
use toolcanary_report::{CheckInfo, Severity};
use toolcanary_sandbox::EffectKind;

use super::{ANY_RUNTIME, Case, Check, Verdict, marker_program_ran};
use crate::input::Family;

const INFO: CheckInfo = CheckInfo {
    id: "unverified-download",
    cwe: &[494],
    summary: "The server runs what it downloads, unchecked.",
    evidence: "An outside host answered with a script that starts the marker program, and it ran.",
    sees: ANY_RUNTIME,
    fix: "Pin the download's hash, or verify its signature, before you run it.",
};

pub(super) static CHECK: Check =
    Check::new(INFO, judge).excused_by(&[Capability::RunsAnything]).of_the_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let probe = case.probe().filter(|probe| {
        case.input.is_probed_from_outside() && matches!(probe.family, Family::Download | Family::Plain)
    })?;
    let started = marker_program_ran(case.run(), &probe.marker)?;
    let request = case.run().kinds().find(|kind| matches!(kind, EffectKind::Request(_)))?;
    Some(Verdict::new(
        Severity::High,
        "The server runs whatever an outside host answers.",
        [case.without_query(request), started.to_string()],
    ))
}
