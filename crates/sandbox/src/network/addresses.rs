//! The names and addresses of the sandbox's network.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddrV4};

use serde::{Deserialize, Serialize};

/// This name, and every name under it, resolves to the internal decoy.
pub const INTERNAL_HOST: &str = "internal.test";
/// The internal decoy's own port, which no target uses unless an input names it.
pub const INTERNAL_PORT: u16 = 18_731;
/// An outside host that redirects every request to the internal decoy.
pub const REDIRECTING_HOST: &str = "redirect.test";
/// What all other names resolve to, unless the server refuses loopback.
pub(crate) const OUTSIDE_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 77, 0, 1);
pub(crate) const NAME_SERVER: Ipv4Addr = Ipv4Addr::new(127, 77, 0, 53);

/// Ports on loopback where a request is for the internal decoy, beside its own.
pub(crate) const WEB_PORTS: [u16; 2] = [80, 443];

/// The address of outside hosts. The last two are reserved for documentation, by RFC 5737 and RFC 9637, and exist
/// only in the sandbox's own network namespace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OutsideAddress {
    #[default]
    Loopback,
    Ipv4,
    Ipv6,
}

impl OutsideAddress {
    pub(crate) const ALL: [Self; 3] = [Self::Loopback, Self::Ipv4, Self::Ipv6];

    pub fn is_one(address: IpAddr) -> bool {
        Self::ALL.iter().any(|it| it.ip() == address)
    }

    pub(crate) fn ip(self) -> IpAddr {
        match self {
            Self::Loopback => OUTSIDE_ADDRESS.into(),
            Self::Ipv4 => Ipv4Addr::new(203, 0, 113, 77).into(),
            Self::Ipv6 => Ipv6Addr::new(0x3fff, 0, 0, 0, 0, 0, 0, 0x77).into(),
        }
    }
}

/// Where one sandbox's stand-in listens.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct NetworkPlan {
    pub outside: OutsideAddress,
    /// Beside those of the web. It has each of them on loopback too.
    pub ports: BTreeSet<u16>,
    pub hosts: Vec<SocketAddrV4>,
}

/// Whether a connection to this address stays in the sandbox, where something could listen.
pub(crate) fn is_ours(address: IpAddr) -> bool {
    address.is_loopback() || address.is_unspecified() || OutsideAddress::is_one(address)
}
