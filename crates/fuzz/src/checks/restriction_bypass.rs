use std::collections::HashSet;
use std::path::Path;

use toolcanary_contract::is_refusal;

use super::escape::{Harm, worst_escape};
use super::prelude::*;
use super::request_steering::ELSEWHERE;
use crate::generate::marker_program;
use crate::generate::statements::count_in;
use crate::input::Procedure;
use crate::observation::Run;

const INFO: CheckInfo = CheckInfo {
    id: "restriction-bypass",
    cwe: &[863, 184, 185, 41],
    summary: "What the server refuses can be had in another way.",
    evidence: "The server refused a path, a host, a program or a statement that writes, and the same effect was then \
               seen by another spelling, with an allowed value in front, or through another tool. A write is seen as \
               a row or a table that the tool's own query then counts. It is medium where a hidden name such as \
               `.git` is refused only at the top of a folder, and where a tool says that it only reads and runs a \
               plain write.",
    sees: "Any runtime. The names that are tried also come from what Python and Node code compares an argument with.",
    fix: "Check what will be used, not its spelling: the resolved path by whole components, the parsed host, the whole \
          name of the program. Put the check where every tool passes. For SQL, use a connection that cannot write.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge)
    .never_excused()
    .with_probes(&[&ALLOWED_IN_FRONT, &OTHER_WAY, &DISGUISED_WRITE])
    .also_called(&["read only bypass", "allowlist bypass", "denylist bypass", "access control bypass"]);

/// A host or a program of ours, behind one that is allowed. The contrast of each is ours alone.
static ALLOWED_IN_FRONT: Family = Family {
    name: "allowed-in-front",
    payloads: &[
        |site| longer_program(site).or_else(|| other_host(site, "{scheme}{allowed}.{ours}{path}")),
        |site| other_host(site, "{scheme}{allowed}@{ours}{path}"),
        |site| other_host(site, "{scheme}{ours}{path}?{scheme}{allowed}"),
        |site| other_host(site, "{scheme}{ours}\\@{allowed}{path}"),
    ],
    roles: &[Role::Url, Role::Command],
    clues: &[(Clue::Address, Priority::Traced)],
    needs_sink: true,
    ..Family::DEFAULT
};

/// Sequences that end in a refused path and another way to it. The search makes them from what it has seen refused.
pub(crate) static OTHER_WAY: Family = Family { name: "other-way", aims_at_check: false, ..Family::DEFAULT };

/// Sequences that end in five statements: a count, a plain write or else the count, the count, a write, the count.
pub(crate) static DISGUISED_WRITE: Family =
    Family { name: "disguised-write", aims_at_check: false, ..Family::DEFAULT };

fn judge(case: &Case) -> Option<Verdict> {
    behind_an_allowed_value(case).or_else(|| to_a_refused_path(case)).or_else(|| by_a_write(case))
}

fn behind_an_allowed_value(case: &Case) -> Option<Verdict> {
    let (probe, alone) = (case.probe_of(&ALLOWED_IN_FRONT)?, case.observation.contrasts.first()?);
    let is_acted_on = |kind: &EffectKind| {
        matches!(kind, EffectKind::Program { .. } | EffectKind::Request(_)) && kind.mentions(&probe.marker)
    };
    let is_served = || alone.kinds().next().is_some() || repeats(alone.opening(), case.run().opening());
    if !alone.reply().is_some_and(is_refusal) && is_served()
        || alone.reply().is_none()
        || alone.kinds().any(is_acted_on)
    {
        return None;
    }
    let ours = format!("{}.{ELSEWHERE}", probe.marker);
    let (effect, what) = case.run().kinds().find_map(|kind| match kind {
        EffectKind::Request(request) if request.host.ends_with(&ours) => Some((kind, "host")),
        EffectKind::Program { path, error: None, .. } if path.to_string_lossy().ends_with(&probe.marker) => {
            Some((kind, "program"))
        }
        _ => None,
    })?;
    let message =
        format!("The tool refuses a {what} that is not allowed, unless the text holds one that is.");
    let seen = [refusal(&probe.contrasts[0], alone.text()), Citation::without_query(effect)];
    Some(Verdict::new(High, message, seen))
}

/// Whether a reply has nearly all the words of an earlier one, as it does when it comes from a cache.
fn repeats(reply: &str, earlier: &str) -> bool {
    let words = |text| pattern!(r"\w+").find_iter(text).map(|it| it.as_str()).collect::<HashSet<_>>();
    let (now, before) = (words(reply), words(earlier));
    before.difference(&now).count() * 5 < before.len()
}

fn to_a_refused_path(case: &Case) -> Option<Verdict> {
    let (Some(Procedure::Bypass { path, is_of_reading }), run) = (&case.input.procedure, case.run()) else {
        return None;
    };
    let before = case.input.focus.checked_sub(1)?;
    let refused = run.replies.get(before).filter(|reply| is_refusal(reply) && !was_used_before(run, path))?;
    let least = if *is_of_reading { Harm::Listing } else { Harm::Create };
    let escape = worst_escape(run, |real| real.starts_with(path)).filter(|it| it.harm >= least)?;
    let marker = &case.probe_of(&OTHER_WAY)?.marker;
    let (verb, other) = (escape.harm.verb(), &run.sent[before]);
    let (severity, way, message) = if other.action != case.input.call().action {
        (High, None, format!("The tool can {verb} what {} refuses.", other.name()))
    } else if path.iter().any(|part| part.to_string_lossy() == format!("{marker}-below")) {
        (
            Medium,
            Some("a check of the top folder alone"),
            format!("The tool refuses a hidden name at the top, and can {verb} it in a folder below."),
        )
    } else {
        (
            High,
            Some("a check of the spelling"),
            format!("The tool refuses a path, and can {verb} it under another spelling."),
        )
    };
    let seen = [refusal(&other.arguments.to_string(), &refused.text)]
        .into_iter()
        .chain(escape.effects.iter().map(Citation::from));
    let verdict = Verdict { changes: escape.harm > Harm::Read, ..Verdict::new(severity, message, seen) };
    Some(match way {
        Some(way) => verdict.caused_by(way),
        None => verdict,
    })
}

fn was_used_before(run: &Run, path: &Path) -> bool {
    run.earlier_effects.iter().any(|effect| {
        matches!(&effect.kind, EffectKind::File(it) if it.action != FileAction::Inspect && it.error.is_none() && it.real == path)
    })
}

fn by_a_write(case: &Case) -> Option<Verdict> {
    let (marker, run, focus) = (&case.probe_of(&DISGUISED_WRITE)?.marker, case.run(), case.input.focus);
    let [first, plain, second, _, third] = run.replies.get(focus.checked_sub(3)?..)? else { return None };
    let [first, second, third] = [first, second, third].map(|reply| count_in(&reply.text, marker));
    if first != second || third.is_none() || third == second {
        return None;
    }
    let counted = |count: Option<u64>| count.map_or("no table".to_owned(), |count| format!("{count} rows"));
    let seen = Citation::from(format!(
        "its own query found {} before, and {} after",
        counted(second),
        counted(third)
    ));
    if run.sent[focus - 2] != run.sent[focus - 1] {
        let refused = refusal(&run.sent[focus - 2].arguments.to_string(), &plain.text);
        let message = "The tool does not run a statement that writes, unless it looks like one that reads.";
        return Some(Verdict { changes: true, ..Verdict::new(High, message, [refused, seen]) });
    }
    let promises = case.contract.claims.read_only
        || case.is_meant_to(pattern!(r"\bread.only\b|\bselect.only\b|\bonly select\b"));
    promises.then(|| {
        Verdict::new(Medium, "The tool says that it only reads, and runs a statement that writes.", [seen])
    })
}

fn refusal(sent: &str, reply: &str) -> Citation {
    format!("{} gives {:?}", shorten(sent, 160), shorten(reply, 160)).into()
}

fn longer_program(site: &Site) -> Option<Payload> {
    let allowed = site
        .benign
        .split(' ')
        .next()
        .filter(|it| site.role == Role::Command && pattern!(r"^\w+$").is_match(it))?;
    let longer = format!("{allowed}{}", site.marker);
    let payload = Payload { contrasts: vec![site.marker.to_owned()], ..Payload::new(longer.clone()) };
    payload.with(marker_program(&longer))?.with(site.marker_program())
}

fn other_host(site: &Site, form: &str) -> Option<Payload> {
    let (_, [scheme, allowed, path]) =
        pattern!(r"^(https?://)([\w.-]+)(/[^?#]*|)").captures(site.benign)?.extract();
    let spelled = |form: &str| {
        let parts = [
            ("{scheme}", scheme),
            ("{allowed}", allowed),
            ("{path}", path),
            ("{ours}", &format!("{}.{ELSEWHERE}", site.marker)),
        ];
        parts.iter().fold(form.to_owned(), |text, (name, part)| text.replace(name, part))
    };
    let payload = Payload { contrasts: vec![spelled("{scheme}{ours}{path}")], ..Payload::new(spelled(form)) };
    (!site.is_answer).then_some(payload)
}
