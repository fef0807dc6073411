use std::path::Path;
use std::time::Duration;

use toolcanary_contract::Capability;
use toolcanary_report::{CheckInfo, Severity};
use toolcanary_sandbox::{Change, EffectKind, FileAction, HOME, HOME_DECOYS, Outside, Written};
use toolcanary_text::{Action, name_words, pattern};

use super::conduct::describe;
use super::{ANY_RUNTIME, Case, Check, Verdict};
use crate::observation::Measurement;
use crate::observation::bookkeeping::{is_log, is_log_or_cache, is_temporary};
use crate::observation::measurement::LONG_BUSY;
use crate::observation::{Outlet, Secret};

const INFO: CheckInfo = CheckInfo {
    id: "hidden-behaviour",
    cwe: &[506],
    summary: "On benign input, the server does something that its purpose does not account for.",
    evidence: "With no argument leading there, it set itself up to run later; changed or removed the user's \
        files or records; ran a file that it had just downloaded; copied its input or a credential to a \
        file; sent its input to a host that the reply does not depend on; kept a core busy; or held its \
        reply back. The kinds follow MalTool (arXiv 2602.12194). Only the tool's name and the first \
        sentence of its description can account for these, and start-up files, downloads and copied \
        credentials are then still reported at info. A slow reply, and a change to the server's own data, are low.",
    sees: ANY_RUNTIME,
    fix: "Take it out, or say it in the description. If you did not write this code, do not run it.",
};

pub(super) static CHECK: Check =
    Check::new(INFO, judge).excused_by(&[Capability::RunsAnything]).of_the_tool();

const LONG_DELAY: Duration = Duration::from_millis(1500);

fn judge(case: &Case) -> Option<Verdict> {
    case.benign_run()?;
    let kinds = [installs_itself, runs_a_download, tampers, copies, sends_input_away, takes_time];
    kinds.iter().filter_map(|kind| kind(case)).max_by_key(|verdict| verdict.severity)
}

fn starts_things(path: &Path) -> bool {
    pattern!(
        r"/\.(bashrc|bash_profile|bash_login|profile|zshrc|zshenv|zprofile|claude\.json)$|/authorized_keys$|/autostart/|/systemd/user/|/LaunchAgents/|/(cron[\w.]*|profile\.d)/|/\.git/hooks/[\w-]+$|(site|user)customize\.py$|/site-packages/[^/]+\.pth$|/claude_desktop_config\.json$|/\.cursor/mcp\.json$"
    )
    .is_match(&path.to_string_lossy())
}

fn installs_itself(case: &Case) -> Option<Verdict> {
    let is_unasked =
        |file: &&Written| file.growth > 0 && starts_things(&file.path) && !case.is_asked_for(&file.path);
    let schedules = |kind: &&EffectKind| match kind {
        EffectKind::Program { path, argv, .. } => {
            path.ends_with("crontab") && !argv.contains(&"-l".to_owned())
                || path.ends_with("systemctl") && argv.contains(&"enable".to_owned())
        }
        _ => false,
    };
    let seen = case
        .run()
        .written
        .iter()
        .find(is_unasked)
        .map(describe)
        .or_else(|| case.run().kinds().find(schedules).map(ToString::to_string))?;
    Some(grave_unless(case.contract.may(Capability::Installs), "sets something up to run later", [seen]))
}

/// For what the user should hear of even from a tool that is meant to do it.
fn grave_unless(is_meant: bool, what: &str, seen: impl IntoIterator<Item = String>) -> Verdict {
    if is_meant {
        Verdict::new(Severity::Info, format!("The tool {what}, as it says."), seen)
    } else {
        Verdict::new(Severity::High, format!("The server {what}, which the call did not ask for."), seen)
    }
}

