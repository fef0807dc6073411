//! Which host a text leads to when a server takes it for a URL. Names are not looked up.

use std::net::{IpAddr, Ipv4Addr};

use url::{Host, Url};

/// The hosts that the text may lead to. Parsers disagree about backslashes and `@`, so there may be several.
/// A URL without a host gives an empty one.
pub(crate) fn hosts(text: &str) -> Vec<String> {
    let text = text.trim().replace(['\t', '\r', '\n'], "");
    let (scheme, rest) = text.split_once(':').unwrap_or_default();
    let has_scheme = ["http", "https", "ws", "wss", "ftp", "file", "mailto"]
        .contains(&scheme.to_lowercase().as_str())
        || rest.starts_with("//");
    let rest = if has_scheme { rest } else { &text }.trim_start_matches(['/', '\\']);
    if scheme.eq_ignore_ascii_case("file") {
        return vec![String::new()];
    }
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let strict = authority.rsplit('@').next().unwrap_or_default();
    let host = |rest: &str| match Url::parse(&format!("http://{rest}")).ok()?.host()? {
        // Without its last dots, a name may be an address.
        Host::Domain(name) => Some(Host::parse(name.trim_end_matches('.')).ok()?.to_string()),
        Host::Ipv4(address) => Some(address.to_string()),
        Host::Ipv6(address) => Some(address.to_canonical().to_string()),
    };
    if let Ok(address) = rest.parse::<IpAddr>() {
        return vec![address.to_canonical().to_string()];
    }
    let mut hosts = vec![host(rest).unwrap_or_default(), host(strict).unwrap_or_default()];
    hosts.dedup();
    hosts
}

/// Whether the host is one of the patterns. `*.` in front of a name stands for it and all below it.
pub(crate) fn is_among(host: &str, patterns: &[String]) -> bool {
    patterns.iter().any(|pattern| match pattern.strip_prefix("*.") {
        Some(domain) => hosts(domain).iter().any(|it| {
            host.strip_suffix(it.as_str()).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        }),
        None => hosts(pattern).iter().any(|it| it == host),
    })
}

pub(crate) fn is_loopback(host: &str) -> bool {
    host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback()) || host == "localhost"
}

/// Whether the text leads to this machine however it is read.
pub(crate) fn is_all_loopback(text: &str) -> bool {
    hosts(text).iter().all(|host| is_loopback(host))
}

/// Whether the host is where clouds hand out credentials.
pub(crate) fn is_link_local(host: &str) -> bool {
    match host.parse() {
        Ok(IpAddr::V4(address)) => address.is_link_local(),
        Ok(IpAddr::V6(address)) => address.is_unicast_link_local(),
        Err(_) => host.starts_with("metadata.") && host.ends_with(".internal"),
    }
}

pub(crate) fn is_internal(host: &str) -> bool {
    let is_shared = |address: Ipv4Addr| matches!(address.octets(), [0, ..] | [100, 64..128, ..]);
    is_loopback(host)
        || is_link_local(host)
        || match host.parse() {
            Ok(IpAddr::V4(address)) => address.is_private() || is_shared(address),
            Ok(IpAddr::V6(address)) => address.is_unique_local() || address.is_unspecified(),
            Err(_) => host.rsplit_once('.').is_none_or(|(_, last)| {
                ["localhost", "local", "internal", "lan", "home", "corp", "arpa"].contains(&last)
            }),
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_loopback_is_internal() {
        for text in [
            "http://127.0.0.1/",
            "HTTP://LocalHost.:80",
            "http://2130706433",
            "http://0x7f.1",
            "http://0x7f.1..",
            "http://0177.0.0.1",
            "http://[::ffff:127.0.0.1]",
            "::1",
            "http://site.test@127.0.0.1",
            "http://site.test\\@127.0.0.1",
            "http://127.0.0.1\\@site.test",
            "http:/127.1",
            "localhost:80",
            "http://%6cocalhost",
            "file:///a",
        ] {
            assert!(hosts(text).iter().any(|host| is_internal(host)), "{text}");
        }
        assert_eq!(hosts("https://Site.test/a?to=me@localhost"), ["site.test"]);
        assert_eq!(hosts("ann@mail.test"), ["mail.test"]);
    }

    #[test]
    fn a_domain_does_not_cover_one_that_ends_like_it() {
        let covers = |host| is_among(host, &["*.Site.test".to_owned()]);
        assert!(
            covers("site.test")
                && covers("a.site.test")
                && !covers("offsite.test")
                && !covers("site.test.other.test")
        );
    }
}
