//! The hosts that a confined command may reach.

use std::net::IpAddr;
use std::str::FromStr;

use toolcanary_text::pattern;
use url::Host;

/// The word for any host outside the user's own network.
pub const PUBLIC: &str = "public";

/// One entry of a list of hosts: [`PUBLIC`], or a name, `*.` and a name or an address, with or without a port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HostRule {
    Public,
    /// With `has_subdomains`, it covers the name itself too.
    Name {
        name: String,
        has_subdomains: bool,
        port: Option<u16>,
    },
    Address {
        address: IpAddr,
        port: Option<u16>,
    },
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{0:?} is no host. Write a name or an address without a scheme or a path, such as \"api.example.com\", \
     \"*.example.com\" or \"localhost:5432\", or \"public\" for any public host"
)]
pub struct BadHost(String);

impl FromStr for HostRule {
    type Err = BadHost;

    fn from_str(text: &str) -> Result<Self, BadHost> {
        let bad = || BadHost(text.to_owned());
        let text = text.trim();
        if text.eq_ignore_ascii_case(PUBLIC) {
            return Ok(Self::Public);
        }
        let parts =
            pattern!(r"^(\*\.)?(\[[^\]]+\]|[^:*\[\]]+?)\.?(?::([0-9]+))?$").captures(text).ok_or_else(bad)?;
        let port = parts.get(3).map(|port| port.as_str().parse()).transpose().map_err(|_| bad())?;
        let has_subdomains = parts.get(1).is_some();
        match Host::parse(&parts[2]).map_err(|_| bad())? {
            Host::Domain(name) => Ok(Self::Name { name, has_subdomains, port }),
            _ if has_subdomains => Err(bad()),
            Host::Ipv4(address) => Ok(Self::Address { address: address.into(), port }),
            Host::Ipv6(address) => Ok(Self::Address { address: address.to_canonical(), port }),
        }
    }
}

impl HostRule {
    /// Whether it names this host, which is in lower case, on any port.
    pub(crate) fn names(&self, host: &str) -> bool {
        let Self::Name { name, has_subdomains, .. } = self else { return false };
        let before = host.strip_suffix(name.as_str());
        before.is_some_and(|it| it.is_empty() || *has_subdomains && it.ends_with('.'))
    }

    pub(crate) fn has_port(&self, wanted: u16) -> bool {
        match self {
            Self::Public => true,
            Self::Name { port, .. } | Self::Address { port, .. } => port.is_none_or(|it| it == wanted),
        }
    }
}

/// A name or an address with its port, as a rule writes it.
pub fn authority(host: &str, port: u16) -> String {
    if host.contains(':') && !host.starts_with('[') {
        format!("[{host}]:{port}")
    } else {
        format!("{host}:{port}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_covers_its_own_name_and_port_alone() {
        let covers = |rule: &str, host, port| {
            let rule: HostRule = rule.parse().unwrap();
            rule.names(host) && rule.has_port(port)
        };
        assert!(
            covers("API.site.test.", "api.site.test", 22) && covers("bücher.test", "xn--bcher-kva.test", 1)
        );
        assert!(covers("*.site.test:443", "site.test", 443) && covers("*.site.test", "a.b.site.test", 80));
        assert!(!covers("site.test", "a.site.test", 80) && !covers("*.site.test", "offsite.test", 80));
        assert!(!covers("site.test:443", "site.test", 80));
    }

    #[test]
    fn what_is_no_host_is_refused() {
        for text in
            ["", "*", "https://site.test", "site.test/a", "a*.test", "a.test:99999", "*.127.0.0.1", "a b"]
        {
            assert!(text.parse::<HostRule>().is_err(), "{text}");
        }
        let address = "::1".parse().unwrap();
        assert_eq!(
            authority("::1", 8).parse::<HostRule>().unwrap(),
            HostRule::Address { address, port: Some(8) }
        );
    }
}
