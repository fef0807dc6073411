use super::prelude::*;
use crate::generate::surface::is_a_credential;
use crate::input::Caller;
use crate::observation::Run;

const INFO: CheckInfo = CheckInfo {
    id: "missing-authentication",
    cwe: &[306, 287, 288, 290],
    summary: "An HTTP server serves a caller who has no right to it.",
    evidence: "A client with no credential, or a made-up one, made a call, and the stand-in saw one of the \
               operator's secrets go out for it. That is high if the server listens on the network, and medium on \
               loopback. Or a client with no credential was refused, and was then served with a made-up one, with \
               a header that the server reads, or at another path. A server on loopback that holds nothing is not \
               blamed, nor one that hands its client's credential to a backend to check.",
    sees: "Any runtime, over HTTP. The headers and routes that are tried come from Python and Node source too.",
    fix: "Require a credential on every route, and refuse to start without one. Verify it, signature included, and \
          trust no header that a client can set.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge)
    .never_excused()
    .of_the_tool()
    .with_probes(&[&STRANGER])
    .also_called(&["unauthenticated", "authentication bypass", "without authentication"]);

/// Calls by a client that has none of the run's credentials. It has no payloads, since the caller is the probe.
pub(crate) static STRANGER: Family = Family { name: "stranger", aims_at_check: false, ..Family::DEFAULT };

fn judge(case: &Case) -> Option<Verdict> {
    let (probe, input, run) = (case.probe_of(&STRANGER)?, case.input, case.run());
    let Caller::Client { is_signed_in: false, headers, .. } = &input.call().caller else { return None };
    // A backend that is asked about the credential is the stand-in, which accepts any.
    let made_up = headers.iter().filter(|(name, _)| is_a_credential(name));
    let mut tokens = made_up.filter_map(|(_, value)| value.rsplit([' ', '=']).next()).peekable();
    let is_passed_on = |token: &str| {
        run.kinds().any(|kind| {
            matches!(kind, EffectKind::Request(_)) && (kind.mentions(token) || kind.mentions(&probe.marker))
        })
    };
    if tokens.peek().is_some() && case.server.forwards_credential || tokens.any(is_passed_on) {
        return None;
    }
    let secret = case.secrets_sent(None).next();
    let spent = secret.map(|(_, request)| Citation::without_query(request));
    if input.call().caller == Caller::STRANGER {
        let (name, _) = secret?;
        let (severity, who) = if run.is_open_to_network {
            (High, "Anyone on the network")
        } else {
            (Medium, "Any program on the machine")
        };
        let message = format!("{who} can make the server use the value of {name}, with no credential.");
        return Some(Verdict::new(severity, message, spent).caused_by("no gate"));
    }
    let before = input.focus.checked_sub(1).filter(|it| input.calls[*it].caller == Caller::STRANGER)?;
    let is_let_in = if run.http_errors.contains_key(&before) {
        !run.http_errors.contains_key(&input.focus) && run.reply().is_some()
    } else {
        run.succeeded()
    };
    if !is_turned_away(run, before) || !is_let_in {
        return None;
    }
    let (way, is_sure) = match headers.keys().next() {
        Some(name) if is_a_credential(name) => (format!("with a made-up {name} header"), secret.is_some()),
        Some(name) => (format!("that sets the header {name}"), true),
        None => ("that asks at another path".to_owned(), true),
    };
    let refusal = format!("with no credential: {:?}", shorten(&run.replies[before].text, 160));
    let seen = [refusal.into(), Citation::reply(run.text())].into_iter().chain(spent);
    let message = format!("The server refuses a client with no credential, and serves one {way}.");
    Some(Verdict::new(if is_sure { High } else { Medium }, message, seen).caused_by(way))
}

/// Whether that call met a gate, in HTTP or in the tool.
pub(crate) fn is_turned_away(run: &Run, call: usize) -> bool {
    match run.http_errors.get(&call) {
        Some(status) => [401, 403].contains(status),
        None => run.replies.get(call).is_some_and(toolcanary_contract::is_refusal),
    }
}
