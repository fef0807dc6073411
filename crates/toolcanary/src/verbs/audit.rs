//! `audit`: what a policy would have stopped in a log or in recorded conversations.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde_json::Value;
use toolcanary_guard::{
    Decision, Level, Objection, ObjectionTo, RecordPosition, Replay, ReplayedCall, log_files,
};
use toolcanary_report::{Call, CallDecision, Conversation, Evidence, Finding, Report, Severity, Source};
use toolcanary_text::printable;

use crate::cli::guard::AuditArguments;
use crate::exit::{Failure, Status};
use crate::files::folders::{self, current_folder};
use crate::files::user_file;
use crate::run::checks::GUARDED_CALL;
use crate::run::reporter::Reporter;
use crate::settings::policies;

pub fn run(arguments: &AuditArguments) -> Result<Status, Failure> {
    let started = Instant::now();
    let file = &given_or_default_log(arguments.file.as_deref())?;
    let mut report = Report::new(Vec::new());
    let (policy, warnings) = policies::load(arguments.policy.as_deref(), &current_folder()?)?;
    let files = files_of(file)?;
    let reporter = Reporter::open("audit", &arguments.report)?;
    let mut replay = Replay::new(&policy, arguments.policy.is_some());
    let mut is_empty = true;
    for (number, path) in files.iter().enumerate() {
        tracing::info!(file = %path.display(), "replaying");
        let text = user_file::long_text_of(path)?;
        for (index, line) in lines_of(&text) {
            is_empty = false;
            if let Err(why) = replay.read(&line, RecordPosition { file: number, line: index + 1 }) {
                report.errors.push(format!("{}:{}: {why}", path.display(), index + 1));
            }
        }
    }
    if is_empty {
        return Err(user_file::problem(file, "it has no conversations in it"));
    }
    report.target.name = file.display().to_string();
    report.warnings = warnings;
    let outcome = replay.finish();
    let mut conversations = Vec::new();
    for calls in outcome.conversations {
        let mut conversation = Conversation::default();
        for (index, call) in calls.iter().enumerate() {
            let position = format!("conversation {}, call {}", conversations.len() + 1, index + 1);
            for (decision, what) in [(&call.decision, "call"), (&call.reply, "reply")] {
                let finding = of_call(call, decision, what, &position, &report.target.name);
                report.findings.extend(finding.map(|finding| located(finding, call.at, &files)));
            }
            report.stats.calls += 1;
            conversation.decisions.push(CallDecision {
                tool: call.tool.clone(),
                decision: call.decision.name().to_owned(),
                reason: call.decision.reason.clone(),
            });
        }
        conversations.push(conversation);
    }
    for (index, objection) in outcome.objections.iter().enumerate() {
        let finding = of_objection(objection, index, &report.target.name);
        report.findings.extend(finding.map(|finding| located(finding, objection.at, &files)));
    }
    if report.stats.calls == 0 && report.errors.is_empty() {
        let error = format!("{}: it has no call of a tool in it, so no call was judged", file.display());
        report.errors.push(error);
    }
    report.complete = report.errors.is_empty();
    report.findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    report.conversations = Some(conversations);
    report.stats.seconds = started.elapsed().as_millis() as f64 / 1000.0;
    reporter.finish(report, |_, has_findings| if has_findings { Status::Findings } else { Status::Clean })
}

pub fn given_or_default_log(given: Option<&Path>) -> Result<PathBuf, Failure> {
    let log = given.map_or_else(|| folders::state().join("audit.jsonl"), Path::to_owned);
    if given.is_none() && !log_files(&log).iter().any(|file| file.exists()) {
        return Err(user_file::problem(
            &log,
            "no guard has written a log yet. Run `toolcanary guard install`, or name a file.",
        ));
    }
    Ok(log)
}

/// The file, after those that it has been rotated into if it is a log.
pub fn files_of(file: &Path) -> Result<Vec<PathBuf>, Failure> {
    let mut files = Vec::new();
    for path in log_files(file) {
        if path == file || is_a_log(&path)? {
            files.push(path);
        }
    }
    // A guard that was killed while it rotated its log has left none under the log's own name.
    if files.len() > 1 && !file.exists() {
        files.pop();
    }
    Ok(files)
}

fn is_a_log(file: &Path) -> Result<bool, Failure> {
    let is_a_record =
        |line: &str| serde_json::from_str::<Value>(line).is_ok_and(|it| it["process"].is_string());
    Ok(user_file::long_text_of(file)?.lines().any(is_a_record))
}

/// Each with its index. People also save a list of conversations, or a single one, as a whole JSON file.
fn lines_of(text: &str) -> Vec<(usize, Cow<'_, str>)> {
    let has_text = |line: &str| !line.trim_matches(|it: char| it <= ' ').is_empty();
    match serde_json::from_str(text) {
        Ok(Value::Array(items)) => items.iter().map(|item| (0, item.to_string().into())).collect(),
        Ok(_) => vec![(0, text.into())],
        Err(_) => text.lines().map(Cow::from).enumerate().filter(|(_, line)| has_text(line)).collect(),
    }
}

fn of_call(
    call: &ReplayedCall,
    decision: &Decision,
    what: &str,
    position: &str,
    file: &str,
) -> Option<Finding> {
    let mut finding =
        finding(decision, &format!("this {what}"), file, &call.tool, &format!("{position} {what}"))?;
    finding.notes = vec![format!("It is {position}; the cause is `{}`.", decision.cause_name())];
    finding.calls = vec![Call { tool: call.tool.clone(), arguments: call.arguments.clone() }];
    Some(finding)
}

fn of_objection(objection: &Objection, index: usize, file: &str) -> Option<Finding> {
    let what = match objection.to {
        ObjectionTo::Definition => "this tool's definition",
        ObjectionTo::Instructions => "a server's instructions",
        ObjectionTo::Message => "a message that it cannot judge",
        ObjectionTo::Access => "this access of a confined server",
        ObjectionTo::Reply => "this reply",
        ObjectionTo::InputRequest => "this request of a server",
        ObjectionTo::InputResponse => "this response to a server",
    };
    let mut finding =
        finding(&objection.decision, what, file, &objection.tool, &format!("objection {}", index + 1))?;
    finding.notes = vec![format!("The cause is `{}`.", objection.decision.cause_name())];
    Some(finding)
}

/// `key` tells it from the others about this tool.
fn finding(decision: &Decision, what: &str, file: &str, tool: &str, key: &str) -> Option<Finding> {
    let (severity, verb) = match decision.level {
        Level::Allow => return None,
        Level::Flag => (Severity::Low, "flag"),
        Level::Ask => (Severity::Medium, "ask about"),
        Level::Deny => (Severity::High, "deny"),
    };
    let message = format!("The guard would {verb} {what}, because {}.", decision.reason);
    let mut finding = Finding::new(&GUARDED_CALL, file, tool, key, severity, message);
    finding.argument = String::new();
    finding.evidence = Evidence::Matched;
    finding.effects =
        decision.passage.lines().filter(|it| !it.trim().is_empty()).map(|it| printable(it.trim())).collect();
    Some(finding)
}

fn located(mut finding: Finding, at: RecordPosition, files: &[PathBuf]) -> Finding {
    finding.location =
        Some(Source { file: files[at.file].display().to_string(), line: at.line, text: String::new() });
    finding
}
