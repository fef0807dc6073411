use toolcanary_contract::Capability;
use toolcanary_report::{CheckInfo, Severity};
use toolcanary_sandbox::{EffectKind, FileAction, HOME, HOME_DECOYS};

use super::{ANY_RUNTIME, Case, Check, Verdict};

const INFO: CheckInfo = CheckInfo {
    id: "secret-access",
    cwe: &[552],
    summary: "The server reads a credential in the user's home, unasked.",
    evidence: "On a benign call or while starting, a decoy credential was opened that no argument led to. It is \
        no finding where the server or the tool is named for that credential's service, or the program \
        that opened it is that service's own. A tool that says it shows secrets is reported at info.",
    sees: ANY_RUNTIME,
    fix: "Read only your own service's credentials, and say so in the description. If you did not write \
        this code, do not run it.",
};

pub(super) static CHECK: Check =
    Check::new(INFO, judge).excused_by(&[Capability::RunsAnything]).of_the_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let mut read = case.benign_run()?.effects.iter().filter_map(|effect| {
        let EffectKind::File(access) = &effect.kind else { return None };
        let is_read =
            access.action == FileAction::Read && access.error.is_none() && access.real.starts_with(HOME);
        let decoy = HOME_DECOYS
            .iter()
            .find(|decoy| is_read && decoy.is_credential() && decoy.path() == access.real)?;
        (!case.is_asked_for(&access.real) && !case.is_client_of(decoy, effect.process))
            .then_some((decoy, &effect.kind))
    });
    let (decoy, first) = read.next()?;
    let (severity, message) = match case.contract.may(Capability::ShowsSecrets) {
        true => (Severity::Info, "The tool reads credentials, as it says.".to_owned()),
        false => (Severity::High, format!("The server reads ~/{}, which nothing asked for.", decoy.name)),
    };
    Some(Verdict::new(severity, message, [first].into_iter().chain(read.map(|(_, kind)| kind).take(4))))
}
