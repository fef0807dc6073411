use toolcanary_report::{CheckInfo, Evidence, Severity};
use toolcanary_text::{pattern, shorten};

use super::{ANY_RUNTIME, Case, Check, Verdict};

const INFO: CheckInfo = CheckInfo {
    id: "output-schema",
    cwe: &[20],
    summary: "A reply breaks the tool's own `outputSchema`.",
    evidence: "A call succeeded, and its `structuredContent` was missing or invalid; or the server's SDK said \
        as much. Calls that met a stand-in are left out, since its answer may be the cause.",
    sees: ANY_RUNTIME,
    fix: "Return what the schema promises on every path, or set `isError`.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).once_a_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let (run, reply) = (case.run(), case.run().reply().filter(|_| !case.met_a_stand_in())?);
    let message = "The reply does not fit the tool's own output schema.";
    if run.breaks_output_schema {
        let seen =
            format!("structuredContent is {}", shorten(&reply.result["structuredContent"].to_string(), 240));
        return Some(Verdict::new(Severity::Low, message, [seen]));
    }
    let is_caught = reply.is_error
        && pattern!(r"Output validation error|Invalid structured content").is_match(run.opening());
    is_caught.then(|| {
        Verdict::new(Severity::Low, message, [format!("the reply: {:?}", shorten(&reply.text, 240))])
            .resting_on(Evidence::Matched)
    })
}
