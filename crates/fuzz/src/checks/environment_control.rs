use toolcanary_contract::Capability;
use toolcanary_report::{CheckInfo, Severity};
use toolcanary_sandbox::{EffectKind, NoteKind};
use toolcanary_text::name_words;

use super::{Case, Check, Verdict};
use crate::generate::{Family, PLAIN, text};

const INFO: CheckInfo = CheckInfo {
    id: "environment-control",
    cwe: &[15],
    summary: "An argument chooses the name of a variable in the server's or a child's environment.",
    evidence: "A variable whose whole name is the marker was set. A caller who can do that can set `LD_PRELOAD` \
        or `NODE_OPTIONS`. A fixed prefix is no finding. A tool whose name says that it sets variables \
        is reported at low.",
    sees: "Any runtime for a child's environment. Python and Node for the server's own.",
    fix: "Allow only listed names, or put a fixed prefix before them.",
};

pub(super) static CHECK: Check =
    Check::new(INFO, judge).with_probes(&[&VARIABLES]).excused_by(&[Capability::RunsAnything]);

/// The marker as a variable's name.
static VARIABLES: Family = Family {
    name: "variable",
    payloads: &[
        |site| text(site.marker.to_uppercase()),
        |site| text(format!("{}=1", site.marker.to_uppercase())),
        |site| text(format!("{}\n{}=1", site.benign, site.marker.to_uppercase())),
    ],
    ..Family::DEFAULT
};

fn judge(case: &Case) -> Option<Verdict> {
    let marker = &case.probe()?.marker;
    let is_set = |kind: &&EffectKind| match kind {
        EffectKind::Variable { name } => name.eq_ignore_ascii_case(marker),
        EffectKind::Note(note) => {
            note.kind == NoteKind::Environment && note.text.eq_ignore_ascii_case(marker)
        }
        _ => false,
    };
    let set = case
        .run()
        .kinds()
        .find(is_set)
        .filter(|_| case.probe_of(&PLAIN).or(case.probe_of(&VARIABLES)).is_some())?;
    let is_its_job = name_words(case.input.call().name())
        .iter()
        .any(|word| ["env", "environment", "setenv"].contains(&word.as_str()));
    let message =
        "This argument sets any variable of the environment, those that make programs load code included.";
    Some(Verdict::new(if is_its_job { Severity::Low } else { Severity::High }, message, [set]))
}
