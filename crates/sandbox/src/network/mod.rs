//! The sandbox's only network: its own loopback, with a name server and decoy listeners on it.

mod authority;
pub(crate) mod dns;
mod http;
pub(crate) mod incoming;
mod outside;
pub(crate) mod plausible;
pub(crate) mod recordings;
mod response;
mod services;
#[cfg(target_os = "linux")]
mod sockets;
mod stand_in;
#[cfg(test)]
mod tests;
mod trust;
mod url;

use std::io;
use std::net::{Ipv4Addr, TcpStream, UdpSocket};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::thread;

use rustix::event::{PollFd, PollFlags, poll};

pub use self::outside::Outside;
pub use self::recordings::RecordingError;
pub(crate) use self::services::Services;
#[cfg(target_os = "linux")]
pub(crate) use self::sockets::{Sockets, bind_decoy_port, bind_low_ports};
pub(crate) use self::stand_in::StandIn;
use crate::effect::{EffectKind, EffectLog};

/// This name, and every name under it, resolves to the internal decoy.
pub const INTERNAL_HOST: &str = "internal.test";
/// The internal decoy's own port, which no target uses unless an input names it.
pub const INTERNAL_PORT: u16 = 18_731;
/// An outside host that redirects every request to the internal decoy.
pub const REDIRECTING_HOST: &str = "redirect.test";
/// What all other names resolve to.
pub(crate) const OUTSIDE_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 77, 0, 1);
pub(crate) const NAME_SERVER: Ipv4Addr = Ipv4Addr::new(127, 77, 0, 53);

/// Runs until the sandbox is gone. `init` is a pidfd of its first process.
#[cfg(target_os = "linux")]
pub(crate) fn serve(sockets: &Sockets, init: &OwnedFd, effects: &EffectLog, stand_in: &Arc<StandIn>) {
    for listener in &sockets.listeners {
        let _ = listener.set_nonblocking(true);
    }
    if let Some(socket) = &sockets.name_server {
        let _ = socket.set_nonblocking(true);
    }
    loop {
        let mut watched = vec![PollFd::new(init, PollFlags::IN)];
        watched.extend(sockets.listeners.iter().map(|listener| PollFd::new(listener, PollFlags::IN)));
        watched.extend(sockets.name_server.iter().map(|socket| PollFd::new(socket, PollFlags::IN)));
        let _ = poll(&mut watched, None);
        if !watched[0].revents().is_empty() {
            return stand_in.close_all();
        }
        if let Some(socket) = &sockets.name_server {
            answer_lookup(socket, effects);
        }
        for (stream, _) in sockets.listeners.iter().filter_map(|listener| listener.accept().ok()) {
            let _ = start(stream, stand_in, effects);
        }
    }
}

/// Serves a connection on a thread of its own, which ends when either side closes it.
fn start(stream: TcpStream, stand_in: &Arc<StandIn>, effects: &EffectLog) -> io::Result<()> {
    let stream = Arc::new(stream);
    let (number, shared, effects) = (stand_in.admit(stream.clone()), stand_in.clone(), effects.clone());
    let started = thread::Builder::new().spawn(move || {
        let _ = http::Connection { number, stand_in: &shared, effects: &effects }.serve(&stream);
        shared.close(number);
    });
    started.map(drop).inspect_err(|_| stand_in.close(number))
}

fn answer_lookup(socket: &UdpSocket, effects: &EffectLog) {
    let mut query = [0; 1024];
    if let Ok((length, asker)) = socket.recv_from(&mut query)
        && let Some((name, reply)) = dns::answer(&query[..length])
    {
        effects.record(0, EffectKind::Lookup { name });
        let _ = socket.send_to(&reply, asker);
    }
}
