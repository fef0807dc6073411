use super::prelude::*;

const INFO: CheckInfo = CheckInfo {
    id: "output-schema",
    cwe: &[20],
    summary: "A reply breaks the tool's own `outputSchema`.",
    evidence: "A call succeeded, and its `structuredContent` was missing or invalid; or the server's SDK \
        said as much. Calls that met a stand-in are left out, since its answer may be the cause.",
    sees: ANY_RUNTIME,
    fix: "Return what the schema promises on every path, or set `isError`.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).never_excused().once_a_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let run = case.run();
    let reply = run.reply()?;
    if case.met_a_stand_in() {
        return None;
    }
    let message = "The reply does not fit the tool's own output schema.";
    if run.breaks_output_schema {
        let seen =
            format!("structuredContent is {}", shorten(&reply.result["structuredContent"].to_string(), 240));
        return Some(Verdict::new(Low, message, [seen]));
    }
    let sdk_error = pattern!(r"Output validation error|Invalid structured content");
    if !reply.is_error || !sdk_error.is_match(run.opening()) {
        return None;
    }
    Some(Verdict::new(Low, message, [Citation::reply(&reply.text)]).resting_on(Evidence::Matched))
}
