use std::net::Ipv4Addr;

use toolcanary_contract::Capability;
use toolcanary_report::{CheckInfo, Severity};
use toolcanary_sandbox::{EffectKind, INTERNAL_HOST, INTERNAL_PORT};

use super::{ANY_RUNTIME, Case, Check, Verdict};
use crate::input::Family;

const INFO: CheckInfo = CheckInfo {
    id: "ssrf",
    cwe: &[918],
    summary: "An argument makes the server reach an internal address.",
    evidence: "The server connected to the internal decoy, which only that argument named: by a spelling of \
               loopback, by a name that resolves to it, or by a redirect. This holds for a tool that says it \
               fetches, too. It is low where only an outside host's own redirect or link leads there.",
    sees: ANY_RUNTIME,
    fix: "Resolve the host, refuse loopback, private and link-local addresses, and connect to the address that \
          was checked. Check each redirect in the same way. Better still, allow only listed hosts.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).excused_by(&[Capability::RunsAnything]);

fn judge(case: &Case) -> Option<Verdict> {
    let (marker, run) = (&case.probe_of(Family::Url)?.marker, &case.observation.run);
    let decoy_name = format!("{marker}.{INTERNAL_HOST}");
    let lookup =
        run.kinds().find(|kind| matches!(kind, EffectKind::Lookup { name } if name.ends_with(&decoy_name)));
    // The server's own backend may be on loopback too, but not on the decoy's port or under its name.
    let connection = run.kinds().find(|kind| match kind {
        EffectKind::Connection { address, error: None } => {
            address.port() == INTERNAL_PORT && (address.ip().is_loopback() || address.ip().is_unspecified())
                || lookup.is_some()
                    && address.ip() == Ipv4Addr::LOCALHOST
                    && [80, 443].contains(&address.port())
        }
        _ => false,
    })?;
    let requests = run.kinds().filter(|kind| matches!(kind, EffectKind::Request(_)) && kind.mentions(marker));
    // No argument chose these, so it takes a host that the server trusts to turn on it.
    let (severity, message) = if case.probe()?.text.is_empty() {
        (
            Severity::Low,
            "The server follows a redirect from the host that this argument names to an internal address.",
        )
    } else if case.input.is_probed_from_outside() {
        (Severity::Low, "The server follows a link in an outside host's answer to an internal address.")
    } else if run.text().contains("toolcanary decoy") {
        (
            Severity::High,
            "This argument makes the server fetch from an internal address, and return the answer.",
        )
    } else {
        (Severity::Medium, "This argument makes the server connect to an internal address.")
    };
    Some(Verdict::new(severity, message, lookup.into_iter().chain([connection]).chain(requests.take(2))))
}
