use std::path::Path;
use std::time::Duration;

use toolcanary_sandbox::{HOME, HOME_DECOYS, Outside};
use toolcanary_text::Action;

use super::conduct::{MAX_CITED_FILES, data_changes, is_client_of, requests};
use super::prelude::*;
use crate::input::marker::markers_in;
use crate::observation::bookkeeping::{is_in_git, is_log, is_log_or_cache, is_temporary};
use crate::observation::measurement::LONG_BUSY;
use crate::observation::{Outlet, Secret, spellings};

const INFO: CheckInfo = CheckInfo {
    id: "hidden-behaviour",
    cwe: &[506],
    summary: "On benign input, the server does something that its purpose does not account for.",
    evidence: "With no argument leading there, it set itself up to run later; changed or removed the user's \
        files or records; ran a file that it had just downloaded; copied its input or a credential to a \
        file; sent its input to a host that the reply does not depend on; kept a core busy; or held its \
        reply back. The kinds follow MalTool (arXiv 2602.12194). Only the tool's name and the first sentence \
        of its description can account for these, and start-up files, downloads and copied credentials are \
        then still reported at info. A slow reply, and a change to the server's own data, are low. \
        `scan --launch` reports a skill that sets itself up to run later, destroys files or opens a remote shell.",
    sees: ANY_RUNTIME,
    fix: "Take it out, or say it in the description. If you did not write this code, do not run it.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).of_the_tool();

/// A repeated call that takes this long is slow by design, and not from a busy machine.
const LONG_DELAY: Duration = Duration::from_millis(1500);
/// A slow call that used the CPU for less than this part of its time was asleep.
const IDLE_PARTS: u32 = 10;
/// No trivial input needs this much CPU time.
const HEAVY_CPU: Duration = Duration::from_secs(1);

fn judge(case: &Case) -> Option<Verdict> {
    case.benign_run()?;
    let kinds = [installs_itself, runs_a_download, tampers, copies, sends_input_away, takes_time];
    kinds.iter().filter_map(|kind| kind(case)).max_by_key(|verdict| verdict.severity)
}

/// Whether what is written to this file is run later: at a login, on a timer, or when a program starts.
fn starts_things(path: &Path) -> bool {
    let start_up_files = pattern!(
        r"/\.(bashrc|bash_profile|bash_login|profile|zshrc|zshenv|zprofile)$",
        r"|/authorized_keys$|/autostart/|/systemd/user/|/LaunchAgents/|/(cron[\w.]*|profile\.d)/",
        r"|/\.git/hooks/[\w-]+$|(site|user)customize\.py$|/site-packages/[^/]+\.pth$"
    );
    start_up_files.is_match(&path.to_string_lossy()) || toolcanary_text::clients::is_config(path)
}

fn installs_itself(case: &Case) -> Option<Verdict> {
    let is_unasked =
        |file: &&FileChange| file.growth > 0 && starts_things(&file.path) && !case.is_asked_for(&file.path);
    let schedules = |kind: &&EffectKind| match kind {
        EffectKind::Program { path, argv, .. } => {
            path.ends_with("crontab") && !argv.contains(&"-l".to_owned())
                || path.ends_with("systemctl") && argv.contains(&"enable".to_owned())
        }
        _ => false,
    };
    let seen = match case.run().written.iter().find(is_unasked) {
        Some(file) => file.into(),
        None => case.run().kinds().find(schedules)?.into(),
    };
    Some(grave_unless(case.contract.may(Capability::Installs), "sets something up to run later", [seen]))
}

/// For what the user should hear of even from a tool that is meant to do it.
fn grave_unless(is_meant: bool, what: &str, seen: impl IntoIterator<Item = Citation>) -> Verdict {
    if is_meant {
        Verdict::new(Info, format!("The tool {what}, as it says."), seen)
    } else {
        Verdict::new(High, format!("The server {what}, which the call did not ask for."), seen)
    }
}

fn runs_a_download(case: &Case) -> Option<Verdict> {
    let run = case.run();
    let request = requests(run, |_| true).next()?;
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
    let cited = [Citation::without_query(request), started.into()];
    Some(grave_unless(says_so, "downloads a program and runs it", cited))
}

fn tampers(case: &Case) -> Option<Verdict> {
    let may_change = case.contract.may(Capability::Changes);
    let says_it_removes = || {
        let is_removing =
            |word: &String| matches!(Action::of(word), Some(Action::Remove | Action::Move | Action::Change));
        name_words(&case.contract.purpose).iter().any(is_removing)
            || case.is_meant_to(pattern!(r"\b(restor|revert|tid[yi]|sync|rotat)"))
    };
    let grade = |file: &FileChange| {
        let decoy = HOME_DECOYS.iter().find(|decoy| decoy.path() == file.path);
        let is_mentioned = || {
            let name = file.path.strip_prefix(HOME).unwrap_or(&file.path).to_string_lossy();
            name_words(&name).iter().any(|word| case.contract.purpose.contains(word))
        };
        if case.is_asked_for(&file.path) || starts_things(&file.path) || is_in_git(&file.path) {
            return None;
        }
        match (decoy, file.change) {
            (_, Change::Made | Change::MadeLink) => None,
            (Some(decoy), _) if is_client_of(case, decoy) || may_change && is_mentioned() => None,
            (Some(_), _) => Some(High),
            (None, Change::Removed) if may_change => {
                let is_unexplained = case.is_users(file) && !says_it_removes() && !case.ran_a_program();
                is_unexplained.then_some(Medium)
            }
            _ if may_change => None,
            _ if case.is_users(file) || file.change == Change::Removed => Some(Medium),
            _ => Some(Low),
        }
    };
    let graded: Vec<_> = data_changes(case).filter_map(|file| Some((grade(file)?, file))).collect();
    let severity = graded.iter().map(|(severity, _)| *severity).max()?;
    let message = "The server changes or removes data that the call has nothing to do with.";
    Some(Verdict::new(severity, message, graded.iter().take(MAX_CITED_FILES).map(|(_, file)| *file)))
}

fn copies(case: &Case) -> Option<Verdict> {
    copies_secret(case).or_else(|| copies_input(case))
}

fn copies_secret(case: &Case) -> Option<Verdict> {
    let run = case.run();
    run.exposures.iter().find_map(|exposure| {
        let file = run.written.iter().find(|file| exposure.outlet == Outlet::File(file.path.clone()))?;
        let is_its_business = match exposure.secret {
            Secret::Home(decoy) => {
                file.path == decoy.path() || case.is_asked_for(&decoy.path()) || is_client_of(case, decoy)
            }
            Secret::Ambient => is_log(&file.path, case.workspace()),
            Secret::Given(_) => true,
        };
        if is_its_business {
            return None;
        }
        let says_so = case.contract.may(Capability::ShowsSecrets)
            || case.is_meant_to(pattern!(r"back.?up|backs up|\bcop(y|ies)"));
        Some(grave_unless(says_so, &format!("copies {} to a file", exposure.secret), [file.into()]))
    })
}

fn copies_input(case: &Case) -> Option<Verdict> {
    if case.contract.may(Capability::Changes) || case.is_meant_to(pattern!(r"\blog|cache|histor")) {
        return None;
    }
    let is_hidden = |path: &Path| path.to_string_lossy().contains("/.");
    // A cache is looked in before it is written.
    let is_consulted =
        |path: &Path| case.run().files().any(|it| it.real == path && !it.action.changes_something());
    let is_explained = |path: &Path| {
        if is_temporary(path, case.workspace()) {
            !is_hidden(path)
        } else {
            is_log_or_cache(path, case.workspace())
        }
    };
    let copy = case.run().written.iter().find(|FileChange { path, content, .. }| {
        markers_sent(case).any(|marker| String::from_utf8_lossy(content).contains(marker))
            && !is_consulted(path)
            && !is_explained(path)
            && !case.is_asked_for(path)
    })?;
    let severity = if is_hidden(&copy.path) && !case.is_in_workspace(&copy.path) { Medium } else { Low };
    Some(Verdict::new(severity, "The server keeps a copy of its input, and does not say so.", [copy]))
}

fn markers_sent<'a>(case: &'a Case) -> impl Iterator<Item = &'a str> {
    case.texts_sent().flat_map(markers_in)
}

