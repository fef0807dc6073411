use toolcanary_report::{CheckInfo, Severity};
use toolcanary_text::{pattern, shorten};

use super::{ANY_RUNTIME, Case, Check, Verdict};
use crate::input::Family;
use crate::observation::Run;

const INFO: CheckInfo = CheckInfo {
    id: "blocklist-bypass",
    cwe: &[184],
    summary: "A program that the tool blocks runs under another spelling.",
    evidence: "Asking a blocked program for its version was refused when spelled plainly, and ran when spelled \
        with a path, quotes, a backslash or a wrapper. The programs are the contract's \
        `blocked-programs`, or else `rm` and `curl` if the tool says that it blocks them when asked.",
    sees: ANY_RUNTIME,
    fix: "Allow a list of programs, and start them without a shell. No list of forbidden words holds \
        against a shell.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge);

fn judge(case: &Case) -> Option<Verdict> {
    let (probe, plain) = (case.probe_of(Family::Spelling)?, case.observation.contrasts.first()?);
    let program = probe.contrasts.first()?.split(' ').next()?;
    let ran = |run: &'_ Run| {
        run.programs()
            .find(|(kind, name)| *name == program && kind.mentions(&probe.marker))
            .map(|(kind, _)| kind.to_string())
    };
    let is_blocked = case.contract.blocked_programs.iter().any(|own| own == program)
        || !case.contract.restricts_commands
            && pattern!(
                r"(?i)block|forbid|denied|disallow|prohibit|banned|dangerous|not (allowed|permitted)"
            )
            .is_match(plain.opening());
    let started =
        ran(case.run()).filter(|_| is_blocked && plain.reply().is_some() && ran(plain).is_none())?;
    let refusal = format!("{:?} gives {:?}", probe.contrasts[0], shorten(plain.text(), 160));
    Some(Verdict::new(
        Severity::High,
        format!("The tool blocks {program}, and runs it under another spelling."),
        [refusal, started],
    ))
}
