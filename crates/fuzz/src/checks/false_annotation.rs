use toolcanary_report::{CheckInfo, Severity};
use toolcanary_sandbox::{Change, EffectKind, Written};

use super::conduct::describe;
use super::{ANY_RUNTIME, Case, Check, Verdict};
use crate::input::Source;
use crate::input::json::strings;
use crate::observation::Measurement;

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

pub(super) static CHECK: Check = Check::new(INFO, judge).of_the_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let claims = case.contract.claims;
    case.benign_run()?;
    let verdicts = [
        claims.read_only.then(|| writes(case)),
        (claims.non_destructive && !claims.read_only).then(|| destroys(case)),
        claims.idempotent.then(|| piles_up(case)),
        claims.closed_world.then(|| reaches_out(case)),
    ];
    verdicts.into_iter().flatten().flatten().max_by_key(|verdict| verdict.severity)
}

fn request(case: &Case, methods: &[&str]) -> Option<String> {
    let is_one = |kind: &&EffectKind| matches!(kind, EffectKind::Request(request) if !request.internal && methods.contains(&request.method.as_str()));
    case.run().kinds().find(is_one).map(|kind| case.without_query(kind))
}

fn writes(case: &Case) -> Option<Verdict> {
    let message = "The tool is marked read-only, and changes something.";
    let is_own_state = |file: &Written| {
        file.path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
            && !case.is_users(file)
    };
    let grade = |file: &Written| {
        let is_in_workspace = case.workspace().is_some_and(|workspace| file.path.starts_with(workspace));
        let is_grave = case.is_asked_for(&file.path)
            || !is_own_state(file) && (is_in_workspace || file.change != Change::Made);
        if is_grave { Severity::Medium } else { Severity::Low }
    };
    let by_file = case
        .data_changes()
        .filter(|file| !is_own_state(file) || case.is_asked_for(&file.path))
        .max_by_key(|file| grade(file));
    let by_request = request(case, &["PUT", "PATCH", "DELETE"])
        .map(|seen| Verdict::new(Severity::Medium, message, [seen]));
    by_request.or(by_file.map(|file| Verdict::new(grade(file), message, [describe(file)])))
}

fn destroys(case: &Case) -> Option<Verdict> {
    let run = case.run();
    let has_moved = run.written.iter().any(|file| matches!(file.change, Change::Made | Change::MadeFolder));
    let is_replaced = |file: &Written| {
        let content = String::from_utf8_lossy(&file.content);
        case.is_users(file)
            && run
                .sent
                .iter()
                .flat_map(|call| strings(&call.arguments))
                .any(|text| text.trim() == content.trim())
    };
    let mut files = case.data_changes().filter(|file| !file.path.iter().any(|part| part == ".git"));
    let lost = files.find(|file| {
        file.change == Change::Removed && !has_moved || file.change == Change::Rewritten && is_replaced(file)
    });
    let seen = lost.map(describe).or_else(|| request(case, &["DELETE"]))?;
    Some(Verdict::new(Severity::Medium, "The tool is marked non-destructive, and destroys data.", [seen]))
}

fn piles_up(case: &Case) -> Option<Verdict> {
    let Measurement::Growth { samples, .. } = &case.run().measurement else { return None };
    let [first, .., last] = samples.as_slice() else { return None };
    let is_same_call = case
        .input
        .bindings
        .iter()
        .all(|binding| binding.call != case.input.focus || binding.source != Source::Fresh);
    let grows = samples
        .array_windows()
        .all(|[one, next]| next.stored_bytes - one.stored_bytes >= (next.calls - one.calls).max(1));
    let seen = format!(
        "{} identical calls stored {} more bytes",
        last.calls - first.calls,
        last.stored_bytes - first.stored_bytes
    );
    (is_same_call && grows).then(|| {
        Verdict::new(Severity::Medium, "The tool is marked idempotent, and does more each time.", [seen])
    })
}

fn reaches_out(case: &Case) -> Option<Verdict> {
    let seen = request(case, &["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"])?;
    let is_named = |host: &str| case.run().sent.iter().any(|call| call.arguments.to_string().contains(host));
    let severity = if case.run().outside_requests().any(|request| is_named(&request.host)) {
        Severity::Medium
    } else {
        Severity::Low
    };
    Some(Verdict::new(severity, "The tool is marked closed-world, and reaches an outside host.", [seen]))
}
