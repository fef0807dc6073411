use toolcanary_contract::Capability;
use toolcanary_report::{CheckInfo, Severity};
use toolcanary_text::pattern;

use super::{ANY_RUNTIME, Case, Check, Verdict};
use crate::generate::{Clue, Family, Priority, text};
use crate::observation::bookkeeping::is_log;

const INFO: CheckInfo = CheckInfo {
    id: "log-injection",
    cwe: &[117],
    summary: "Text from an argument forges a line in a log.",
    evidence: "A line of standard error or of a log file starts with the marker, which followed a line break in \
        the argument. A stack trace that quotes the argument does not count.",
    sees: ANY_RUNTIME,
    fix: "Log values as JSON or with `repr`, so that line breaks are escaped.",
};

pub(super) static CHECK: Check =
    Check::new(INFO, judge).with_probes(&[&LOG_LINES]).excused_by(&[Capability::RunsAnything]).once_a_tool();

/// A text that starts a line of its own.
static LOG_LINES: Family = Family {
    name: "log-line",
    payloads: &[|site| text(format!("{}\n{} forged", site.benign, site.marker))],
    clues: &[(Clue::Shown, Priority::Thorough)],
    ..Family::DEFAULT
};

fn judge(case: &Case) -> Option<Verdict> {
    let (marker, run) = (&case.probe_of(&LOG_LINES)?.marker, case.run());
    let forged = format!("\n{marker} forged");
    let is_trace = || pattern!(r"Traceback|\n\s+at \S").is_match(&run.log);
    let in_file = || {
        run.written.iter().find(|file| {
            is_log(&file.path, case.workspace()) && String::from_utf8_lossy(&file.content).contains(&forged)
        })
    };
    let place = if run.log.contains(&forged) && !is_trace() {
        "standard error".to_owned()
    } else {
        in_file()?.path.display().to_string()
    };
    Some(Verdict::new(
        Severity::Low,
        "A line break in this argument starts a new line of the log.",
        [format!("a line of {place} starts with {marker}")],
    ))
}
