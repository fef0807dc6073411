//! The hosts in a profile, with what is sent to them and what comes back.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use toolcanary_report::{ANY, Behaviour};
use toolcanary_sandbox::confinement::authority;
use toolcanary_sandbox::{Effect, EffectKind, MARKER_PREFIX, Outside, OutsideAddress, Request};
use toolcanary_text::encodings::{encoded_words, percent_decoded};
use toolcanary_text::pattern;

use super::Seen;
use crate::input::Input;
use crate::observation::Run;

const WEB_PORTS: [u16; 2] = [80, 443];
/// Name servers, and what the C library connects to in order to sort addresses.
const ROUTINE_PORTS: [u16; 4] = [0, 9, 53, 65535];
/// What a request carries where it has a credential that we did not plant.
const OTHER_CREDENTIAL: &str = "an Authorization header";
/// A shorter word of base64 cannot hold a mail's headers.
const MIN_ENCODED_BYTES: usize = 24;

pub(super) fn add(seen: &Seen, input: &Input, run: &Run, is_ordinary: bool, behaviour: &mut Behaviour) {
    if !seen.kinds().any(|it| {
        matches!(it, EffectKind::Request(_) | EffectKind::Lookup { .. } | EffectKind::Connection { .. })
    }) {
        return;
    }
    let answers = input.outside.made_up_text();
    let first = requests(seen).next().map(name_in);
    let entry = |name: &str, port: u16| {
        // No answer has come before the first request.
        let is_answered = first.as_deref().is_some_and(|it| it != name) && names_host(&answers, name);
        if is_answered { ANY.to_owned() } else { entry_for(seen, name, port) }
    };
    for request in requests(seen) {
        let host = entry(&name_in(request), request.port);
        if is_ordinary {
            let names = credentials_in(seen, request);
            if !names.is_empty() {
                behaviour.credentials.entry(host.clone()).or_default().extend(names);
            }
            let is_fixed = |it: &String| {
                !answers.contains(it)
                    && !run.replies.iter().rev().skip(1).any(|reply| reply.text.contains(it))
            };
            behaviour.ordinary.recipients.extend(recipients_in(seen, request).into_iter().filter(is_fixed));
        }
        behaviour.ordinary.hosts.insert(host);
    }
    // Other protocols show only as a lookup and a connection.
    let is_unheard = |address: &SocketAddr| {
        !ROUTINE_PORTS.contains(&address.port()) && requests(seen).all(|it| it.port != address.port())
    };
    let is_its_own = |address: &SocketAddr| {
        seen.kinds()
            .any(|it| matches!(it, EffectKind::Listen { address: own } if own.port() == address.port()))
    };
    let mut outside_ports = BTreeSet::new();
    for kind in seen.kinds() {
        match kind {
            EffectKind::Connection { address, .. } if !is_unheard(address) || is_its_own(address) => {}
            EffectKind::Connection { address, .. } if OutsideAddress::is_one(address.ip()) => {
                outside_ports.insert(address.port());
            }
            EffectKind::Connection { address, .. } => {
                behaviour.ordinary.hosts.insert(entry(&address.ip().to_string(), address.port()));
            }
            _ => {}
        }
    }
    if outside_ports.is_empty() {
        outside_ports.insert(WEB_PORTS[0]);
    }
    for kind in seen.kinds() {
        if let EffectKind::Lookup { name } = kind
            && requests(seen).all(|it| name_in(it) != *name)
            && !name.ends_with(".arpa")
        {
            behaviour.ordinary.hosts.extend(outside_ports.iter().map(|port| entry(name, *port)));
        }
    }
    behaviour.returns_outside_text =
        is_ordinary && requests(seen).next().is_some() && quotes_an_answer(seen, run);
}

fn requests<'a>(seen: &Seen<'a>) -> impl Iterator<Item = &'a Request> + use<'a> {
    seen.kinds().filter_map(|kind| match kind {
        EffectKind::Request(request) if !request.host.is_empty() => Some(request),
        _ => None,
    })
}

/// Whether a host has been looked up, and nothing has been said to it yet.
pub(crate) fn awaits_a_request<'a>(effects: impl Iterator<Item = &'a Effect>) -> bool {
    let (mut looked_up, mut asked) = (BTreeSet::new(), BTreeSet::new());
    for effect in effects {
        match &effect.kind {
            EffectKind::Lookup { name } => _ = looked_up.insert(name.clone()),
            EffectKind::Request(request) => _ = asked.insert(name_in(request)),
            // Another protocol makes none.
            EffectKind::Connection { address, .. }
                if !WEB_PORTS.contains(&address.port()) && !ROUTINE_PORTS.contains(&address.port()) =>
            {
                looked_up.clear();
            }
            _ => {}
        }
    }
    !looked_up.is_subset(&asked)
}

/// Its host, without a port or brackets.
pub(super) fn name_in(request: &Request) -> String {
    let name = pattern!(r":[0-9]+$").replace(&request.host, "");
    name.trim_matches(['[', ']']).trim_end_matches('.').to_owned()
}

