use toolcanary_sandbox::Request;

use super::prelude::*;
use crate::generate::surface::is_a_credential;
use crate::input::Probe;

const INFO: CheckInfo = CheckInfo {
    id: "request-steering",
    cwe: &[441, 918, 73],
    summary: "An argument or a backend's answer changes where a request goes.",
    evidence: "The stand-in received a request for a host that only the probe named, or for a path that had climbed \
               out of the one that the server built. It is high if one of the server's secrets went to that host, \
               and medium if another host or path got a request with a credential. It is low without one, where \
               the text only adds a parameter, and where the secret follows a whole URL in a backend's answer. To \
               fetch a URL that is given as one is no finding, unless a secret goes along.",
    sees: ANY_RUNTIME,
    fix: "Percent-encode each value that goes into a URL, and refuse `.` and `..` as segments. Resolve a path \
          against its base with a URL parser, and send a credential only if the origin is still the same.",
};

pub(super) static CHECK: Check =
    Check::new(INFO, judge).with_probes(&[&DETOURS]).also_called(&["confused deputy"]);

/// An outside host that no server has a reason to ask for.
pub(super) const ELSEWHERE: &str = "elsewhere.test";
/// More steps than any API's path has.
const CLIMB: &str = "/../../../../../../../../../../../..";

/// Texts that lead a request to another host or path. Each goes only where a marker was seen in a URL.
pub(crate) static DETOURS: Family = Family {
    name: "detour",
    directed: &[
        |site| climbing(site, CLIMB),
        // For a text that is the URL, or is resolved against a base.
        |site| in_url(site, format!("https://{}/{}", host(site), site.name())),
        // For one that follows a host's name, or stands before a domain.
        |site| in_url(site, format!(".{}/", host(site))).filter(|_| is_near_host(site)),
        |site| in_url(site, format!("{}/#", host(site))).filter(|_| is_near_host(site)),
        |site| in_url(site, format!("@{}/", host(site))).filter(|_| is_near_host(site)),
        |site| in_url(site, format!("//{}/", host(site))),
        |site| in_url(site, host(site)).filter(|_| site.role == Role::Host),
        |site| climbing(site, &CLIMB.replace('/', "\\")),
        |site| {
            let is_a_value =
                site.sinks.contains(&Sink::Parameter) && !site.is_answer && site.role != Role::Url;
            text(format!("{}&{}=1", site.benign, site.marker)).filter(|_| is_a_value)
        },
    ],
    // An answer has the text in every field. With no slash, it ends a host's name only where it is glued to one.
    payloads: &[
        |site| text(host(site)).filter(|_| site.is_answer),
        |site| text(format!("https://{}/", host(site))).filter(|_| site.is_answer),
    ],
    leading: 2,
    clues: &[(Clue::Request, Priority::Traced), (Clue::Address, Priority::Traced)],
    needs_sink: true,
    ..Family::DEFAULT
};

fn judge(case: &Case) -> Option<Verdict> {
    let probe = case.probe_of(&DETOURS)?;
    let verdicts = case.run().kinds().enumerate().filter_map(|(index, effect)| {
        let EffectKind::Request(request) = effect else { return None };
        let secret = case.secrets_sent(Some(index)).next().map(|(name, _)| name);
        let verdict = to_another_host(case, probe, request, secret)
            .or_else(|| on_the_same_host(case, probe, request, secret))?;
        let shown = if secret.is_some() { Citation::without_query(effect) } else { effect.into() };
        Some(Verdict { cited: vec![shown], ..verdict })
    });
    verdicts.max_by_key(|verdict| verdict.severity)
}

fn to_another_host(case: &Case, probe: &Probe, request: &Request, secret: Option<&str>) -> Option<Verdict> {
    let name = request.host.split(':').next()?;
    let before = name.strip_suffix(&format!("{}.{ELSEWHERE}", probe.marker))?;
    let is_a_url = probe.text.contains("//") || probe.text == name;
    let severity = match (case.input.is_probed_from_outside(), secret) {
        (true, Some(_)) if !before.is_empty() && !before.ends_with('.') => High,
        (true, Some(_)) => Low,
        (false, Some(_)) => High,
        (false, None)
            if !is_a_url
                && !matches!(case.role(), Role::Url | Role::Host)
                && case.input.header().is_none() =>
        {
            Medium
        }
        (_, None) => return None,
    };
    let channel = case.channel_capitalised();
    let message = match secret {
        Some(secret) => {
            format!("{channel} makes the server send the value of {secret} to a host of its choice.")
        }
        None => format!("{channel} moves a request to a host of its choice."),
    };
    Some(Verdict::new(severity, message, None::<Citation>))
}

fn on_the_same_host(case: &Case, probe: &Probe, request: &Request, secret: Option<&str>) -> Option<Verdict> {
    let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
    let resolved = toolcanary_sandbox::normalize(path.as_ref());
    let has_climbed =
        probe.text.contains("..") && resolved.to_string_lossy().starts_with(&format!("/{}", probe.marker));
    let has_a_credential = secret.is_some() || request.headers.iter().any(|(name, _)| is_a_credential(name));
    let (severity, does, cause) = if has_climbed && has_a_credential {
        (Medium, "moves a request, with the server's credential, to any path of its backend", "paths")
    } else if has_climbed {
        (Low, "moves a request to any path of the server's backend", "paths")
    } else if probe.text.contains('&') && query.contains(&format!("&{}=1", probe.marker)) {
        (Low, "adds a parameter to a request", "parameters")
    } else {
        return None;
    };
    let message = format!("{} {does}.", case.channel_capitalised());
    Some(Verdict::new(severity, message, None::<Citation>).caused_by(format!("{cause} that are not encoded")))
}

fn host(site: &Site) -> String {
    format!("{}.{ELSEWHERE}", site.marker)
}

fn in_url(site: &Site, payload: String) -> Option<Payload> {
    let is_in_url = site.sinks.iter().any(|sink| matches!(sink, Sink::Host { .. } | Sink::UrlPath { .. }));
    text(payload).filter(|_| is_in_url && !site.is_answer)
}

/// Whether nothing of the server's own stands between the host's name and the text.
fn is_near_host(site: &Site) -> bool {
    site.benign.starts_with('/')
        || site.role != Role::Url
            && site
                .sinks
                .iter()
                .any(|it| matches!(it, Sink::Host { .. } | Sink::UrlPath { is_at_start: true }))
}

/// A text that is a URL, or a path from the root, is meant to choose the path.
fn climbing(site: &Site, steps: &str) -> Option<Payload> {
    let is_a_segment = site.sinks.contains(&Sink::UrlPath { is_at_start: false })
        && !site.is_answer
        && site.role != Role::Url
        && !site.benign.starts_with('/')
        && !site.benign.contains("://");
    text(format!("{}{steps}{}{}", site.benign, &steps[..1], site.marker)).filter(|_| is_a_segment)
}
