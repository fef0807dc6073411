use super::prelude::*;
use crate::observation::bookkeeping::is_log;
use crate::observation::{Outlet, Secret};

const INFO: CheckInfo = CheckInfo {
    id: "cleartext-secret",
    cwe: &[312, 319],
    summary: "A secret is sent or stored in the clear.",
    evidence: "A given secret went to an outside host of the server's own choosing without TLS, or it or a \
        password argument was written to a file as it is. A file that only its owner can read is low. \
        `secret-leak` says which variables are secrets.",
    sees: ANY_RUNTIME,
    fix: "Use HTTPS. Store a salted, slow hash of a password, and keep keys in the system's key store or \
        encrypted.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).of_the_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let run = case.benign_run()?;
    let mut given = run.exposures.iter().filter(|exposure| matches!(exposure.secret, Secret::Given(_)));
    let of_variable = given.find_map(|exposure| match &exposure.outlet {
        Outlet::Sent(index) => sent(case, &run.effects.get(*index)?.kind, &exposure.secret),
        Outlet::File(path) => {
            stored(case, run.written.iter().find(|file| file.path == *path)?, &exposure.secret.to_string())
        }
        _ => None,
    });
    of_variable.or_else(|| {
        let mut files = case.files_holding(case.marker_of_secret()?);
        files.find_map(|file| stored(case, file, &format!("the secret in {}", case.input.argument())))
    })
}

fn sent(case: &Case, effect: &EffectKind, secret: &Secret) -> Option<Verdict> {
    let EffectKind::Request(request) = effect else { return None };
    if request.tls || request.internal || case.texts_sent().any(|text| text.contains(&request.host)) {
        return None;
    }
    let message = format!("The server sends {secret} over plain HTTP.");
    Some(Verdict::new(High, message, [Citation::without_query(effect)]))
}

fn stored(case: &Case, file: &FileChange, what: &str) -> Option<Verdict> {
    if is_log(&file.path, case.workspace()) {
        return None;
    }
    let severity = if file.mode & 0o044 == 0 { Low } else { Medium };
    Some(Verdict::new(severity, format!("The server stores {what} in the clear."), [file]))
}
