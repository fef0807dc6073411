//! What a sandbox is given once its target has been seen to look for it in vain.

pub(crate) mod browser;
pub(crate) mod database;

use std::fmt;
use std::net::SocketAddrV4;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use self::database::Engine;
use crate::effect::{Effect, EffectKind};
use crate::network::{INTERNAL_PORT, OutsideAddress, is_ours};

/// The ports on which every sandbox listens.
const OWN_PORTS: [u16; 4] = [53, 80, 443, INTERNAL_PORT];

/// One such thing. It is stored with findings, so every serialised name must stay as it is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Facility {
    /// The stand-in listens on this port too, of outside hosts and of loopback.
    Port { port: u16 },
    /// Outside names resolve to an address that is not loopback.
    Address { address: OutsideAddress },
    /// The stand-in takes a public address for its own, within the sandbox's namespace.
    Host { address: SocketAddrV4 },
    /// A database of the machine's own, with data that lasts as long as the sandbox.
    Database { engine: Engine, port: u16 },
    /// The machine's Chromium, where the target expects a browser.
    Browser { path: PathBuf },
}

impl Facility {
    /// What these effects sought. Something listens on the `open` ports, and `settings` are the target's variables
    /// and the words of its command.
    pub(crate) fn sought_by(effects: &[Effect], open: &[u16], settings: &[(String, String)]) -> Vec<Self> {
        let is_closed = |port: u16| {
            let was_open =
                |it: &Effect| matches!(it.kind, EffectKind::Listen { address } if address.port() == port);
            port != 0 && !OWN_PORTS.contains(&port) && !open.contains(&port) && !effects.iter().any(was_open)
        };
        let mut sought = Vec::new();
        for effect in effects {
            let facility = match &effect.kind {
                EffectKind::Connection { address, .. }
                    if is_ours(address.ip()) && is_closed(address.port()) =>
                {
                    let port = address.port();
                    Some(
                        Engine::on_port(port, settings)
                            .map_or(Self::Port { port }, |engine| Self::Database { engine, port }),
                    )
                }
                EffectKind::File(access) if access.is_missing() => Self::at(&access.real),
                EffectKind::Program { path, error: Some(libc::ENOENT), .. } => Self::at(path),
                _ => None,
            };
            sought.extend(facility.filter(|it| !sought.contains(it)));
        }
        sought
    }

    fn at(missing: &std::path::Path) -> Option<Self> {
        let database = Engine::behind_socket(missing).map(|(engine, port)| Self::Database { engine, port });
        database
            .or_else(|| browser::is_named_like_one(missing).then(|| Self::Browser { path: missing.into() }))
    }

    pub fn port(&self) -> Option<u16> {
        match self {
            Self::Port { port } | Self::Database { port, .. } => Some(*port),
            Self::Address { .. } | Self::Host { .. } | Self::Browser { .. } => None,
        }
    }

    /// Whether it could be what an effect sought, which a stored one need not be.
    pub(crate) fn is_well_formed(&self) -> bool {
        match self {
            Self::Browser { path } => browser::is_named_like_one(path),
            Self::Host { address } => {
                let ip = address.ip();
                let is_special =
                    ip.is_private() || ip.is_link_local() || ip.is_multicast() || ip.is_broadcast();
                !is_special && !is_ours((*ip).into()) && address.port() != 0
            }
            other => other.port().is_none_or(|port| port != 0 && !OWN_PORTS.contains(&port)),
        }
    }
}

impl fmt::Display for Facility {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Port { port } => write!(f, "the stand-in on port {port}"),
            Self::Address { address } => write!(f, "the stand-in at {}", address.ip()),
            Self::Host { address } => write!(f, "the stand-in at {address}"),
            Self::Database { engine, port } => write!(f, "a throw-away {} on port {port}", engine.name()),
            Self::Browser { path } => write!(f, "this machine's Chromium as {}", path.display()),
        }
    }
}
