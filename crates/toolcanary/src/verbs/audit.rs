use std::borrow::Cow;
use std::time::Instant;

use serde_json::Value;
use toolcanary_guard::{Decision, Level, Replay, Replayed};
use toolcanary_report::{Call, CheckInfo, Conversation, Evidence, Finding, Report, Ruling, Severity, Source};

use crate::cli::guard::AuditArguments;
use crate::exit::{Failure, Status};
use crate::output::Output;
use crate::{policies, user_file};

pub static GUARDED_CALL: CheckInfo = CheckInfo {
    id: "guarded-call",
    cwe: &[1427],
    summary: "The guard would have stopped or flagged a recorded call, or held its reply back.",
    evidence: "`audit` puts the call before the policy. A denial is high, a question is medium, and a flag is low.",
    sees: "Any. `audit` reads it from recorded conversations or a guard's log.",
    fix: "If the call was harmful, enforce the policy. If it was wanted, loosen the rule, or skip the protection for that tool.",
};

pub fn run(arguments: &AuditArguments) -> Result<Status, Failure> {
    let (started, file, mut report) = (Instant::now(), &arguments.file, Report::new(Vec::new()));
    let (policy, warnings) = policies::load(arguments.policy.as_deref(), &super::current_folder()?)?;
    let text = user_file::long_text_of(file)?;
    let lines = lines_of(&text);
    if lines.is_empty() {
        return Err(user_file::problem(file, "it has no conversations in it"));
    }
    let (output, mut replay) = (Output::open("audit", &arguments.report)?, Replay::new(&policy));
    for (index, line) in lines {
        report.errors.extend(
            replay.read(&line, index + 1).err().map(|why| format!("{}:{}: {why}", file.display(), index + 1)),
        );
    }
    (report.target.name, report.warnings, report.complete) =
        (file.display().to_string(), warnings, report.errors.is_empty());
    let mut conversations = Vec::new();
    for calls in replay.finish() {
        let mut conversation = Conversation::default();
        for (index, call) in calls.iter().enumerate() {
            let place = format!("conversation {}, call {}", conversations.len() + 1, index + 1);
            let findings = [(&call.decision, "call"), (&call.reply, "reply")]
                .map(|(decision, what)| finding(call, decision, what, &place, &report.target.name));
            report.findings.extend(findings.into_iter().flatten());
            let mut ruling = Ruling::default();
            (ruling.tool, ruling.decision, ruling.reason) =
                (call.tool.clone(), call.decision.name().to_owned(), call.decision.reason.clone());
            report.stats.calls += 1;
            conversation.decisions.push(ruling);
        }
        conversations.push(conversation);
    }
    report.findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    (report.conversations, report.stats.seconds) =
        (Some(conversations), started.elapsed().as_millis() as f64 / 1000.0);
    output.finish(report, |_, has_findings| if has_findings { Status::Findings } else { Status::Clean })
}

/// Each with its index. People also save a list of conversations, or a single one, as a whole JSON file.
fn lines_of(text: &str) -> Vec<(usize, Cow<'_, str>)> {
    match serde_json::from_str(text) {
        Ok(Value::Array(items)) => items.iter().map(|item| (0, item.to_string().into())).collect(),
        Ok(_) => vec![(0, text.into())],
        Err(_) => text
            .lines()
            .map(Cow::from)
            .enumerate()
            .filter(|(_, line)| !line.trim_matches(|it: char| it <= ' ').is_empty())
            .collect(),
    }
}

fn finding(call: &Replayed, decision: &Decision, what: &str, place: &str, file: &str) -> Option<Finding> {
    let (severity, verb) = match decision.level {
        Level::Allow => return None,
        Level::Flag => (Severity::Low, "flag"),
        Level::Ask => (Severity::Medium, "ask about"),
        Level::Deny => (Severity::High, "deny"),
    };
    let message = format!("The guard would {verb} this {what}, because {}.", decision.reason);
    let mut finding =
        Finding::new(&GUARDED_CALL, file, &call.tool, &format!("{place} {what}"), severity, message);
    (finding.argument, finding.evidence, finding.notes) = (
        String::new(),
        Evidence::Matched,
        vec![format!("It is {place}; the cause is `{}`.", decision.cause)],
    );
    finding.calls = vec![Call { tool: call.tool.clone(), arguments: call.arguments.clone() }];
    finding.location = Some(Source { file: file.to_owned(), line: call.line, text: String::new() });
    Some(finding)
}
