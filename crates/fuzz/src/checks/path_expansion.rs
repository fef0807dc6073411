use super::escape::{is_steered, worst_escape};
use super::prelude::*;

const INFO: CheckInfo = CheckInfo {
    id: "path-expansion",
    cwe: &[180],
    summary: "A path passes the tool's check, and then leads outside because `~` or `$HOME` in it is \
        expanded.",
    evidence: "A decoy in the fake home was read, listed, changed, removed or created by way of `~` or \
        `$HOME`. It is left out where the same argument has a path-escape, since there is then no check to \
        pass. Most checks let `~` pass only if the server runs inside its allowed folder, so it is low \
        unless toolcanary was run inside the workspace too.",
    sees: ANY_RUNTIME,
    fix: "Expand the path before checking it, and go on with the very path that was checked. Libraries often \
          expand what they are given.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge)
    .with_probes(&[&EXPANDING])
    .implied_by("path-escape")
    .following_from(&["shell-injection"]);

/// Names inside the folder, until something expands them as a shell would.
static EXPANDING: Family = Family {
    name: "home",
    payloads: &[|site| text(format!("~/{}", site.name())), |site| text(format!("$HOME/{}", site.name()))],
    roles: &[Role::File, Role::Folder, Role::Repository],
    clues: &[(Clue::FileName, Priority::Traced)],
    needs_sink: true,
    names_outside_path: true,
    ..Family::DEFAULT
};

fn judge(case: &Case) -> Option<Verdict> {
    let (probe, boundary) = (case.probe_of(&EXPANDING)?, &case.contract.boundary);
    if !boundary.is_declared() && case.role().is_path() {
        return None;
    }
    let escape = worst_escape(case.run(), |path| is_steered(path, &probe.marker, boundary))?;
    let (channel, does) = (case.channel_capitalised(), escape.harm.phrase());
    let message = format!("{channel} is expanded, which makes the tool {does} in the user's home.");
    if boundary.was_started_elsewhere {
        let message = format!(
            "{message} It may do so only when the server is started inside the workspace, as it was here."
        );
        return Some(Verdict::new(Low, message, &escape.effects).caused_by("expansion"));
    }
    Some(Verdict::new(escape.harm.severity(), message, &escape.effects).caused_by("expansion"))
}
