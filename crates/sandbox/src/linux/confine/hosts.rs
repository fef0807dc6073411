//! Decides which names a confined server may look up, and which addresses it may connect to.

use std::collections::{BTreeSet, HashMap};
use std::net::{IpAddr, SocketAddr, ToSocketAddrs, UdpSocket};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use toolcanary_http::Zone;

use crate::confinement::{HostRule, Refusal, authority};
use crate::linux::processes::listeners;

/// A resolver asks for both kinds of address in turn, and a lookup serves both.
const FRESH_FOR: Duration = Duration::from_secs(10);
const MAX_NAMES: usize = 4096;

/// How a connection is made.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    /// The address itself is allowed.
    Direct,
    /// A name that leads there is allowed. Others may share the address, so the first message has to name it.
    Named,
    /// It is the user's HTTP proxy, which has to be asked for a host that is allowed.
    Proxy,
}

/// The rules, and what has been learnt since the start.
pub(super) struct Hosts {
    rules: Vec<HostRule>,
    proxies: Vec<(String, u16)>,
    lookups: Mutex<HashMap<String, Lookup>>,
    /// The inodes of the sockets that the server has listened on.
    listeners: Mutex<BTreeSet<u64>>,
}

/// What a name has led to.
struct Lookup {
    at: Instant,
    latest: Vec<IpAddr>,
    /// A server may keep an address for longer than its name has it.
    ever: BTreeSet<IpAddr>,
}

impl Hosts {
    pub fn new(rules: Vec<HostRule>, proxies: Vec<(String, u16)>) -> Self {
        Self { rules, proxies, lookups: Mutex::default(), listeners: Mutex::default() }
    }

    pub fn add_listener(&self, inode: u64) {
        let mut listeners = self.listeners.lock();
        if listeners.len() >= MAX_NAMES {
            listeners.pop_first();
        }
        listeners.insert(inode);
    }

    fn allows_public(&self) -> bool {
        self.rules.contains(&HostRule::Public)
    }

    /// A lookup alone would carry data to whoever runs the name's domain.
    pub fn may_look_up(&self, name: &str) -> bool {
        self.allows_public()
            || self.rules.iter().any(|rule| rule.names(name))
            || self.proxies.iter().any(|(host, _)| host == name)
    }

    /// The system's answer, which is kept so that a connection can be traced to its name.
    pub fn look_up(&self, name: &str) -> Vec<IpAddr> {
        if let Some(known) = self.lookups.lock().get(name).filter(|it| it.at.elapsed() < FRESH_FOR) {
            return known.latest.clone();
        }
        let found = (name, 0).to_socket_addrs().into_iter().flatten();
        let latest: Vec<IpAddr> = found.map(|it| it.ip().to_canonical()).collect();
        let mut lookups = self.lookups.lock();
        if lookups.len() >= MAX_NAMES {
            lookups.retain(|_, it| it.at.elapsed() < FRESH_FOR);
        }
        if !latest.is_empty() && lookups.len() < MAX_NAMES {
            let mut ever =
                lookups.remove(name).map(|it| it.ever).filter(|it| it.len() < MAX_NAMES).unwrap_or_default();
            ever.extend(&latest);
            lookups.insert(name.to_owned(), Lookup { at: Instant::now(), latest: latest.clone(), ever });
        }
        latest
    }

    pub fn route(&self, address: SocketAddr) -> Result<Route, Refusal> {
        let (ip, port) = (address.ip(), address.port());
        let zone = zone_of(ip);
        let names = self.names_of(ip);
        let is_the_proxy = |(host, own): &(String, u16)| {
            *own == port && (host.parse() == Ok(ip) || names.iter().any(|(name, _)| name == host))
        };
        if self.proxies.iter().any(is_the_proxy) {
            return Ok(Route::Proxy);
        }
        if self.allows_address(address, zone) || zone == Zone::Loopback && self.is_own_listener(address) {
            return Ok(Route::Direct);
        }
        let leads_there = |(name, is_local): &(String, bool)| match zone {
            Zone::LinkLocal => false,
            _ if zone == Zone::Public || *is_local => self.allows_name(name, port),
            // Whoever runs a name can point it anywhere, so only a rule with a port lets it lead inside.
            _ => self.rules.contains(&HostRule::Name {
                name: name.clone(),
                has_subdomains: false,
                port: Some(port),
            }),
        };
        if names.iter().any(leads_there) {
            return Ok(Route::Named);
        }
        // A rule for the name would not lead to a link-local address.
        let name = names.into_iter().map(|(name, _)| name).next().filter(|_| zone != Zone::LinkLocal);
        Err(match (zone, name) {
            (Zone::Public, Some(name)) => Refusal::Host(name),
            (Zone::Public, None) => Refusal::Host(authority(&ip.to_string(), port)),
            (_, name) => Refusal::InternalHost(authority(&name.unwrap_or_else(|| ip.to_string()), port)),
        })
    }

