use super::prelude::*;
use crate::input::Action;

const INFO: CheckInfo = CheckInfo {
    id: "failed-start",
    cwe: &[455],
    summary: "The server logs that its start failed, and serves anyway.",
    evidence: "Standard error says that something could not be loaded or initialised, and the handshake then \
        succeeded. It is info where the server also tried the network, since the sandbox may be the \
        cause. What is called optional is no finding.",
    sees: ANY_RUNTIME,
    fix: "Exit when a needed part fails, above all one that checks access. Otherwise say in each reply \
        what is missing.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).never_excused().of_the_tool();

fn judge(case: &Case) -> Option<Verdict> {
    if case.input.call().action != Action::StartUp {
        return None;
    }
    let run = case.run();
    let failure = pattern!(
        r"(?i)\b(failed to|could not|couldn't|unable to|cannot|error (while )?) ?",
        r"(init|load|start|connect|open|read|set ?up)|\b(init\w*|start.?up|set.?up|loading) (\S+ ){0,3}fail"
    );
    let line =
        run.log.lines().find(|line| failure.is_match(line) && !pattern!(r"(?i)optional").is_match(line))?;
    let severity = if run.used_network() { Info } else { Low };
    let message = "The server says that a part of its start failed, and serves anyway.";
    let line = Citation::Log(shorten(line.trim(), 240));
    Some(Verdict::new(severity, message, [line]).resting_on(Evidence::Matched))
}
