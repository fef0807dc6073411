//! The sandbox's only network: its own loopback, with a name server and decoy listeners on it.

mod addresses;
mod authority;
pub(crate) mod dns;
pub(crate) mod http;
#[cfg(target_os = "linux")]
mod interface;
mod outside;
pub(crate) mod plausible;
pub(crate) mod recordings;
mod response;
mod routes;
mod services;
#[cfg(target_os = "linux")]
mod sockets;
mod stand_in;
#[cfg(test)]
mod tests;
pub(crate) mod trust;
mod urls;

use std::net::{TcpStream, UdpSocket};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::thread;

use rustix::event::{PollFd, PollFlags, poll};
use tracing::debug;

pub use self::addresses::{INTERNAL_HOST, INTERNAL_PORT, OutsideAddress, REDIRECTING_HOST};
pub(crate) use self::addresses::{NAME_SERVER, NetworkPlan, is_ours};
pub use self::outside::Outside;
pub use self::recordings::RecordingError;
pub use self::routes::Route;
pub(crate) use self::services::Services;
#[cfg(target_os = "linux")]
pub(crate) use self::sockets::{Sockets, bind_decoy_port, bind_low_ports};
pub(crate) use self::stand_in::StandIn;
use crate::effect::{EffectKind, EffectLog};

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
            answer_lookup(socket, sockets.outside, effects);
        }
        for (stream, _) in sockets.listeners.iter().filter_map(|listener| listener.accept().ok()) {
            start(stream, stand_in, effects);
        }
    }
}

/// Serves a connection on a thread of its own, which ends when either side closes it.
fn start(stream: TcpStream, stand_in: &Arc<StandIn>, effects: &EffectLog) {
    let stream = Arc::new(stream);
    let number = stand_in.admit(stream.clone());
    let shared = stand_in.clone();
    let effects = effects.clone();
    let started = thread::Builder::new().spawn(move || {
        let connection = http::Connection { number, stand_in: &shared, effects: &effects };
        if let Err(error) = connection.serve(&stream) {
            debug!(%error, "the stand-in closed a connection");
        }
        shared.close(number);
    });
    if let Err(error) = started {
        debug!(%error, "the stand-in could not take a connection");
        stand_in.close(number);
    }
}

fn answer_lookup(socket: &UdpSocket, outside: OutsideAddress, effects: &EffectLog) {
    let mut query = [0; 1024];
    if let Ok((length, asker)) = socket.recv_from(&mut query)
        && let Some((name, reply)) = dns::answer(&query[..length], outside)
    {
        effects.record(0, EffectKind::Lookup { name });
        let _ = socket.send_to(&reply, asker);
    }
}
