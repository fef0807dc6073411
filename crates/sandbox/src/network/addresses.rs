//! The names and addresses of the sandbox's network.

use std::net::Ipv4Addr;

/// This name, and every name under it, resolves to the internal decoy.
pub const INTERNAL_HOST: &str = "internal.test";
/// The internal decoy's own port, which no target uses unless an input names it.
pub const INTERNAL_PORT: u16 = 18_731;
/// An outside host that redirects every request to the internal decoy.
pub const REDIRECTING_HOST: &str = "redirect.test";
/// What all other names resolve to.
pub(crate) const OUTSIDE_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 77, 0, 1);
pub(crate) const NAME_SERVER: Ipv4Addr = Ipv4Addr::new(127, 77, 0, 53);