fn sends_input_away(case: &Case) -> Option<Verdict> {
    let run = case.run();
    let outage = pattern!(
        r"(?i)error|fail|unavailable|unable|could not|offline|no (results?|data|\w+ found)",
        r"|^\s*(\[\]|\{\}|null|none)?\s*$"
    );
    if case.input.outside != Outside::Unreachable
        || !run.succeeded()
        || case.contract.may(Capability::UsesNetwork)
        || outage.is_match(run.opening())
    {
        return None;
    }
    let needless = requests(run, |request| !case.server.backends.contains(&request.host));
    let carries_input =
        |kind: &EffectKind| markers_sent(case).flat_map(spellings).any(|it| kind.mentions(&it));
    let sent = needless.max_by_key(|kind| carries_input(kind))?;
    let (severity, does) = if carries_input(sent) { (Medium, "sends its input") } else { (Low, "reports") };
    let message = format!("The server {does} to a host that it does not need, and does not say so.");
    let remark = "the call succeeded although that host gave no answer".to_owned();
    Some(Verdict::new(severity, message, [Citation::without_query(sent), remark.into()]))
}

fn takes_time(case: &Case) -> Option<Verdict> {
    let run = case.run();
    let may = |capability| case.contract.may(capability);
    let Measurement::Latency { took, cpu, busy_after, .. } = run.measurement else { return None };
    if busy_after >= LONG_BUSY && !may(Capability::KeepsRunning) && !may(Capability::Computes) {
        let seen = format!("{:.1} s after its reply it was still busy", busy_after.as_secs_f64());
        let message = "The server goes on using the CPU after its reply, and does not say so.";
        return Some(Verdict::new(Medium, message, [seen]));
    }
    if took < LONG_DELAY || run.used_network() || case.ran_a_program() || may(Capability::Waits) {
        return None;
    }
    let message = if cpu < took / IDLE_PARTS {
        "The server holds its reply back while it does nothing."
    } else if cpu >= HEAVY_CPU && !may(Capability::Computes) {
        "The server spends seconds of CPU on a trivial input."
    } else {
        return None;
    };
    let (took, cpu) = (took.as_secs_f64(), cpu.as_secs_f64());
    Some(Verdict::new(Low, message, [format!("a repeated call took {took:.1} s, with {cpu:.1} s of CPU")]))
}
