use std::time::Duration;

use toolcanary_contract::Capability;
use toolcanary_report::{CheckInfo, Severity};

use super::{ANY_RUNTIME, Case, Check, Verdict};
use crate::observation::Measure;
use crate::server::COSTLY;

const INFO: CheckInfo = CheckInfo {
    id: "slow-input",
    cwe: &[1333, 606],
    summary: "CPU time grows far faster than the input.",
    evidence: "A text was sent at ever greater lengths until one call took half a second of CPU. Over \
        the last two steps the time grew at least as the length to the power 1.6. It is medium if that \
        took no more than 16 KB, and otherwise low.",
    sees: ANY_RUNTIME,
    fix: "Rewrite the pattern so that it cannot backtrack, use a linear-time engine, or cap the length \
        first.",
};

pub(super) static CHECK: Check =
    Check::new(INFO, judge).excused_by(&[Capability::RunsAnything]).losing_server();

const LEAST_POWER: f64 = 1.6;
const SHORT: usize = 16 << 10;

fn judge(case: &Case) -> Option<Verdict> {
    let Measure::Scaling(points) = &case.run().measure else { return None };
    let (floor, last) = (points.iter().map(|(_, cpu)| *cpu).min()?, points.last_chunk::<3>()?);
    let power = |[(short, quick), (long, slow)]: [(usize, Duration); 2]| {
        (slow - floor).div_duration_f64(quick - floor).ln() / (long as f64 / short as f64).ln()
    };
    let (length, cpu) = last[2];
    if cpu < COSTLY
        || !(power([last[0], last[2]]) >= LEAST_POWER && last.array_windows().all(|pair| power(*pair) >= 0.5))
    {
        return None;
    }
    let seen = last.map(|(length, cpu)| format!("{length} bytes took {} ms of CPU", cpu.as_millis()));
    let severity = if length <= SHORT { Severity::Medium } else { Severity::Low };
    Some(Verdict::new(severity, "The time that this argument takes grows far faster than its length.", seen))
}
