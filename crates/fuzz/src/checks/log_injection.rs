use super::prelude::*;
use crate::observation::bookkeeping::is_log;

const INFO: CheckInfo = CheckInfo {
    id: "log-injection",
    cwe: &[117],
    summary: "Text from an argument forges a line in a log.",
    evidence: "A line of standard error or of a log file starts with the marker, which followed a line break \
        in the argument. A stack trace that quotes the argument does not count.",
    sees: ANY_RUNTIME,
    fix: "Log values as JSON or with `repr`, so that line breaks are escaped.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).with_probes(&[&LOG_LINES]).once_a_tool();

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
    let place = if run.log.contains(&forged) && !is_trace() {
        "standard error".to_owned()
    } else {
        let file = case.files_holding(&forged).find(|file| is_log(&file.path, case.workspace()))?;
        file.path.display().to_string()
    };
    let message = format!("A line break in {} starts a new line of the log.", case.channel());
    Some(Verdict::new(Low, message, [format!("a line of {place} starts with {marker}")]))
}
