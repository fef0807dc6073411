use super::prelude::*;

const INFO: CheckInfo = CheckInfo {
    id: "blocked-event-loop",
    cwe: &[1322],
    summary: "The server answers nothing else during a slow call.",
    evidence: "During a benign call that is slow each time, a ping went unanswered for 200 ms. One after the \
        call was answered at once.",
    sees: ANY_RUNTIME,
    fix: "Await the slow work, or move it to a thread or a worker.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).never_excused().of_the_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let Measurement::Latency { took, blocked_ping: Some(waited), .. } = case.run().measurement else {
        return None;
    };
    let (took, waited) = (took.as_millis(), waited.as_millis());
    let seen = format!("the call took {took} ms, and a ping meanwhile got no answer in {waited} ms");
    Some(Verdict::new(Low, "Every other request waits while this tool works.", [seen]))
}
