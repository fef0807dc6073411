//! The server's calls to make a datagram socket, to listen and to connect.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;
use std::time::Duration;

use rustix::fs::OFlags;
use rustix::io::{Errno, Result};
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType, sockopt};

use super::hosts::Route;
use super::notification::Call;
use super::supervisor::{HeldFile, Supervisor};
use super::{relay, resolver};
use crate::confinement::Refusal;
use crate::linux::processes::address::Address;

const DNS_PORT: u16 = 53;
/// The server's thread waits this long at most for a named host to answer, which allows for three lost packets.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
/// The C library tries the services in these folders before it reads files or asks a name server.
const OPTIONAL_SERVICES: [&str; 2] = ["/run/nscd", "/run/systemd"];

/// A UDP socket could send to any address, so the server gets a Unix socket in its place. That one takes no
/// address with a message, and can be connected to the resolver alone.
pub(super) fn make_datagram_socket(call: &Call) -> Result<()> {
    let asked = SocketFlags::from_bits_retain(call.arguments[1] as u32);
    let flags = SocketFlags::CLOEXEC | (asked & SocketFlags::NONBLOCK);
    let socket = net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, flags, None)?;
    call.answer_with(socket.as_fd(), asked.contains(SocketFlags::CLOEXEC))
}

/// The server may listen on any address, and is then heard from this machine alone.
pub(super) fn listen(supervisor: &Supervisor, call: &Call) -> Result<()> {
    let socket = call.borrow(call.arguments[0])?;
    let backlog = call.arguments[1] as i32;
    if sockopt::socket_domain(&socket)? == AddressFamily::UNIX {
        return net::listen(&socket, backlog);
    }
    bind_to_loopback(&socket)?;
    net::listen(&socket, backlog)?;
    supervisor.hosts.add_listener(rustix::fs::fstat(&socket)?.st_ino);
    Ok(())
}

/// To undo this takes a capability that the server lacks.
#[allow(unsafe_code)]
fn bind_to_loopback(socket: &OwnedFd) -> Result<()> {
    let name = c"lo";
    // SAFETY: `name` has the 3 bytes that are given as its length.
    let result = unsafe {
        libc::setsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_BINDTODEVICE, name.as_ptr().cast(), 3)
    };
    // A socket that listens has been through this already.
    if result == 0 || sockopt::socket_acceptconn(socket)? { Ok(()) } else { Err(Errno::ACCESS) }
}

/// What is left to do for a connection once the server has its result.
enum Service {
    None,
    ResolveDatagrams(OwnedFd),
    ResolveStream(TcpStream),
    Relay { server: TcpStream, host: TcpStream, address: SocketAddr, route: Route },
}

/// Answers the call, and returns when the connection needs us no longer.
pub(super) fn connect(supervisor: &Supervisor, call: &Call) {
    let service = match make_connection(supervisor, call) {
        Ok(service) => service,
        Err(error) => return call.answer(Err(Errno::from_io_error(&error).unwrap_or(Errno::TIMEDOUT))),
    };
    call.answer(Ok(()));
    // An error ends the connection, which is how the server hears of it.
    let _ = match service {
        Service::None => Ok(()),
        Service::ResolveDatagrams(socket) => resolver::serve_datagrams(supervisor, &socket),
        Service::ResolveStream(stream) => resolver::serve_stream(supervisor, stream),
        Service::Relay { server, host, address, route } => {
            relay::carry(supervisor, &server, &host, address, route)
        }
    };
}

fn make_connection(supervisor: &Supervisor, call: &Call) -> io::Result<Service> {
    let [descriptor, pointer, length, ..] = call.arguments;
    let wanted = call.address(pointer, length).ok_or(Errno::ACCESS)?;
    let socket = call.borrow(descriptor)?;
    let family = sockopt::socket_domain(&socket)?;
    let address = match wanted {
        Address::File(path) => {
            return Ok(connect_to_file(supervisor, call, &socket, &path).map(|()| Service::None)?);
        }
        Address::Network(address) => address,
    };
    match (family == AddressFamily::UNIX, address.port() == DNS_PORT) {
        (true, true) => return Ok(Service::ResolveDatagrams(pair_datagrams(&socket)?)),
        // The C library does this for each address that it sorts, so it is not worth a report.
        (true, false) => return Err(Errno::NETUNREACH.into()),
        (false, true) => return Ok(Service::ResolveStream(pair_streams(&socket, family)?)),
        (false, false) => {}
    }
    match supervisor.hosts.route(address).map_err(|refusal| supervisor.refuse(refusal))? {
        Route::Direct => {
            net::connect(&socket, &in_family(address, family))?;
            Ok(Service::None)
        }
        // Some programs call again to learn whether they are connected.
        _ if net::getpeername(&socket).is_ok() => Err(Errno::ISCONN.into()),
        route => {
            let host = TcpStream::connect_timeout(&address, CONNECT_TIMEOUT)?;
            Ok(Service::Relay { server: pair_streams(&socket, family)?, host, address, route })
        }
    }
}

fn connect_to_file(supervisor: &Supervisor, call: &Call, socket: &OwnedFd, path: &Path) -> Result<()> {
    let file = HeldFile::open(call, libc::AT_FDCWD as u64, path, OFlags::empty())?;
    if supervisor.grants.may_write(&file.path) {
        net::connect(socket, &SocketAddrUnix::new(file.handle())?)
    } else if OPTIONAL_SERVICES.iter().any(|folder| file.path.starts_with(folder)) {
        Err(Errno::NOENT)
    } else {
        Err(supervisor.refuse(Refusal::Socket(file.path)))
    }
}

fn in_family(address: SocketAddr, family: AddressFamily) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(ip) if family == AddressFamily::INET6 => (ip.to_ipv6_mapped(), address.port()).into(),
        _ => address,
    }
}

/// Connects the server's socket to us over loopback, and returns our end.
fn pair_streams(socket: &OwnedFd, family: AddressFamily) -> io::Result<TcpStream> {
    let is_only_v6 = family == AddressFamily::INET6 && sockopt::ipv6_v6only(socket)?;
    let loopback: IpAddr = if is_only_v6 { Ipv6Addr::LOCALHOST.into() } else { Ipv4Addr::LOCALHOST.into() };
    let listener = TcpListener::bind((loopback, 0))?;
    sockopt::set_socket_timeout(&listener, sockopt::Timeout::Recv, Some(CONNECT_TIMEOUT))?;
    match net::connect(socket, &in_family(listener.local_addr()?, family)) {
        Ok(()) | Err(Errno::INPROGRESS) => {}
        Err(error) => return Err(error.into()),
    }
    let own = SocketAddr::try_from(net::getsockname(socket)?)?;
    loop {
        // Anybody on this machine could get in first.
        let (stream, peer) = listener.accept()?;
        if (peer.ip(), peer.port()) == (own.ip().to_canonical(), own.port()) {
            stream.set_read_timeout(None)?;
            stream.set_nodelay(true)?;
            return Ok(stream);
        }
    }
}

/// The same for what the server takes for a UDP socket.
fn pair_datagrams(socket: &OwnedFd) -> Result<OwnedFd> {
    let listener = net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
    net::bind(&listener, &SocketAddrUnix::new_unnamed())?;
    net::listen(&listener, 1)?;
    net::connect(socket, &net::getsockname(&listener)?)?;
    net::accept_with(&listener, SocketFlags::CLOEXEC)
}
