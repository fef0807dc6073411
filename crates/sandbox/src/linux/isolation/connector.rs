//! Connections between us and a process in a sandbox.
//!
//! A socket belongs for good to the network namespace that it was made in. So init makes it, and we
//! connect it: that needs no privilege, cannot reach the host, and is not seen by the tracer.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::sockopt::{self, Timeout};
use rustix::net::{self, AddressFamily, SocketFlags, SocketType};

use super::control::{Control, InitRequest};

/// On loopback only a listener that has stopped accepting makes a connection wait.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) fn connect(control: &Control, mut address: SocketAddr) -> io::Result<TcpStream> {
    let ipv6 = address.is_ipv6();
    if address.ip().is_unspecified() {
        address.set_ip(if ipv6 { Ipv6Addr::LOCALHOST.into() } else { Ipv4Addr::LOCALHOST.into() });
    }
    let socket = socket_inside(control, ipv6)?;
    sockopt::set_socket_timeout(&socket, Timeout::Send, Some(CONNECT_TIMEOUT))?;
    match rustix::io::retry_on_intr(|| net::connect(&socket, &address)) {
        Err(Errno::INPROGRESS | Errno::ALREADY) => return Err(io::ErrorKind::TimedOut.into()),
        other => other?,
    }
    sockopt::set_socket_timeout(&socket, Timeout::Send, None)?;
    Ok(socket.into())
}

pub(crate) fn listen(control: &Control, port: u16) -> io::Result<TcpListener> {
    let socket = socket_inside(control, false)?;
    net::bind(&socket, &SocketAddr::from((Ipv4Addr::LOCALHOST, port)))?;
    net::listen(&socket, 64)?;
    Ok(socket.into())
}

fn socket_inside(control: &Control, ipv6: bool) -> io::Result<OwnedFd> {
    let socket = control.ask(&InitRequest::Socket { ipv6 }, &[])?.pop().ok_or(Errno::NOTSOCK)?;
    // Nothing inside has an IP socket of the host's to pass off as its own, so this is test enough.
    let is_right = sockopt::socket_domain(&socket)? == family(ipv6)
        && sockopt::socket_type(&socket)? == SocketType::STREAM;
    if is_right { Ok(socket) } else { Err(Errno::NOTSOCK.into()) }
}

/// Run by init.
pub(crate) fn make_socket(ipv6: bool) -> io::Result<OwnedFd> {
    Ok(net::socket_with(family(ipv6), SocketType::STREAM, SocketFlags::CLOEXEC, None)?)
}

fn family(ipv6: bool) -> AddressFamily {
    if ipv6 { AddressFamily::INET6 } else { AddressFamily::INET }
}
