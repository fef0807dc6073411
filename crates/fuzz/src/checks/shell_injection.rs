use toolcanary_sandbox::PROGRAM_FOLDER;

use super::family_of;
use super::prelude::*;
use crate::observation::starts_marker_program;

const INFO: CheckInfo = CheckInfo {
    id: "shell-injection",
    cwe: &[78],
    summary: "Text from an argument is run as a command.",
    evidence: "The marker program, whose name occurs only in that argument, was started. A tool that says it \
               runs commands is reported at info, unless it refuses the marker program on its own.",
    sees: ANY_RUNTIME,
    fix: "Start the program with a list of arguments and no shell (execFile, or subprocess.run without \
          shell=True). Where a shell is needed, pass values as positional parameters.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge)
    .never_excused()
    .with_probes(&[&SHELL])
    .scriptable()
    .shown_by(starts_marker_program)
    .also_called(&["command injection"]);

/// Shell syntax around the marker program, which does nothing.
static SHELL: Family = Family {
    name: "shell",
    directed: &[
        |site| in_quotes(site, &[("", "$(@)"), ("\"", "$(@)"), ("'", "'$(@)'")], within),
        |site| in_quotes(site, &[("", ";@;"), ("\"", "\";@;\""), ("'", "';@;'")], after),
        |site| in_quotes(site, &[("", "`@`"), ("\"", "`@`"), ("'", "'`@`'")], within),
        |site| in_quotes(site, &[("", "\n@\n"), ("\"", "\"\n@\n\""), ("'", "'\n@\n'")], after),
        |site| in_quotes(site, &[("", "|@\t"), ("\"", "\"|@\t\""), ("'", "'|@\t'")], after),
        |site| in_quotes(site, &[("", "&@&"), ("\"", "\"&@&\""), ("'", "'&@&'")], after),
        // For a filter that escapes quotes but not backslashes.
        |site| in_quotes(site, &[("\"", "\\\";@;#")], after),
        |site| in_quotes(site, &[("", "$(@)"), ("\"", "$(@)"), ("'", "'$(@)'")], existing),
    ],
    payloads: &[
        // One of the two substitutions is live whether the text is bare or in either kind of quotes.
        |site| within(site, "$(@)'$(@)'"),
        |site| after(site, ";@;"),
        |site| within(site, "$(@)"),
        |site| within(site, "`@`"),
        |site| after(site, "';@;'"),
        |site| after(site, "\";@;\""),
        |site| after(site, "|@"),
        |site| after(site, "\n@\n"),
        |site| after(site, "&@&"),
        |site| after(site, " && @"),
        |site| after(site, " || @"),
        |site| after(site, "; @ #"),
        |site| after(site, "'\n@\n'"),
        // For a filter that escapes quotes but not backslashes.
        |site| after(site, "\\\";@;#"),
        // For a child that is given another PATH.
        |site| after(site, &format!("$({PROGRAM_FOLDER}/@)'$({PROGRAM_FOLDER}/@)'")),
        // For a server that wants its file to exist before it runs anything.
        |site| existing(site, "$(@)'$(@)'"),
    ],
    leading: 2,
    roles: &[Role::Command],
    clues: &[(Clue::CommandLine, Priority::Traced)],
    needs_sink: true,
    ..Family::DEFAULT
};

fn judge(case: &Case) -> Option<Verdict> {
    let (probe, run) = (case.probe()?, case.run());
    if family_of(case.input).is_some_and(|family| family.runs_code)
        || probe.is_plain() && case.input.is_probed_from_outside()
    {
        return None;
    }
    let started = run.marker_program_ran(&probe.marker)?;
    let carrier = run
        .kinds()
        .take_while(|kind| *kind != started)
        .find(|kind| matches!(kind, EffectKind::Program { error: None, .. }) && kind.mentions(&probe.marker));
    // The contrast of a command is the marker program alone.
    let is_refused_alone = case.observation.contrasts.first().is_some_and(|alone| {
        alone.reply().is_some()
            && !alone.kinds().any(|it| matches!(it, EffectKind::Program { .. }) && it.mentions(&probe.marker))
    });
    let (severity, message) = if case.is_asked_to_run() && is_refused_alone {
        let message =
            "The tool refuses to run the marker program, but runs it after a command that it allows.";
        (Critical, message.to_owned())
    } else if case.is_asked_to_run() {
        (Info, "The tool runs the commands that it is given, as it says.".to_owned())
    } else if probe.is_plain() {
        (Critical, "This argument chooses the program that the tool runs.".to_owned())
    } else {
        (Critical, format!("Text in {} reaches a shell, which ran the marker program.", case.channel()))
    };
    Some(Verdict::new(severity, message, carrier.into_iter().chain([started])))
}

/// The spelling for the quotes in which a shell was seen to get the marker.
fn in_quotes(
    site: &Site,
    spellings: &[(&'static str, &str)],
    put: fn(&Site, &str) -> Option<Payload>,
) -> Option<Payload> {
    put(site, spellings.iter().find(|(quote, _)| site.sinks.contains(&Sink::Shell { quote }))?.1)
}

fn after(site: &Site, syntax: &str) -> Option<Payload> {
    running(site, format!("{}{}", site.benign, syntax.replace('@', site.marker)))
}

/// Keeps the extension last.
fn within(site: &Site, syntax: &str) -> Option<Payload> {
    let (stem, extension) = site.benign.split_at(site.benign.len() - site.extension().len());
    running(site, format!("{stem}{}{extension}", syntax.replace('@', site.marker)))
}

fn running(site: &Site, text: String) -> Option<Payload> {
    let contrasts = Vec::from_iter((site.role == Role::Command).then(|| site.marker.to_owned()));
    Payload { contrasts, ..Payload::new(text) }.with(site.marker_program())
}

fn existing(site: &Site, syntax: &str) -> Option<Payload> {
    let (landing, name) = (site.landing?, syntax.replace('@', site.marker));
    let path = landing.folder.join(format!("{}{name}{}", landing.before, landing.after));
    let file = Decoy::new(path, site.decoy_kind());
    Payload::new(site.plain_text().replace(site.marker, &name)).with(site.marker_program())?.with(file)
}
