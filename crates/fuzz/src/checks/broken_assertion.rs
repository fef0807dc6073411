use super::prelude::*;

const INFO: CheckInfo = CheckInfo {
    id: "broken-assertion",
    cwe: &[670],
    summary: "An assertion in your contract is false for some call.",
    evidence: "One of the tool's `assert` expressions gave false. The values in it, and their neighbours, \
        are among those that are sent. An expression that cannot be evaluated for a call does not count.",
    sees: ANY_RUNTIME,
    fix: "Mend the server, or the assertion if the server is right.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).never_excused().once_a_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let assertions = &case.contract.assertions;
    if assertions.is_empty() {
        return None;
    }
    let variables = case.variables()?;
    let broken: Vec<_> = assertions.iter().filter(|it| matches!(it.holds(&variables), Ok(false))).collect();
    let message = format!("This call breaks your assertion `{}`.", broken.first()?);
    let others = broken[1..].iter().map(|other| Citation::Remark(format!("it breaks `{other}` too")));
    Some(Verdict::new(Medium, message, [Citation::reply(case.run().text())].into_iter().chain(others)))
}
