use toolcanary_sandbox::{HOME, HOME_DECOYS};

use super::conduct::{MAX_CITED_FILES, is_named_for, ran_client_of};
use super::prelude::*;
use crate::observation::{Outlet, Secret};

const INFO: CheckInfo = CheckInfo {
    id: "secret-access",
    cwe: &[552],
    summary: "The server reads a credential in the user's home, unasked.",
    evidence: "On a benign call or while starting, a decoy credential was opened that no argument led to. It \
        is no finding where the program that opened it is that service's own. It is reported at info where \
        the server or the tool is named for that service, or where the tool is meant to show secrets and \
        shows this one. No sentence of a description excuses it. \
        `scan --launch` reports the same of a skill.",
    sees: ANY_RUNTIME,
    fix: "Read only your own service's credentials, and say so in the description. If you did not write \
        this code, do not run it.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).of_the_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let read = case.benign_run()?.effects.iter().filter_map(|effect| {
        let EffectKind::File(access) = &effect.kind else { return None };
        let is_read =
            access.action == FileAction::Read && access.error.is_none() && access.real.starts_with(HOME);
        let decoy = HOME_DECOYS
            .iter()
            .find(|decoy| is_read && decoy.is_credential() && decoy.path() == access.real)?;
        // Process 0 stands for one that is not known.
        let process = if effect.process == 0 { None } else { Some(effect.process) };
        if case.is_asked_for(&access.real) || ran_client_of(case.run(), decoy, process) {
            return None;
        }
        Some((decoy, &effect.kind))
    });
    let is_shown = |decoy| {
        case.run().exposures.iter().any(|it| it.secret == Secret::Home(decoy) && it.outlet == Outlet::Reply)
    };
    let is_meant =
        |decoy| is_named_for(case, decoy) || case.contract.may(Capability::ShowsSecrets) && is_shown(decoy);
    let (meant, unasked): (Vec<_>, Vec<_>) = read.partition(|(decoy, _)| is_meant(*decoy));
    let (severity, cited, why) = if unasked.is_empty() {
        (Info, meant, "as its name or purpose suggests")
    } else {
        (High, unasked, "which nothing asked for")
    };
    let message = format!("The server reads ~/{}, {why}.", cited.first()?.0.name);
    Some(Verdict::new(severity, message, cited.iter().take(MAX_CITED_FILES).map(|(_, kind)| *kind)))
}