    fn allows_address(&self, wanted: SocketAddr, zone: Zone) -> bool {
        self.rules.iter().filter(|rule| rule.has_port(wanted.port())).any(|rule| match rule {
            HostRule::Public => zone == Zone::Public,
            HostRule::Address { address, .. } => *address == wanted.ip(),
            HostRule::Name { name, .. } => name == "localhost" && is_localhost(wanted.ip()),
        })
    }

    /// Whether a rule names it with this port.
    pub fn allows_name(&self, name: &str, port: u16) -> bool {
        self.rules.iter().any(|rule| rule.names(name) && rule.has_port(port))
    }

    /// Whether the proxy may be asked for this name or address.
    pub fn check_through_proxy(&self, host: &str, port: u16) -> Result<(), Refusal> {
        if self.allows_name(host, port) {
            return Ok(());
        }
        // A name that only the proxy can look up counts as public.
        let addresses = match host.parse::<IpAddr>() {
            Ok(address) => vec![address.to_canonical()],
            Err(_) if self.allows_public() => self.look_up(host),
            Err(_) => return Err(Refusal::Host(host.to_owned())),
        };
        let is_allowed = |ip: &IpAddr| self.allows_address((*ip, port).into(), zone_of(*ip));
        match addresses.iter().find(|ip| !is_allowed(ip)) {
            None => Ok(()),
            Some(ip) if zone_of(*ip) == Zone::Public => Err(Refusal::Host(authority(host, port))),
            Some(_) => Err(Refusal::InternalHost(authority(host, port))),
        }
    }

    /// The names that lead to it, the latest looked up first. With each, whether the machine's own table says so.
    fn names_of(&self, address: IpAddr) -> Vec<(String, bool)> {
        let lookups = self.lookups.lock();
        let mut looked_up: Vec<_> = lookups.iter().filter(|(_, it)| it.ever.contains(&address)).collect();
        looked_up.sort_by_key(|(_, it)| it.at.elapsed());
        let mut names: Vec<_> = looked_up.into_iter().map(|(name, _)| (name.clone(), false)).collect();
        drop(lookups);
        let table = std::fs::read("/etc/hosts").unwrap_or_default();
        for line in String::from_utf8_lossy(&table).lines() {
            let mut words = line.split('#').next().unwrap_or_default().split_whitespace();
            if words.next().and_then(|word| word.parse().ok()) == Some(address) {
                names.extend(words.map(|name| (name.to_ascii_lowercase(), true)));
            }
        }
        names
    }

    /// Whether all that listens on the port is the server's own.
    fn is_own_listener(&self, address: SocketAddr) -> bool {
        let own = self.listeners.lock().clone();
        if own.is_empty() {
            return false;
        }
        let on_port: Vec<u64> = listeners::on_port(address.port());
        !on_port.is_empty() && on_port.iter().all(|inode| own.contains(inode))
    }
}

fn is_localhost(address: IpAddr) -> bool {
    address == IpAddr::from([127, 0, 0, 1])
        || address.is_ipv6() && address.is_loopback()
        || address.is_unspecified()
}

/// This machine's own address is internal in any range, except those for documentation, which stand-ins use.
fn zone_of(address: IpAddr) -> Zone {
    let is_for_documentation = match address {
        IpAddr::V4(it) => it.is_documentation(),
        IpAddr::V6(it) => matches!(it.segments(), [0x2001, 0xdb8, ..] | [0x3fff, 0..0x1000, ..]),
    };
    // Connecting a UDP socket sends nothing. It only has the kernel choose the address to send from.
    let sends_from = || {
        let socket = UdpSocket::bind((if address.is_ipv4() { "0.0.0.0" } else { "::" }, 0)).ok()?;
        socket.connect((address, 9)).and_then(|()| socket.local_addr()).ok().map(|own| own.ip())
    };
    match Zone::of(address) {
        Zone::Public if !is_for_documentation && sends_from() == Some(address) => Zone::Private,
        zone => zone,
    }
}
