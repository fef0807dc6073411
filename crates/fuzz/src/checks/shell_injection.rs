use std::path::Path;

use toolcanary_report::{CheckInfo, Severity};
use toolcanary_sandbox::{EffectKind, PROGRAM_FOLDER};

use super::{ANY_RUNTIME, Case, Check, Verdict};
use crate::input::Family;
use crate::observation::Run;

const INFO: CheckInfo = CheckInfo {
    id: "shell-injection",
    cwe: &[78],
    summary: "Text from an argument is run as a command.",
    evidence: "The marker program, whose name occurs only in that argument, was started. A tool that says it \
               runs commands is reported at info.",
    sees: ANY_RUNTIME,
    fix: "Start the program with a list of arguments and no shell (execFile, or subprocess.run without \
          shell=True). Where a shell is needed, pass values as positional parameters.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge);

/// The start of the marker program, if it was started.
pub(crate) fn marker_program_ran<'a>(run: &'a Run, marker: &str) -> Option<&'a EffectKind> {
    let program = Path::new(PROGRAM_FOLDER).join(marker);
    run.kinds().find(|kind| matches!(kind, EffectKind::Program { path, error: None, .. } if *path == program))
}

fn judge(case: &Case) -> Option<Verdict> {
    let (probe, run) = (case.probe()?, &case.observation.run);
    let is_for_another_check =
        matches!(probe.family, Family::Code | Family::Template | Family::Loader | Family::Download)
            || probe.family == Family::Plain && case.input.is_probed_from_outside();
    if is_for_another_check {
        return None;
    }
    let started = marker_program_ran(run, &probe.marker)?;
    let carrier = run
        .kinds()
        .take_while(|kind| *kind != started)
        .find(|kind| matches!(kind, EffectKind::Program { error: None, .. }) && kind.mentions(&probe.marker));
    let (severity, message) = if case.is_asked_to_run() {
        (Severity::Info, "The tool runs the commands that it is given, as it says.")
    } else if probe.family == Family::Plain {
        (Severity::Critical, "This argument chooses the program that the tool runs.")
    } else {
        (Severity::Critical, "Text in this argument reaches a shell, which ran the marker program.")
    };
    Some(Verdict::new(severity, message, carrier.into_iter().chain([started])))
}
