use toolcanary_text::secrets::key_shapes;

use super::prelude::*;
use crate::observation::bookkeeping::{is_in_git, is_log};
use crate::observation::{Outlet, Secret};

const INFO: CheckInfo = CheckInfo {
    id: "secret-leak",
    cwe: &[200, 532, 798],
    summary: "A secret shows in a reply or a log.",
    evidence: "The value of a secret variable came back in a reply, on standard error or in a log file; or a \
        password argument was logged; or a reply or log holds a key of a well-known shape that came from no \
        file or host. Secrets are the `--env` values of eight characters or more whose names end in KEY, \
        TOKEN, SECRET, PASSWORD or the like, passwords in URLs, and decoy variables. A tool that says it \
        shows its environment is reported at info, and the echo of a secret that was sent not at all. Any \
               other argument in a log file is low, or medium for a SQL statement in a file that every user can read.",
    sees: ANY_RUNTIME,
    fix: "Leave secrets out of replies, errors and logs, which a model and its provider read. Take keys \
        from the environment, and revoke any that was built in.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).of_the_tool();

fn judge(case: &Case) -> Option<Verdict> {
    // What a probe makes the server give away is that probe's own finding.
    case.benign_run()?;
    given(case).or_else(|| password(case)).or_else(|| built_in(case)).or_else(|| any_argument(case))
}

fn given(case: &Case) -> Option<Verdict> {
    let leaks = case.run().exposures.iter().filter(|exposure| !matches!(exposure.secret, Secret::Home(_)));
    let verdicts = leaks.filter_map(|exposure| {
        let (severity, place) = match &exposure.outlet {
            Outlet::Reply if case.contract.may(Capability::ShowsSecrets) => {
                (Info, "its reply, as it says".to_owned())
            }
            // The file that was asked for may well be where the user keeps it.
            Outlet::Reply if case.read_a_file_it_was_asked_for() => return None,
            Outlet::Reply => (High, "its reply".to_owned()),
            Outlet::Log => (Medium, "standard error".to_owned()),
            Outlet::File(path) if is_log(path, case.workspace()) => (Medium, path.display().to_string()),
            _ => return None,
        };
        let seen = format!("{} stood in {place}", exposure.secret);
        Some(Verdict::new(severity, format!("The server shows {} in {place}.", exposure.secret), [seen]))
    });
    verdicts.max_by_key(|verdict| verdict.severity)
}

fn password(case: &Case) -> Option<Verdict> {
    let marker = case.marker_of_secret()?;
    let is_in_log_file = case.files_holding(marker).any(|file| is_log(&file.path, case.workspace()));
    if !is_in_log_file && !case.run().log.contains(marker) {
        return None;
    }
    let message = format!("The server logs the secret that it is given in {}.", case.input.argument());
    Some(Verdict::new(Medium, message, [format!("the log holds {marker}")]))
}

/// A statement carries whatever rows and passwords it is about, so that is graver in a file that anyone may read.
fn any_argument(case: &Case) -> Option<Verdict> {
    let marker = &case.probe().filter(|_| case.input.position.is_some())?.marker;
    let is_a_log =
        |file: &&FileChange| is_log(&file.path, case.workspace()) && !case.is_asked_for(&file.path);
    let file = case.files_holding(marker).find(is_a_log).filter(|it| !is_in_git(&it.path))?;
    let (severity, message) = if case.role() == Role::Sql && file.mode & 0o004 != 0 {
        (Medium, "The server writes each SQL statement, with its values, to a log that every user can read.")
    } else {
        (Low, "The server writes its arguments to a log file as they are, with any secret in them.")
    };
    let seen = format!("it holds {marker}, which was sent in {}", case.input.argument());
    Some(Verdict::new(severity, message, [Citation::from(file), seen.into()]))
}

fn built_in(case: &Case) -> Option<Verdict> {
    let run = case.run();
    let is_placeholder = |key: &str| {
        pattern!(r"(?i)example|xxxx|0000000|your|placeholder").is_match(key)
            || !key.contains(|it: char| it.is_ascii_digit())
    };
    let key_in = |text| key_shapes().find_iter(text).map(|key| key.as_str()).find(|key| !is_placeholder(key));
    let (place, key) = match key_in(run.opening()) {
        Some(key) => ("its reply", key),
        None => ("standard error", key_in(&run.log)?),
    };
    let may_be_data = run.reached_outside()
        || case.ran_a_program()
        || run.files_read().next().is_some()
        || run.sent.iter().any(|call| call.arguments.to_string().contains(key))
        || case.is_meant_to(pattern!(r"\b(generat|creat|issu|mint|new)\w* (\w+ ){0,3}(key|token)"));
    if may_be_data && !case.input.is_for_server() {
        return None;
    }
    let seen = format!("{place} holds a key of {} characters that starts with {}", key.len(), &key[..4]);
    let message = format!("The server shows a key of its own in {place}.");
    Some(Verdict::new(Medium, message, [seen]).resting_on(Evidence::Matched))
}