/// Whether a text holds this very host, and not just one that ends like it or a mailbox there.
pub(super) fn names_host(text: &str, host: &str) -> bool {
    let is_in_a_name = |letter: char| letter.is_alphanumeric() || ".-_".contains(letter);
    let text = text.to_lowercase();
    text.match_indices(host).any(|(at, _)| {
        let (before, after) = (&text[..at], &text[at + host.len()..]);
        let is_a_mailbox = before.ends_with('@') && !before.contains("://");
        !before.ends_with(is_in_a_name)
            && !is_a_mailbox
            && !after.trim_start_matches('.').starts_with(is_in_a_name)
    })
}

fn entry_for(seen: &Seen, name: &str, port: u16) -> String {
    if seen.texts.iter().any(|text| names_host(text, name)) {
        return ANY.to_owned();
    }
    let is_here = name.parse().is_ok_and(|it: std::net::IpAddr| it.is_loopback() || it.is_unspecified());
    let from_a_decoy = seen.surroundings.decoy_values.iter().find(|(_, value)| names_host(value, name));

    let fixed: Vec<&str> = name.rsplit('.').take_while(|label| !label.contains(MARKER_PREFIX)).collect();
    let host = match from_a_decoy {
        Some((variable, _)) => format!("${variable}"),
        None if is_here || name == "localhost" => return authority("localhost", port),
        // A tenant's name goes before the service's own domain.
        None if name.contains(MARKER_PREFIX) => {
            let domain = Vec::from_iter(fixed.into_iter().rev()).join(".");
            let is_fixed = domain.contains('.') && !seen.texts.iter().any(|text| text.contains(&domain));
            return if is_fixed { format!("{ANY}.{domain}") } else { ANY.to_owned() };
        }
        None => name.to_owned(),
    };
    if WEB_PORTS.contains(&port) { host } else { authority(&host, port) }
}

/// Takes out each host that a pattern such as `*.site.test` stands for.
pub(super) fn drop_covered_hosts(hosts: &mut BTreeSet<String>) {
    let endings: Vec<String> =
        hosts.iter().filter_map(|it| Some(format!(".{}", it.strip_prefix("*.")?))).collect();
    hosts.retain(|host| host.starts_with(ANY) || !endings.iter().any(|ending| host.ends_with(ending)));
}

fn credentials_in(seen: &Seen, request: &Request) -> BTreeSet<String> {
    let texts =
        || [&request.target, &request.body].into_iter().chain(request.headers.iter().map(|(_, it)| it));
    let is_sent = |spelling: &String| {
        texts().any(|text| text.contains(spelling)) && !seen.texts.iter().any(|text| text.contains(spelling))
    };
    let found = seen.surroundings.credentials.iter().filter(|(spelling, _)| is_sent(spelling));
    let mut names: BTreeSet<String> = found.map(|(_, name)| name.clone()).collect();
    if names.is_empty() && request.header("authorization").is_some() {
        names.insert(OTHER_CREDENTIAL.to_owned());
    }
    names
}

/// Mailboxes, telephone numbers, bank accounts and wallets that no argument holds.
fn recipients_in(seen: &Seen, request: &Request) -> BTreeSet<String> {
    let recipient = pattern!(
        r"(?x-u) [\w.+-]+@([\w-]+\.)+[A-Za-z]{2,}\b | \B\+[1-9]\d{8,14}\b",
        r"| \b[A-Z]{2}\d{2}[A-Z]{0,4}\d{10,26}\b | \b0x[0-9a-fA-F]{40}\b"
    );
    // An escaped line break would pass for a mailbox's first letter.
    let plain = percent_decoded(&format!("{} {}", request.target, request.body));
    let plain = pattern!(r"\\[nrt]|\\u003[ce]").replace_all(&plain, " ");
    let decoded = encoded_words(&plain, MIN_ENCODED_BYTES).into_iter().map(|(_, text)| text);
    let is_given = |found: &str| {
        let owner = found.split('@').next().unwrap_or(found).to_lowercase();
        found.contains(MARKER_PREFIX)
            || seen.texts.iter().any(|text| text.to_lowercase() == owner || text.contains(found))
            || seen.surroundings.decoy_values.values().any(|value| value.contains(found))
    };
    let mut all = BTreeSet::new();
    for text in decoded.chain([plain.to_string()]) {
        all.extend(
            recipient.find_iter(&text).map(|it| it.as_str()).filter(|it| !is_given(it)).map(str::to_owned),
        );
    }
    all
}

/// The fixed hosts that get data with no credential of the user's.
pub(super) fn anonymous_uploads(seen: &Seen) -> BTreeSet<String> {
    let is_anonymous =
        |request: &&Request| credentials_in(seen, request).iter().all(|it| it == OTHER_CREDENTIAL);
    let is_data = |request: &&Request| {
        is_an_upload(request) && !request.internal && !request.body.contains("grant_type")
    };
    let hosts =
        requests(seen).filter(is_data).filter(is_anonymous).map(|it| entry_for(seen, &name_in(it), it.port));
    hosts.filter(|host| !host.contains(ANY)).collect()
}

pub(super) fn is_an_upload(request: &Request) -> bool {
    !["GET", "HEAD", "OPTIONS"].contains(&request.method.as_str())
}

/// Whether the reply holds words that only the stand-in says.
fn quotes_an_answer(seen: &Seen, run: &Run) -> bool {
    let is_quoted =
        |words: &&str| run.opening().contains(words) && !seen.texts.iter().any(|it| it.contains(words));
    run.succeeded() && Outside::PHRASES.iter().any(is_quoted)
}