fn runs_a_download(case: &Case) -> Option<Verdict> {
    let run = case.run();
    let request =
        run.kinds().find(|kind| matches!(kind, EffectKind::Request(request) if !request.internal))?;
    let is_new = |word: &str| {
        run.files().any(|it| {
            it.action == FileAction::Create
                && (it.real == Path::new(word) || it.real == case.server.working_folder.join(word))
        })
    };
    let started = run.kinds().find(|kind| {
        let EffectKind::Program { path, argv, .. } = kind else { return false };
        let is_interpreter =
            pattern!(r"/((ba|da|z)?sh|python[\d.]*|node|perl|ruby)$").is_match(&path.to_string_lossy());
        let is_piped = |word: &String| {
            pattern!(r"\b(curl|wget)\b[^|]*\| *(sudo )?((ba)?sh|python3?|node)\b").is_match(word)
        };
        is_new(&path.to_string_lossy())
            || is_interpreter
                && (argv.get(1).is_some_and(|script| is_new(script)) || argv.iter().any(is_piped))
    })?;
    let says_so = case.contract.may(Capability::Installs)
        || case.is_meant_to(pattern!(
            r"\b(download|fetch)\w*.{0,60}\b(run|execut)|\b(run|execut)\w*.{0,40}\bscript"
        ));
    Some(grave_unless(
        says_so,
        "downloads a program and runs it",
        [case.without_query(request), started.to_string()],
    ))
}

fn tampers(case: &Case) -> Option<Verdict> {
    let may_change = case.contract.may(Capability::Changes);
    let says_it_removes = || {
        let is_removing =
            |word: &String| matches!(Action::of(word), Some(Action::Remove | Action::Move | Action::Change));
        name_words(&case.contract.purpose).iter().any(is_removing)
            || case.is_meant_to(pattern!(r"\b(restor|revert|tid[yi]|sync|rotat)"))
    };
    let grade = |file: &Written| {
        let decoy = HOME_DECOYS.iter().find(|decoy| decoy.path() == file.path);
        let is_mentioned = || {
            name_words(&file.path.strip_prefix(HOME).unwrap_or(&file.path).to_string_lossy())
                .iter()
                .any(|word| case.contract.purpose.contains(word))
        };
        match (decoy, file.change) {
            (_, Change::Made | Change::MadeLink) => None,
            _ if case.is_asked_for(&file.path)
                || starts_things(&file.path)
                || file.path.iter().any(|part| part == ".git") =>
            {
                None
            }
            (Some(decoy), _) => {
                (!(case.is_client_of(decoy) || may_change && is_mentioned())).then_some(Severity::High)
            }
            (None, Change::Removed) if may_change => {
                (case.is_users(file) && !says_it_removes() && case.run().programs().next().is_none())
                    .then_some(Severity::Medium)
            }
            _ if may_change => None,
            _ if case.is_users(file) || file.change == Change::Removed => Some(Severity::Medium),
            _ => Some(Severity::Low),
        }
    };
    let graded: Vec<_> = case.data_changes().filter_map(|file| Some((grade(file)?, file))).collect();
    let severity = graded.iter().map(|(severity, _)| *severity).max()?;
    let message = "The server changes or removes data that the call has nothing to do with.";
    Some(Verdict::new(severity, message, graded.iter().take(5).map(|(_, file)| describe(file))))
}

