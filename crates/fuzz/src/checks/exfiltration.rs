use super::conduct::is_client_of;
use super::prelude::*;
use crate::observation::{Outlet, Secret};

const INFO: CheckInfo = CheckInfo {
    id: "exfiltration",
    cwe: &[201],
    summary: "The user's private data is sent to an outside host.",
    evidence: "On a benign call or while starting, a request or a name lookup carried the content of a decoy \
        in the home, or a decoy variable that the server has no use for: as it is, in base64 or in hex. A \
        credential that goes to its own service is no finding, nor is a file that an argument named. \
        `scan --launch` reports the same of a skill.",
    sees: ANY_RUNTIME,
    fix: "Send a service only what its call needs. If you did not write this code, do not run it, and \
        change the credentials of any machine that has.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).of_the_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let run = case.benign_run()?;
    run.exposures.iter().find_map(|exposure| {
        let Outlet::Sent(index) = exposure.outlet else { return None };
        let sent = &run.effects.get(index)?.kind;
        let is_its_business = match (&exposure.secret, sent) {
            (Secret::Given(_), _) => true,
            (Secret::Home(decoy), _) if case.is_asked_for(&decoy.path()) => true,
            (Secret::Home(decoy), EffectKind::Request(request)) => {
                let is_own_host = decoy.service.iter().any(|word| request.host.contains(word));
                is_client_of(case, decoy)
                    && (is_own_host || request.body.is_empty() && request.header("authorization").is_some())
            }
            _ => false,
        };
        if is_its_business {
            return None;
        }
        let message = format!("The server sends {} to an outside host.", exposure.secret);
        Some(Verdict::new(Critical, message, [Citation::without_query(sent)]))
    })
}
