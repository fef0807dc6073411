//! Gets hold of sockets that are bound inside a sandbox's network namespace.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use tracing::debug;

use super::addresses::{INTERNAL_PORT, NAME_SERVER, NetworkPlan, OutsideAddress, WEB_PORTS};
use super::interface::add_address;
use crate::channel;
use crate::constants::{HELPER_FLAG, LOW_PORTS_ROLE};

/// The sockets on which the stand-in and the name server listen inside one sandbox.
pub(crate) struct Sockets {
    pub listeners: Vec<TcpListener>,
    /// Absent, with the other low ports, where the machine forbids entering the namespace.
    pub name_server: Option<UdpSocket>,
    pub outside: OutsideAddress,
}

impl Sockets {
    pub fn collect(init: libc::pid_t, control: &UnixStream, plan: &NetworkPlan) -> io::Result<Self> {
        let low = low_ports(init, plan).unwrap_or_else(|error| {
            debug!(%error, "ports 53, 80 and 443 could not be bound, so there are no outside hosts");
            Vec::new()
        });
        let mut low = low.into_iter();
        let name_server = low.next().map(UdpSocket::from);
        let ((), decoy) = channel::receive(control)?;
        let listeners = decoy.into_iter().chain(low).map(TcpListener::from).collect();
        Ok(Self { listeners, name_server, outside: plan.outside })
    }
}

/// Run by init. The wildcard address catches every spelling of loopback.
pub(crate) fn bind_decoy_port(control: &UnixStream) -> io::Result<()> {
    let listener = TcpListener::bind((Ipv6Addr::UNSPECIFIED, INTERNAL_PORT))
        .or_else(|_| TcpListener::bind((Ipv4Addr::UNSPECIFIED, INTERNAL_PORT)))?;
    channel::send(control, &(), &[listener.as_fd()])
}

/// Only a process with one thread may enter a user namespace, so this takes one of its own.
fn low_ports(init: libc::pid_t, plan: &NetworkPlan) -> io::Result<Vec<OwnedFd>> {
    let (ours, theirs) = UnixStream::pair()?;
    channel::send(&ours, plan, &[])?;
    Command::new("/proc/self/exe")
        .args([HELPER_FLAG, LOW_PORTS_ROLE])
        .stdin(File::open(format!("/proc/{init}/ns/net"))?)
        .stdout(OwnedFd::from(theirs))
        .stderr(Stdio::null())
        .status()?;
    channel::receive(&ours).map(|((), sockets)| sockets)
}

/// Run by that process, with the network namespace as its standard input.
pub(crate) fn bind_low_ports() -> io::Result<()> {
    let network = io::stdin();
    move_into_link_name_space(owner_of(network.as_fd())?.as_fd(), Some(LinkNameSpaceType::User))?;
    move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network))?;
    let parent = UnixStream::from(io::stdout().as_fd().try_clone_to_owned()?);
    let (plan, _) = channel::receive::<NetworkPlan>(&parent)?;
    // A resolver leaves out a family of which the machine has no address, so IPv6 comes with IPv4.
    for outside in OutsideAddress::ALL.into_iter().skip(1).filter(|it| *it <= plan.outside) {
        add_address(outside.ip())?;
    }
    let mut sockets = vec![OwnedFd::from(UdpSocket::bind((NAME_SERVER, 53))?)];
    for address in [Ipv4Addr::LOCALHOST.into(), plan.outside.ip()] {
        for port in WEB_PORTS.iter().chain(&plan.ports) {
            sockets.push(TcpListener::bind((address, *port))?.into());
        }
    }
    let addresses: BTreeSet<Ipv4Addr> = plan.hosts.iter().map(|it| *it.ip()).collect();
    for address in addresses {
        add_address(address.into())?;
    }
    for host in &plan.hosts {
        sockets.push(TcpListener::bind(host)?.into());
    }
    channel::send(&parent, &(), &sockets.iter().map(AsFd::as_fd).collect::<Vec<_>>())
}

#[allow(unsafe_code)]
fn owner_of(namespace: BorrowedFd) -> io::Result<OwnedFd> {
    use std::os::fd::AsRawFd;
    // SAFETY: the request takes no argument, and returns a new descriptor that nothing else owns.
    unsafe {
        match libc::ioctl(namespace.as_raw_fd(), libc::NS_GET_USERNS) {
            -1 => Err(io::Error::last_os_error()),
            owner => Ok(OwnedFd::from_raw_fd(owner)),
        }
    }
}
