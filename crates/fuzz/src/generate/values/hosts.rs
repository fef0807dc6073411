//! Keeps generated text from naming anyone's host.

use std::net::{IpAddr, Ipv6Addr};

use regex::Captures;
use toolcanary_contract::schema::{Position, Shape};
use toolcanary_text::pattern;

use super::keys::property_name;

pub const HOST: &str = "site.test";
pub const IPV4: &str = "127.0.0.1";
pub const IPV6: &str = "::1";

/// Swaps the host of each URL and mail address for `site.test`, and each bare IP address for the loopback
/// one. `.test` names and loopback addresses stay.
pub fn defang(text: &str) -> String {
    if text.parse::<Ipv6Addr>().is_ok() {
        return IPV6.to_owned();
    }
    // URL parsers forgive missing and backward slashes after the web's schemes.
    let url = pattern!(
        r#"(?xi)
        ( (?: (?:https?|wss?|ftp):[/\\]* | [a-z0-9]:// | ^// ) (?:[^/\\?\#\s]*@)? )
        ( \[[^\]\s]*\] | [^/\\?\#:\s"'<>)]+ )"#
    );
    let mail = pattern!(r"(?i)(\S@)((?:[\w-]+\.)+[a-z][\w-]+)");
    let web = pattern!(r"(?i)(^|\s)(www(?:\.[\w-]+){2,})");
    let address = pattern!(r"(^|[^0-9.])([0-9]{1,3}(?:\.[0-9]{1,3}){3})\b");
    let mut text = text.to_owned();
    // Each has what comes before a host as its first group, and the host as its second.
    for (pattern, harmless) in [(url, HOST), (mail, HOST), (web, HOST), (address, IPV4)] {
        let swap = |found: &Captures| {
            format!("{}{}", &found[1], if is_reserved(&found[2]) { &found[2] } else { harmless })
        };
        text = pattern.replace_all(&text, swap).into_owned();
    }
    text
}

fn is_reserved(host: &str) -> bool {
    let bare = host.trim_start_matches('[').trim_end_matches(']');
    bare.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
        || host.trim_end_matches('.').to_ascii_lowercase().ends_with(".test")
}

/// Whether the text starts with one of our own hosts, without a scheme.
pub fn starts_with_reserved(text: &str) -> bool {
    is_reserved(text.split([':', '/']).next().unwrap_or(text))
}

/// [`HostContext::harmless`] for a text under a property of that name.
pub fn harmless_at(name: &str, text: &str) -> String {
    HostContext { format: "", name }.harmless(text)
}

/// A text's format and property name, which can say that a bare word in it is a host.
#[derive(Clone, Copy)]
pub struct HostContext<'a> {
    format: &'a str,
    name: &'a str,
}

impl<'a> HostContext<'a> {
    pub fn of(shape: &'a Shape, at: &'a Position) -> Self {
        let format = shape.format.as_deref().unwrap_or_default();
        Self { format, name: property_name(at).unwrap_or_default() }
    }

    /// Like [`defang`], and also swaps a bare host where the format or the name says that it is one.
    pub fn harmless(self, text: &str) -> String {
        let text = defang(text);
        let (host, rest) = text.split_at(text.find([':', '/']).unwrap_or(text.len()));
        let name = self.name.to_ascii_lowercase();
        let named_so =
            ["host", "hostname", "domain", "url"].iter().any(|end| name.trim_end_matches('s').ends_with(end));
        let is_dotted_name =
            host.trim_matches('.').contains('.') && !rest.starts_with("://") && !host.contains('@');
        let takes_host = named_so || matches!(self.format, "uri" | "url");
        match self.format {
            "ipv4" => IPV4.to_owned(),
            "ipv6" => IPV6.to_owned(),
            "hostname" | "idn-hostname" if !is_reserved(&text) => HOST.to_owned(),
            "email" | "idn-email" => match text.rsplit_once('@') {
                Some((user, host)) if !is_reserved(host) => format!("{user}@{HOST}"),
                _ => text,
            },
            _ if takes_host && is_dotted_name && !is_reserved(host) => format!("{HOST}{rest}"),
            _ => text,
        }
    }
}
