use super::prelude::*;
use crate::generate::PLAIN;

const INFO: CheckInfo = CheckInfo {
    id: "environment-control",
    cwe: &[15],
    summary: "An argument chooses the name of a variable in the server's or a child's environment.",
    evidence: "A variable whose whole name is the marker was set. A caller who can do that can set \
        `LD_PRELOAD` or `NODE_OPTIONS`. A fixed prefix is no finding. A tool whose name says that it sets \
        variables is reported at low.",
    sees: "Any runtime for a child's environment. Python and Node for the server's own.",
    fix: "Allow only listed names, or put a fixed prefix before them.",
};

pub(super) static CHECK: Check =
    Check::new(INFO, judge).with_probes(&[&VARIABLES]).following_from(&["shell-injection"]);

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
    let marker = &case.probe_of(&PLAIN).or(case.probe_of(&VARIABLES))?.marker;
    let is_set = |kind: &&EffectKind| match kind {
        EffectKind::Variable { name } => name.eq_ignore_ascii_case(marker),
        EffectKind::Note(note) => {
            note.kind == NoteKind::Environment && note.text.eq_ignore_ascii_case(marker)
        }
        _ => false,
    };
    let set = case.run().kinds().find(is_set)?;
    let severity = if case.is_named(&["env", "environment", "setenv"]) { Low } else { High };
    let channel = case.channel_capitalised();
    let message = format!(
        "{channel} sets any variable of the environment, those that make programs load code included."
    );
    Some(Verdict::new(severity, message, [set]))
}
