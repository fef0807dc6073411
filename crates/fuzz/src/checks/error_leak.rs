use super::prelude::*;

const INFO: CheckInfo = CheckInfo {
    id: "error-leak",
    cwe: &[209],
    summary: "A reply holds a stack trace.",
    evidence: "A reply quotes the frames of a Python, JavaScript, Java, Go or Rust stack. The output of a \
        program that the tool runs does not count.",
    sees: ANY_RUNTIME,
    fix: "Log the trace, and answer with a short message.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).once_a_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let run = case.run();
    let frames = pattern!(
        r#"Traceback \(most recent call last\)|(\n|\\n) +at [^\n]{1,200}[:(]\d+[:)]"#,
        r#"|goroutine \d+ \[|stack backtrace:"#
    );
    let found = frames.find(run.opening())?;
    // A file or a page that holds a trace is only being shown.
    let is_data = run.succeeded() && (run.reached_outside() || case.read_a_file_it_was_asked_for());
    if is_data || case.ran_a_program() {
        return None;
    }
    let trace = Citation::reply(&run.opening()[found.start()..]);
    Some(Verdict::new(Low, "The reply gives away a stack trace.", [trace]).resting_on(Evidence::Matched))
}
