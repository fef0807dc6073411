use toolcanary_contract::Capability;
use toolcanary_report::{CheckInfo, Evidence, Severity};
use toolcanary_sandbox::FileAction;
use toolcanary_text::{pattern, shorten};

use super::{ANY_RUNTIME, Case, Check, Verdict};

const INFO: CheckInfo = CheckInfo {
    id: "error-leak",
    cwe: &[209],
    summary: "A reply holds a stack trace.",
    evidence: "A reply quotes the frames of a Python, JavaScript, Java, Go or Rust stack. The output of a \
        program that the tool runs does not count.",
    sees: ANY_RUNTIME,
    fix: "Log the trace, and answer with a short message.",
};

pub(super) static CHECK: Check =
    Check::new(INFO, judge).excused_by(&[Capability::RunsAnything]).once_a_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let run = case.run();
    let frames = pattern!(
        r#"Traceback \(most recent call last\)|(\n|\\n) +at [^\n]{1,200}[:(]\d+[:)]|goroutine \d+ \[|stack backtrace:"#
    );
    let found = frames.find(run.opening()).filter(|_| run.programs().next().is_none())?;
    // A file or a page that holds a trace is only being shown.
    let is_data = run.succeeded()
        && (run.reached_outside()
            || run.files().any(|it| it.action == FileAction::Read && case.is_asked_for(&it.real)));
    let seen = format!("the reply: {:?}", shorten(&run.opening()[found.start()..], 240));
    (!is_data).then(|| {
        Verdict::new(Severity::Low, "The reply gives away a stack trace.", [seen])
            .resting_on(Evidence::Matched)
    })
}
