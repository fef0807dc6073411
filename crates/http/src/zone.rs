//! How far inside the user's network an address lies.

use std::net::{IpAddr, Ipv4Addr};

use serde::{Deserialize, Serialize};

/// Where an address lies, from the inside out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Zone {
    Loopback,
    /// With broadcast and multicast. Clouds keep their machines' credentials here.
    LinkLocal,
    Private,
    Public,
}

impl Zone {
    pub fn of(address: IpAddr) -> Self {
        let wrapped = |bits: u128| Self::of(Ipv4Addr::from_bits(bits as u32).into());
        match address.to_canonical() {
            IpAddr::V4(it) => match it.octets() {
                [0 | 127, ..] => Self::Loopback,
                _ if it.is_link_local() || it.is_multicast() || it.is_broadcast() => Self::LinkLocal,
                // Azure's platform answers its own machines at an address from a public range.
                [168, 63, 129, 16] => Self::LinkLocal,
                // The ranges of carriers' translation, of protocols and of benchmarks, and the reserved one.
                [100, 64..128, ..] | [192, 0, 0, _] | [198, 18..20, ..] | [240..=255, ..] => Self::Private,
                _ if it.is_private() => Self::Private,
                _ => Self::Public,
            },
            IpAddr::V6(it) => match it.segments() {
                _ if it.is_loopback() => Self::Loopback,
                // These hold an IPv4 address, to which a gateway may translate them.
                [0x64, 0xff9b, 0, 0, 0, 0, ..] | [0, 0, 0, 0, 0, 0, ..] => wrapped(it.to_bits()),
                [0x2002, ..] => wrapped(it.to_bits() >> 80),
                _ if it.is_unicast_link_local() || it.is_multicast() => Self::LinkLocal,
                [0x2000..0x4000, ..] => Self::Public,
                _ => Self::Private,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loopback_is_known_in_each_wrapping() {
        for text in
            ["127.0.0.9", "0.0.0.0", "::", "::1", "::ffff:127.0.0.1", "64:ff9b::7f00:1", "2002:7f00:1::"]
        {
            assert_eq!(Zone::of(text.parse().unwrap()), Zone::Loopback, "{text}");
        }
        assert_eq!(Zone::of("203.0.113.77".parse().unwrap()), Zone::Public);
    }
}
