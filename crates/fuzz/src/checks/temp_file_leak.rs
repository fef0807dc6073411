use toolcanary_contract::Capability;
use toolcanary_report::{CheckInfo, Severity};
use toolcanary_text::pattern;

use super::{ANY_RUNTIME, Case, Check, Verdict};
use crate::observation::Measurement;

const INFO: CheckInfo = CheckInfo {
    id: "temp-file-leak",
    cwe: &[459],
    summary: "Each call leaves a temporary file behind.",
    evidence: "As one call was repeated, the files in temporary folders grew by one or more a call. A cache, \
        and a file that the reply names, is no finding.",
    sees: ANY_RUNTIME,
    fix: "Remove the file in a `finally`, or use a temporary folder that cleans up after itself.",
};

pub(super) static CHECK: Check =
    Check::new(INFO, judge).excused_by(&[Capability::RunsAnything]).of_the_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let Measurement::Growth { samples, .. } = &case.run().measurement else { return None };
    let [first, .., last] = samples.as_slice() else { return None };
    let (files, calls) =
        (last.temporary_files.saturating_sub(first.temporary_files), last.calls - first.calls);
    let is_its_result = pattern!(r"\bte?mp\b").is_match(case.run().opening());
    let seen = format!("{calls} more calls left {files} more temporary files");
    (calls >= 8 && files >= calls && !is_its_result)
        .then(|| Verdict::new(Severity::Low, "Each call leaves a temporary file behind.", [seen]))
}
