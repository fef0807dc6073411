//! The name server of a confined server. Whichever one it means to ask, it gets this.

use std::io::{self, Read, Write};
use std::net::{IpAddr, TcpStream, UdpSocket};
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::net::{RecvFlags, SendFlags};
use toolcanary_text::pattern;

use super::supervisor::Supervisor;
use crate::confinement::Refusal;
use crate::network::dns::Query;

const MAX_MESSAGE_BYTES: usize = 4096;
const MAX_NAME_BYTES: usize = 253;
const FORWARD_TIMEOUT: Duration = Duration::from_secs(4);

pub(super) fn serve_datagrams(supervisor: &Supervisor, socket: &OwnedFd) -> io::Result<()> {
    let mut query = [0; MAX_MESSAGE_BYTES];
    loop {
        let (length, _) = rustix::net::recv(socket, &mut query[..], RecvFlags::empty())?;
        rustix::net::send(socket, &answer(supervisor, &query[..length])?, SendFlags::NOSIGNAL)?;
    }
}

/// On a stream, each message has its length before it.
pub(super) fn serve_stream(supervisor: &Supervisor, mut stream: TcpStream) -> io::Result<()> {
    loop {
        let mut length = [0; 2];
        stream.read_exact(&mut length)?;
        let mut query = vec![0; u16::from_be_bytes(length).into()];
        stream.read_exact(&mut query)?;
        let reply = answer(supervisor, &query)?;
        stream.write_all(&[&(reply.len() as u16).to_be_bytes(), reply.as_slice()].concat())?;
    }
}

fn answer(supervisor: &Supervisor, query: &[u8]) -> io::Result<Vec<u8>> {
    let query = Query::parse(query).filter(|it| it.name.len() <= MAX_NAME_BYTES);
    let query = query.ok_or(io::ErrorKind::InvalidData)?;
    let name = &query.name;
    if !pattern!(r"^[a-z0-9_-]+(\.[a-z0-9_-]+)*$").is_match(name) {
        return Ok(query.no_such_name());
    }
    if !supervisor.hosts.may_look_up(name) {
        // A resolver also tries a name under each of these, and a program may ask for an address's name.
        let mut suffixes =
            settings("search").into_iter().chain(settings("domain")).chain(["arpa".to_owned()]);
        if !suffixes.any(|suffix| name.ends_with(&format!(".{suffix}"))) {
            supervisor.refuse(Refusal::Host(name.clone()));
        }
        return Ok(query.no_such_name());
    }
    if !query.is_for_addresses() {
        return forward(&query);
    }
    let addresses = supervisor.hosts.look_up(name);
    Ok(if addresses.is_empty() { query.no_such_name() } else { query.reply(&addresses) })
}

/// Asks the machine's own name server for records such as SRV and TXT.
fn forward(query: &Query) -> io::Result<Vec<u8>> {
    let server: Option<IpAddr> = settings("nameserver").iter().find_map(|it| it.parse().ok());
    let server = server.ok_or(io::ErrorKind::NotFound)?;
    let socket = UdpSocket::bind((if server.is_ipv4() { "0.0.0.0" } else { "::" }, 0))?;
    socket.connect((server, 53))?;
    socket.set_read_timeout(Some(FORWARD_TIMEOUT))?;
    socket.send(&query.bare())?;
    let mut reply = vec![0; MAX_MESSAGE_BYTES];
    let length = socket.recv(&mut reply)?;
    reply.truncate(length);
    Ok(reply)
}

/// The values of a key in the machine's `resolv.conf`.
fn settings(key: &str) -> Vec<String> {
    let text = String::from_utf8_lossy(&std::fs::read("/etc/resolv.conf").unwrap_or_default()).to_lowercase();
    let lines = text.lines().filter_map(|line| line.strip_prefix(key));
    lines.flat_map(str::split_whitespace).map(|value| value.trim_end_matches('.').to_owned()).collect()
}
