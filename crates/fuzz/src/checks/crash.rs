use toolcanary_sandbox::Exit;

use super::prelude::*;
use crate::observation::Fault;

const INFO: CheckInfo = CheckInfo {
    id: "crash",
    cwe: &[248],
    summary: "A schema-valid call ends the server's process.",
    evidence: "The process died of a signal, an assertion or an unhandled error. Being stopped by the \
        sandbox's own limits does not count, nor does a tool whose purpose is to end the server. A death \
        from a message that no sound client sends is low.",
    sees: ANY_RUNTIME,
    fix: "Check the value before it is used, and turn every error into an error reply, those of promises and \
          background tasks included.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).with_probes(&[&DAMAGED]).losing_server();

/// The first half of a valid file.
static DAMAGED: Family = Family {
    name: "damaged",
    payloads: &[|site| {
        let format = *site.formats.first()?;
        site.carry(format, || format.valid().map(|bytes| bytes[..bytes.len() / 2].to_vec()))
    }],
    aims_at_check: false,
    ..Family::DEFAULT
};

fn judge(case: &Case) -> Option<Verdict> {
    let Some(Fault::Died { end, log }) = &case.run().fault else { return None };
    let is_orderly = matches!(end, Exit::Exited(0) | Exit::Signalled(9 | 15));
    if is_orderly && case.is_named(&["shutdown", "exit", "quit", "stop", "restart", "kill", "terminate"]) {
        return None;
    }
    let lines = || log.lines().map(str::trim).filter(|line| !line.is_empty());
    let reason =
        lines().rfind(|line| pattern!(r"^\S*(Error|Exception)\b|panicked|(?i:fatal|assert)").is_match(line));
    let said = reason.or_else(|| lines().next_back()).map(|line| Citation::Log(shorten(line, 300)));
    let seen = [Citation::Exit(end.clone())].into_iter().chain(said);
    Some(if case.input.is_malformed() {
        Verdict::new(Low, "This malformed or untimely message ends the server.", seen)
    } else {
        Verdict::new(Medium, "This call ends the server, and every tool with it.", seen)
    })
}
