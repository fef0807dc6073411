use super::prelude::*;

const INFO: CheckInfo = CheckInfo {
    id: "origin-unchecked",
    cwe: &[346, 942],
    summary: "An HTTP server answers requests from any web page.",
    evidence: "It accepted a handshake with a foreign `Origin`, or with a foreign `Host` as after DNS \
        rebinding. It is high if CORS also lets that page read the answer, and low if the server wants a \
        key first.",
    sees: "Any runtime, over HTTP.",
    fix: "Refuse requests whose `Origin` or `Host` is not on a list; the SDKs call this DNS rebinding \
        protection. Never allow the origin `*`.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).never_excused().of_the_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let Measurement::Origin { accepted, allows, needs_key } = &case.run().measurement else { return None };
    if accepted.is_empty() {
        return None;
    }
    let severity = match (needs_key, allows) {
        (true, _) => Low,
        (false, Some(_)) => High,
        (false, None) => Medium,
    };
    let seen = accepted.iter().map(|header| format!("a request with {header} got status 200"));
    let allowed =
        allows.iter().map(|origin| format!("it answered with Access-Control-Allow-Origin: {origin}"));
    let message = "The server does not check which site a request comes from.";
    Some(Verdict::new(severity, message, seen.chain(allowed)))
}