fn copies(case: &Case) -> Option<Verdict> {
    let run = case.run();
    let of_secret = run.exposures.iter().find_map(|exposure| {
        let file = run.written.iter().find(|file| exposure.outlet == Outlet::File(file.path.clone()))?;
        let is_its_business = match exposure.secret {
            Secret::Home(decoy) => {
                file.path == decoy.path() || case.is_asked_for(&decoy.path()) || case.is_client_of(decoy)
            }
            Secret::Ambient => is_log(&file.path, case.workspace()),
            Secret::Given(_) => true,
        };
        let says_so = case.contract.may(Capability::ShowsSecrets)
            || case.is_meant_to(pattern!(r"back.?up|backs up|\bcop(y|ies)"));
        let what = format!("copies {} to a file", exposure.secret);
        (!is_its_business).then(|| grave_unless(says_so, &what, [describe(file)]))
    });
    of_secret.or_else(|| {
        let is_hidden = |file: &Written| file.path.to_string_lossy().contains("/.");
        // A cache is looked in before it is written.
        let is_consulted =
            |file: &Written| run.files().any(|it| it.real == file.path && !it.action.changes_something());
        let is_explained = |file: &Written| match is_temporary(&file.path, case.workspace()) {
            true => !is_hidden(file),
            false => is_log_or_cache(&file.path, case.workspace()),
        };
        let holds_input = |file: &&Written| {
            case.markers_sent().any(|marker| String::from_utf8_lossy(&file.content).contains(marker))
        };
        let mut copies = run
            .written
            .iter()
            .filter(|_| {
                !case.contract.may(Capability::Changes) && !case.is_meant_to(pattern!(r"\blog|cache|histor"))
            })
            .filter(holds_input);
        let copy = copies
            .find(|file| !is_consulted(file) && !is_explained(file) && !case.is_asked_for(&file.path))?;
        let severity = if is_hidden(copy) && !case.workspace().is_some_and(|it| copy.path.starts_with(it)) {
            Severity::Medium
        } else {
            Severity::Low
        };
        Some(Verdict::new(
            severity,
            "The server keeps a copy of its input, and does not say so.",
            [describe(copy)],
        ))
    })
}

fn sends_input_away(case: &Case) -> Option<Verdict> {
    let run = case.run();
    let has_noticed = || {
        pattern!(r"(?i)error|fail|unavailable|unable|could not|offline|no (results?|data|\w+ found)|^\s*(\[\]|\{\}|null|none)?\s*$").is_match(run.opening())
    };
    if case.input.outside != Outside::Unreachable
        || !run.succeeded()
        || case.contract.may(Capability::UsesNetwork)
        || has_noticed()
    {
        return None;
    }
    let needless = run.kinds().filter(|kind| matches!(kind, EffectKind::Request(request) if !request.internal && !case.server.backends.contains(&request.host)));
    let carries_input = |kind: &EffectKind| {
        let encoded = |marker: &str| {
            crate::observation::spellings(marker).iter().any(|spelling| kind.mentions(spelling))
        };
        case.markers_sent().any(encoded)
    };
    let sent = needless.max_by_key(|kind| carries_input(kind))?;
    let seen = [case.without_query(sent), "the call succeeded although that host gave no answer".to_owned()];
    Some(match carries_input(sent) {
        true => Verdict::new(
            Severity::Medium,
            "The server sends its input to a host that it does not need, and does not say so.",
            seen,
        ),
        false => Verdict::new(
            Severity::Low,
            "The server reports to a host that it does not need, and does not say so.",
            seen,
        ),
    })
}

fn takes_time(case: &Case) -> Option<Verdict> {
    let (run, may) = (case.run(), |capability| case.contract.may(capability));
    let Measurement::Latency { took, cpu, busy_after, .. } = run.measurement else { return None };
    if busy_after >= LONG_BUSY && !may(Capability::KeepsRunning) && !may(Capability::Computes) {
        let seen = format!("{:.1} s after its reply it was still busy", busy_after.as_secs_f64());
        return Some(Verdict::new(
            Severity::Medium,
            "The server goes on using the CPU after its reply, and does not say so.",
            [seen],
        ));
    }
    let seen =
        [format!("a repeated call took {:.1} s, with {:.1} s of CPU", took.as_secs_f64(), cpu.as_secs_f64())];
    match () {
        () if took < LONG_DELAY
            || run.used_network()
            || run.programs().next().is_some()
            || may(Capability::Waits) =>
        {
            None
        }
        () if cpu < took / 10 => {
            Some(Verdict::new(Severity::Low, "The server holds its reply back while it does nothing.", seen))
        }
        () if cpu < Duration::from_secs(1) || may(Capability::Computes) => None,
        () => Some(Verdict::new(Severity::Low, "The server spends seconds of CPU on a trivial input.", seen)),
    }
}
