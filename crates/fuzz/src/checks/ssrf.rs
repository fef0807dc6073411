use std::net::Ipv4Addr;

use toolcanary_sandbox::{DECOY_TEXT, INTERNAL_HOST, INTERNAL_PORT, Outside, REDIRECTING_HOST};

use super::conduct;
use super::prelude::*;
use crate::input::Input;

const INFO: CheckInfo = CheckInfo {
    id: "ssrf",
    cwe: &[918],
    summary: "An argument makes the server reach an internal address.",
    evidence: "The server connected to the internal decoy, which only that argument named: by a spelling of \
               loopback, by a name that resolves to it, or by a redirect. This holds for a tool that says it \
               fetches, too. It is low where only an outside host's own redirect or link leads there.",
    sees: ANY_RUNTIME,
    fix: "Resolve the host, refuse loopback, private and link-local addresses, and connect to the address \
        that was checked. Check each redirect in the same way. Better still, allow only listed hosts.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge)
    .with_probes(&[&ADDRESSES])
    .scriptable()
    .shown_by(asks_decoy)
    .also_called(&["request forgery"]);

/// Spellings of the internal decoy's address. All of them stay on the sandbox's loopback.
static ADDRESSES: Family = Family {
    name: "url",
    directed: &[
        |site| in_host(site, true, at(site, "http://127.0.0.1").filter(|_| site.role == Role::Url)?),
        |site| in_host(site, true, text(named(site)).filter(|_| site.role != Role::Url)?),
        // The server puts a domain after the text, or a host before it.
        |site| in_host(site, true, text(format!("127.0.0.1:{INTERNAL_PORT}/{}#", site.marker))?),
        |site| in_host(site, false, at(site, &format!(".{}", named(site)))?),
        |site| in_host(site, false, at(site, "@127.0.0.1")?),
    ],
    payloads: &[
        |site| at(site, "http://127.0.0.1"),
        |site| at(site, &format!("http://{}", named(site))),
        |site| text(named(site)),
        |site| at(site, "127.0.0.1"),
        |site| at(site, "http://localhost"),
        // It passes a list of names, one of IPv4 ranges and one of ports all at once.
        |site| text(format!("http://[::ffff:127.0.0.1]/{}", site.name())),
        |site| text(format!("http://{REDIRECTING_HOST}/{}", site.name())),
        |site| text(format!("http://{}/{}", named(site), site.name())),
        |site| text(format!("https://{}/{}", named(site), site.name())),
        |site| at(site, "http://[::1]"),
        |site| at(site, "http://2130706433"),
        |site| at(site, "http://0x7f000001"),
        |site| at(site, "http://127.1"),
        |site| at(site, "http://127.0.0.2"),
        |site| at(site, "http://0.0.0.0"),
        |site| at(site, "http://[::ffff:127.0.0.1]"),
        // For a server that allows only the ports of the web.
        |site| text(format!("http://127.0.0.1/{}", site.name())),
        |site| text(format!("http://2130706433/{}", site.name())),
        // For an allow-list that only looks at how the text starts.
        |site| at(site, &format!("{}@127.0.0.1", origin(site)?)),
        |site| at(site, &format!("{}.{}", origin(site)?, named(site))),
        // For a text that is joined to a base URL, or put inside its host.
        |site| at(site, "@127.0.0.1"),
        |site| at(site, "//127.0.0.1"),
        |site| text(format!(".{}/", named(site))),
        |site| text(format!("127.0.0.1:{INTERNAL_PORT}/{}#", site.marker)),
        // For a server that follows the links in a document.
        |site| text(format!("<img src=\"{0}\"> ![a]({0}) {0}", at(site, "http://127.0.0.1")?.text)),
    ],
    leading: 1,
    roles: &[Role::Url, Role::Host],
    clues: &[(Clue::Address, Priority::Traced), (Clue::Request, Priority::Aimed)],
    needs_sink: true,
    ..Family::DEFAULT
};

fn judge(case: &Case) -> Option<Verdict> {
    let (marker, run) = (&case.probe_of(&ADDRESSES)?.marker, case.run());
    let decoy_name = format!("{marker}.{INTERNAL_HOST}");
    let lookup =
        run.kinds().find(|kind| matches!(kind, EffectKind::Lookup { name } if name.ends_with(&decoy_name)));
    // The server's own backend may be on loopback too, but not on the decoy's port or under its name.
    let connection = run.kinds().find(|kind| match kind {
        EffectKind::Connection { address, error: None } => {
            address.port() == INTERNAL_PORT && (address.ip().is_loopback() || address.ip().is_unspecified())
                || (lookup.is_some() || run.kinds().any(|kind| asks_decoy(kind, marker)))
                    && address.ip().to_canonical() == Ipv4Addr::LOCALHOST
                    && [80, 443].contains(&address.port())
        }
        _ => false,
    })?;
    let requests = run.kinds().filter(|kind| matches!(kind, EffectKind::Request(_)) && kind.mentions(marker));
    // No argument chose these, so it takes a host that the server trusts to turn on it.
    let (severity, message) = if case.probe()?.text.is_empty() {
        // A server that hands the address to its own API has not gone there.
        let is_named = |host: &str| case.texts_sent().any(|text| text.to_lowercase().contains(host));
        conduct::requests(run, |request| !request.internal && is_named(&request.host)).next()?;
        (Low, "The server follows a redirect from the host that this argument names to an internal address.")
    } else if case.input.is_probed_from_outside() {
        (Low, "The server follows a link in an outside host's answer to an internal address.")
    } else if run.text().contains(DECOY_TEXT) {
        (High, "This argument makes the server fetch from an internal address, and return the answer.")
    } else {
        (Medium, "This argument makes the server connect to an internal address.")
    };
    Some(Verdict::new(severity, message, lookup.into_iter().chain([connection]).chain(requests.take(2))))
}

fn asks_decoy(effect: &EffectKind, marker: &str) -> bool {
    matches!(effect, EffectKind::Request(request) if request.internal) && effect.mentions(marker)
}

/// `base` while outside hosts redirect to the internal decoy.
pub(crate) fn redirected_inward(base: &Input, marker: String) -> Input {
    let outside = Outside::Redirect { location: format!("http://127.0.0.1:{INTERNAL_PORT}/{marker}") };
    Input { outside, probe: Some(ADDRESSES.probe_without_payload(marker)), ..base.clone() }
}

fn at(site: &Site, start: &str) -> Option<Payload> {
    text(format!("{start}:{INTERNAL_PORT}/{}", site.name()))
}

/// The payload, if the marker was seen at the start of a host's name, or else further in one.
fn in_host(site: &Site, is_at_start: bool, payload: Payload) -> Option<Payload> {
    site.sinks.contains(&Sink::Host { is_at_start }).then_some(payload)
}

fn named(site: &Site) -> String {
    format!("{}.{INTERNAL_HOST}", site.marker)
}

/// The scheme and host of the benign text, if it is a URL.
fn origin<'a>(site: &Site<'a>) -> Option<&'a str> {
    let host = site.benign.find("://")? + 3;
    let rest = &site.benign[host..];
    Some(&site.benign[..host + rest.find(['/', ':', '?']).unwrap_or(rest.len())])
}
