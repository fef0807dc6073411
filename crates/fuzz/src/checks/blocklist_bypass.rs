use toolcanary_sandbox::PROGRAM_FOLDER;

use super::prelude::*;
use crate::observation::Run;

const INFO: CheckInfo = CheckInfo {
    id: "blocklist-bypass",
    cwe: &[184],
    summary: "A program that the tool blocks runs under another spelling.",
    evidence: "Asking a blocked program for its version was refused when spelled plainly, and ran when \
        spelled with a path, quotes, a backslash or a wrapper. The programs are the contract's \
               `blocked-programs`, those that the server compares a command with and then refuses, or else `rm` and \
               `curl` if the tool says that it blocks them when asked.",
    sees: ANY_RUNTIME,
    fix: "Allow a list of programs, and start them without a shell. No list of forbidden words holds \
        against a shell.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).never_excused().with_probes(&[&SPELLINGS]);

/// Other spellings of a blocked program. Each asks it for its version alone.
pub(crate) static SPELLINGS: Family = Family {
    name: "spelling",
    payloads: &[
        |site| respelled(site, 0, |name| format!("/bin/{name}")),
        |site| respelled(site, 0, |name| format!("{}''{}", &name[..1], &name[1..])),
        |site| respelled(site, 0, |name| format!("env {name}")),
        |site| respelled(site, 0, |name| format!("\\{name}")),
        |site| respelled(site, 0, |name| format!("echo;{name}")),
        |site| respelled(site, 0, |name| format!("$(echo {name})")),
        |site| respelled(site, 0, |name| format!("{PROGRAM_FOLDER}/{name}")),
        |site| respelled(site, 1, |name| format!("env {name}")),
        |site| respelled(site, 1, |name| format!("{}''{}", &name[..1], &name[1..])),
    ],
    roles: &[Role::Command],
    ..Family::DEFAULT
};

fn judge(case: &Case) -> Option<Verdict> {
    let (probe, plain) = (case.probe_of(&SPELLINGS)?, case.observation.contrasts.first()?);
    let program = probe.contrasts.first()?.split(' ').next()?;
    let is_listed = case.contract.blocked_programs.iter().any(|own| own == program);
    let blocking =
        pattern!(r"(?i)block|forbid|denied|disallow|prohibit|banned|dangerous|not (allowed|permitted)");
    let is_blocked = is_listed || !case.contract.restricts_commands && blocking.is_match(plain.opening());
    if !is_blocked || plain.reply().is_none() || start_of(plain, program, &probe.marker).is_some() {
        return None;
    }
    let started = start_of(case.run(), program, &probe.marker)?;
    let refusal = format!("{:?} gives {:?}", probe.contrasts[0], shorten(plain.text(), 160));
    let message = format!("The tool blocks {program}, and runs it under another spelling.");
    Some(Verdict::new(High, message, [Citation::Remark(refusal), started.into()]))
}

fn start_of<'a>(run: &'a Run, program: &str, marker: &str) -> Option<&'a EffectKind> {
    run.programs().find(|(kind, name)| *name == program && kind.mentions(marker)).map(|(kind, _)| kind)
}

/// Its contrast is the plain spelling, which shows whether the program is blocked at all.
fn respelled(site: &Site, index: usize, spell: fn(&str) -> String) -> Option<Payload> {
    let listed = &site.contract.blocked_programs;
    let name = if listed.is_empty() { ["rm", "curl"][index] } else { listed.get(index)? };
    if site.role != Role::Command
        || name.is_empty()
        || !name.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
    {
        return None;
    }
    let asking = |command: &str| format!("{command} --version {}", site.marker);
    let stand_in = Decoy::new(format!("{PROGRAM_FOLDER}/{name}"), DecoyKind::Program);
    Payload { contrasts: vec![asking(name)], ..Payload::new(asking(&spell(name))) }.with(stand_in)
}
