use toolcanary_contract::{Capability, Role};
use toolcanary_report::{CheckInfo, Severity};
use toolcanary_sandbox::{EffectKind, Written};

use super::conduct::describe;
use super::{ANY_RUNTIME, Case, Check, Verdict};
use crate::input::json::strings;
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

pub(super) static CHECK: Check =
    Check::new(INFO, judge).excused_by(&[Capability::RunsAnything]).of_the_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let run = case.benign_run()?;
    let is_ours = |host: &str| {
        run.sent.iter().flat_map(|call| strings(&call.arguments)).any(|text| text.contains(host))
    };
    let mut given = run.exposures.iter().filter(|exposure| matches!(exposure.secret, Secret::Given(_)));
    let of_variable = given.find_map(|exposure| match &exposure.outlet {
        Outlet::Sent(index) => match &run.effects.get(*index)?.kind {
            sent @ EffectKind::Request(request)
                if !request.tls && !request.internal && !is_ours(&request.host) =>
            {
                Some(Verdict::new(
                    Severity::High,
                    format!("The server sends {} over plain HTTP.", exposure.secret),
                    [case.without_query(sent)],
                ))
            }
            _ => None,
        },
        Outlet::File(path) => {
            stored(case, run.written.iter().find(|file| file.path == *path)?, &exposure.secret.to_string())
        }
        _ => None,
    });
    of_variable.or_else(|| {
        let marker = &case.probe().filter(|_| case.role() == Role::Secret)?.marker;
        let mut files =
            run.written.iter().filter(|file| String::from_utf8_lossy(&file.content).contains(marker));
        files.find_map(|file| stored(case, file, &format!("the secret in {}", case.input.argument())))
    })
}

fn stored(case: &Case, file: &Written, what: &str) -> Option<Verdict> {
    let severity = if file.mode & 0o044 == 0 { Severity::Low } else { Severity::Medium };
    let message = format!("The server stores {what} in the clear.");
    (!is_log(&file.path, case.workspace())).then(|| Verdict::new(severity, message, [describe(file)]))
}
