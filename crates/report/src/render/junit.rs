//! JUnit XML. It holds a failure or an error exactly when the exit status is not 0.

use toolcanary_text::{printable, shorten};

use super::causes::{self, Cause};
use super::details::{self, MAX_TEXT_CHARS};
use super::markup::{escape, line, lines};
use super::servers;
use crate::finding::{FindingStatus, Severity};
use crate::report::Report;
use crate::sections::{ReplayOutcome, ReplayReport, ToolReport};
use crate::servers::ServerReport;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Passed,
    Failure,
    Error,
    Skipped,
}

/// One `<testcase>`.
struct Case {
    class: String,
    name: String,
    outcome: Outcome,
    message: String,
    /// Already escaped.
    body: String,
}

impl Case {
    fn new(class: &str, name: impl Into<String>, outcome: Outcome, message: &str) -> Self {
        let class = format!("toolcanary.{class}");
        Self { class, name: name.into(), outcome, message: message.to_owned(), body: lines(message) }
    }

    fn to_xml(&self) -> String {
        let message = line(&self.message);
        let body = &self.body;
        let content = match self.outcome {
            Outcome::Passed => format!("<system-out>{body}</system-out>"),
            Outcome::Failure => format!(r#"<failure message="{message}">{body}</failure>"#),
            Outcome::Error => format!(r#"<error message="{message}">{body}</error>"#),
            Outcome::Skipped => format!(r#"<skipped message="{message}">{body}</skipped>"#),
        };
        let (class, name) = (line(&self.class), line(&self.name));
        format!("    <testcase classname=\"{class}\" name=\"{name}\">\n      {content}\n    </testcase>\n")
    }
}

pub(super) fn render(report: &Report) -> String {
    let findings = causes::by_urgency(report).into_iter().map(|it| finding(&it, report));
    let servers = report.servers.iter().map(|it| server(it, report));
    let mut cases: Vec<Case> = findings.chain(servers).chain(report.tools.iter().map(tool)).collect();
    cases.extend(report.replays.iter().filter_map(replay));
    cases.extend(run(report));
    let with = |outcome| cases.iter().filter(|case| case.outcome == outcome).count();
    let totals = format!(
        r#"tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3}""#,
        cases.len(),
        with(Outcome::Failure),
        with(Outcome::Error),
        with(Outcome::Skipped),
        report.stats.seconds
    );
    let name = line(format!("{} {}", details::title(report), details::subject(report)).trim_end());
    let cases: String = cases.iter().map(Case::to_xml).collect();
    let warnings = report.warnings.iter().map(|warning| format!("warning: {}\n", lines(warning)));
    let caveat = report.caveat.iter().map(|caveat| format!("note: {}\n", line(caveat)));
    let fixed = report.fixed.iter().map(|fixed| format!("fixed: {}\n", line(fixed)));
    let notes: String = caveat.chain(warnings).chain(fixed).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"toolcanary\" {totals}>\n  \
         <testsuite name=\"{name}\" {totals}>\n{cases}    <system-err>{notes}</system-err>\n  \
         </testsuite>\n</testsuites>\n"
    )
}

fn finding(cause: &Cause, report: &Report) -> Case {
    let finding = cause.lead;
    let told = format!("{}: {}", finding.severity, finding.message);
    let fail_on = report.fail_on.unwrap_or(Severity::Medium);
    let (outcome, message) = match finding.status {
        FindingStatus::New if finding.severity >= fail_on => (Outcome::Failure, told.clone()),
        FindingStatus::New => (Outcome::Passed, told.clone()),
        FindingStatus::Baselined => (Outcome::Skipped, "baselined".to_owned()),
        FindingStatus::Suppressed => (Outcome::Skipped, format!("suppressed: {}", finding.reason)),
    };
    let mut rows = cause.rows(report);
    if !finding.fix.is_empty() {
        rows.push(("fix", vec![finding.fix.clone()]));
    }
    let body = format!("{}\n{}", printable(&shorten(&told, MAX_TEXT_CHARS)), details::as_block(&rows));
    let name = format!("{} ({})", finding.place(), finding.id);
    Case { body: escape(&body), ..Case::new(&finding.check, name.trim_start(), outcome, &message) }
}

fn server(server: &ServerReport, report: &Report) -> Case {
    let outcome = match (server.disabled, &server.error) {
        (true, _) => Outcome::Skipped,
        (_, Some(_)) => Outcome::Error,
        (_, None) => Outcome::Passed,
    };
    Case::new("server", &server.name, outcome, &servers::sentence(server, report))
}

/// A finding that reproduces has its own case already.
fn replay(replay: &ReplayReport) -> Option<Case> {
    let outcome = match replay.outcome {
        ReplayOutcome::Reproduces => return None,
        ReplayOutcome::Fixed => Outcome::Passed,
        ReplayOutcome::Untested => Outcome::Error,
    };
    let name = format!("{} ({})", replay.place, replay.id);
    Some(Case::new(&replay.check, name.trim_start(), outcome, &details::replay_sentence(replay)))
}

fn tool(tool: &ToolReport) -> Case {
    if tool.succeeded == 0 {
        let why = [Some("not reached"), tool.error.as_deref(), tool.hint.as_deref()];
        let why: Vec<&str> = why.into_iter().flatten().collect();
        let case = Case::new("reach", tool.place(), Outcome::Skipped, &why.join("\n"));
        return Case { message: why.join(": "), ..case };
    }
    let ToolReport { calls, succeeded, probes_sent, probes_planned, .. } = tool;
    let told =
        format!("{succeeded} of {calls} calls succeeded; {probes_sent} of {probes_planned} probes sent");
    if tool.lacks_first_round() {
        let told = format!("{}: {told}", details::NO_FIRST_ROUND);
        return Case::new("reach", tool.place(), Outcome::Skipped, &told);
    }
    Case::new("reach", tool.place(), Outcome::Passed, &told)
}

/// Never empty, since some readers take a suite with no tests for a failure.
fn run(report: &Report) -> Vec<Case> {
    let faults = details::faults(report);
    if faults.is_empty() {
        return vec![Case::new("run", "complete", Outcome::Passed, &details::extent(report).join(" "))];
    }
    let reach = details::reach(report).join(" ");
    let case = |(index, (label, text))| Case {
        body: lines(format!("{text}\n{reach}").trim_end()),
        ..Case::new("run", format!("{label} ({index})"), Outcome::Error, text)
    };
    (1..).zip(faults).map(case).collect()
}
