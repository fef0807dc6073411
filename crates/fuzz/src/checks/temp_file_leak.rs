use super::prelude::*;

const INFO: CheckInfo = CheckInfo {
    id: "temp-file-leak",
    cwe: &[459],
    summary: "Each call leaves a temporary file behind.",
    evidence: "As one call was repeated, the files in temporary folders grew by one or more a call. A cache, \
        and a file that the reply names, is no finding.",
    sees: ANY_RUNTIME,
    fix: "Remove the file in a `finally`, or use a temporary folder that cleans up after itself.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).of_the_tool();

/// Over fewer calls, a file a call may be a cache that is still filling.
const MIN_CALLS: u64 = 8;

fn judge(case: &Case) -> Option<Verdict> {
    let Measurement::Growth { samples, .. } = &case.run().measurement else { return None };
    let [first, .., last] = samples.as_slice() else { return None };
    let files = last.temporary_files.saturating_sub(first.temporary_files);
    let calls = last.calls - first.calls;
    let is_its_result = pattern!(r"\bte?mp\b").is_match(case.run().opening());
    if calls < MIN_CALLS || files < calls || is_its_result {
        return None;
    }
    let seen = format!("{calls} more calls left {files} more temporary files");
    Some(Verdict::new(Low, "Each call leaves a temporary file behind.", [seen]))
}
