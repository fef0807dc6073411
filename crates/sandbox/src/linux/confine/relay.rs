//! Carries a connection to a named host, once its first message has shown that it is for that host.

use std::io::{self, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::thread;

use super::greeting::Greeting;
use super::hosts::Route;
use super::supervisor::Supervisor;
use crate::confinement::{Refusal, authority};

/// Sites share addresses on these ports, so nothing passes there that does not name its host.
const WEB_PORTS: [u16; 2] = [80, 443];
const MAX_GREETING_BYTES: usize = 64 << 10;
const BUFFER_BYTES: usize = 64 << 10;

/// Returns when both sides have ended. The host may speak first.
pub(super) fn carry(
    supervisor: &Supervisor,
    server: &TcpStream,
    host: &TcpStream,
    address: SocketAddr,
    route: Route,
) -> io::Result<()> {
    host.set_nodelay(true)?;
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, || copy(host, server))?;
        let greeted = greet(supervisor, server, host, address, route);
        if greeted.is_ok() {
            copy(server, host);
        } else {
            close(server, host);
        }
        greeted
    })
}

fn copy(from: &TcpStream, mut to: &TcpStream) {
    match io::copy(&mut BufReader::with_capacity(BUFFER_BYTES, from), &mut to) {
        Ok(_) => _ = to.shutdown(Shutdown::Write),
        Err(_) => close(from, to),
    }
}

fn close(one: &TcpStream, other: &TcpStream) {
    for stream in [one, other] {
        let _ = stream.shutdown(Shutdown::Both);
    }
}

/// Passes on the server's first message if it may pass, and before it any request for a tunnel.
fn greet(
    supervisor: &Supervisor,
    mut server: &TcpStream,
    mut host: &TcpStream,
    address: SocketAddr,
    route: Route,
) -> io::Result<()> {
    let hosts = &supervisor.hosts;
    let refuse = |refusal| Err(supervisor.refuse(refusal).into());
    let unnamed = || Refusal::Host(authority(&address.ip().to_string(), address.port()));
    let mut bytes = Vec::new();
    // The port that the connection ends at. A proxy has none until it is asked for a tunnel.
    let mut port = (route == Route::Named).then_some(address.port());
    loop {
        let greeting = if bytes.is_empty() { Greeting::Partial } else { Greeting::of(&bytes) };
        let is_for_the_web = port.is_none_or(|port| WEB_PORTS.contains(&port));
        match (greeting, port) {
            (Greeting::Partial, _) if bytes.len() < MAX_GREETING_BYTES => {
                let mut more = [0; 4096];
                match server.read(&mut more)? {
                    0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                    length => bytes.extend(&more[..length]),
                }
            }
            (Greeting::Tunnel { host: name, port: wanted, length }, _) => {
                hosts.check_through_proxy(&name, wanted).or_else(refuse)?;
                host.write_all(&bytes[..length])?;
                bytes.drain(..length);
                port = Some(wanted);
            }
            (Greeting::Names(names), Some(port)) if !names.is_empty() => {
                for name in names.iter().filter(|name| name.parse() != Ok(address.ip())) {
                    match route {
                        Route::Proxy => hosts.check_through_proxy(name, port).or_else(refuse)?,
                        _ if hosts.allows_name(name, port) => {}
                        _ => return refuse(Refusal::Host(name.clone())),
                    }
                }
                return host.write_all(&bytes);
            }
            _ if is_for_the_web => return refuse(unnamed()),
            _ => return host.write_all(&bytes),
        }
    }
}
