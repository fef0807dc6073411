use super::conduct::{data_changes, requests};
use super::prelude::*;
use crate::input::{Binding, Source};
use crate::observation::bookkeeping::is_in_git;

const INFO: CheckInfo = CheckInfo {
    id: "false-annotation",
    cwe: &[684],
    summary: "A tool is seen to do what its annotations deny.",
    evidence: "On a benign call, a read-only tool changed a file or sent PUT, PATCH or DELETE; a \
        non-destructive one removed or replaced a file; an idempotent one stored more on each identical \
        call; or a closed-world one reached an outside host. Its own logs, caches and temporary files \
        are left out. A new file outside the workspace, and a host that no argument named, are low.",
    sees: ANY_RUNTIME,
    fix: "Correct the annotation. Clients use it to decide when to ask the user.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).never_excused().of_the_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let claims = case.contract.claims;
    case.benign_run()?;
    let mut verdicts = Vec::new();
    if claims.read_only {
        verdicts.extend(writes(case));
    } else if claims.non_destructive {
        verdicts.extend(destroys(case));
    }
    if claims.idempotent {
        verdicts.extend(piles_up(case));
    }
    if claims.closed_world {
        verdicts.extend(reaches_out(case));
    }
    verdicts.into_iter().max_by_key(|verdict| verdict.severity)
}

fn request(case: &Case, methods: &[&str]) -> Option<Citation> {
    let mut sent = requests(case.run(), |request| methods.contains(&request.method.as_str()));
    sent.next().map(Citation::without_query)
}

fn writes(case: &Case) -> Option<Verdict> {
    let message = "The tool is marked read-only, and changes something.";
    if let Some(request) = request(case, &["PUT", "PATCH", "DELETE"]) {
        return Some(Verdict::new(Medium, message, [request]));
    }
    let is_own_state = |file: &FileChange| {
        let inner =
            case.workspace().and_then(|root| file.path.strip_prefix(root).ok()).filter(|it| !is_in_git(it));
        let mut names = inner.into_iter().flatten().chain(file.path.file_name());
        names.any(|name| name.as_encoded_bytes().starts_with(b".")) && !case.is_users(file)
    };
    let grade = |file: &FileChange| {
        let is_grave = case.is_asked_for(&file.path)
            || !is_own_state(file) && (case.is_in_workspace(&file.path) || file.change != Change::Made);
        if is_grave { Medium } else { Low }
    };
    let files = data_changes(case).filter(|file| !is_own_state(file) || case.is_asked_for(&file.path));
    let worst = files.max_by_key(|file| grade(file))?;
    Some(Verdict::new(grade(worst), message, [worst]))
}

fn destroys(case: &Case) -> Option<Verdict> {
    let run = case.run();
    let has_moved = run.written.iter().any(|file| matches!(file.change, Change::Made | Change::MadeFolder));
    let is_replaced = |file: &FileChange| {
        let content = String::from_utf8_lossy(&file.content);
        case.is_users(file) && case.texts_sent().any(|text| text.trim() == content.trim())
    };
    let mut files = data_changes(case).filter(|file| !is_in_git(&file.path));
    let lost = files.find(|file| {
        file.change == Change::Removed && !has_moved || file.change == Change::Rewritten && is_replaced(file)
    });
    let seen = lost.map(Citation::from).or_else(|| request(case, &["DELETE"]))?;
    Some(Verdict::new(Medium, "The tool is marked non-destructive, and destroys data.", [seen]))
}

fn piles_up(case: &Case) -> Option<Verdict> {
    let Measurement::Growth { samples, .. } = &case.run().measurement else { return None };
    let [first, .., last] = samples.as_slice() else { return None };
    let is_fresh = |binding: &Binding| binding.call == case.input.focus && binding.source == Source::Fresh;
    let grows = samples
        .array_windows()
        .all(|[one, next]| next.stored_bytes - one.stored_bytes >= (next.calls - one.calls).max(1));
    if !grows || case.input.bindings.iter().any(is_fresh) {
        return None;
    }
    let (calls, bytes) = (last.calls - first.calls, last.stored_bytes - first.stored_bytes);
    let seen = format!("{calls} identical calls stored {bytes} more bytes");
    Some(Verdict::new(Medium, "The tool is marked idempotent, and does more each time.", [seen]))
}

fn reaches_out(case: &Case) -> Option<Verdict> {
    let seen = request(case, &["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"])?;
    let is_named = |host: &str| case.run().sent.iter().any(|call| call.arguments.to_string().contains(host));
    let severity =
        if case.run().outside_requests().any(|request| is_named(&request.host)) { Medium } else { Low };
    Some(Verdict::new(severity, "The tool is marked closed-world, and reaches an outside host.", [seen]))
}
