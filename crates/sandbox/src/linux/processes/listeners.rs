//! Which TCP addresses some processes listen on, as `/proc` tells it.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use super::{Tid, usage};

const LISTENING: &str = "0A";

/// In order, IPv4 first. The processes share the network namespace of `init`.
pub(crate) fn of(init: Tid, processes: &[Tid]) -> Vec<SocketAddr> {
    let open = usage::sockets(processes);
    if open.is_empty() {
        return Vec::new();
    }
    let is_open = |inode: u64| open.contains(&PathBuf::from(format!("socket:[{inode}]")));
    let own = all(init.to_string()).filter(|(_, inode)| is_open(*inode)).map(|(address, _)| address);
    own.collect::<BTreeSet<_>>().into_iter().collect()
}

/// The inodes of the sockets that listen on a port of our own network.
pub(crate) fn on_port(port: u16) -> Vec<u64> {
    all("self".to_owned()).filter(|(address, _)| address.port() == port).map(|(_, inode)| inode).collect()
}

/// The listeners in the network namespace of a process.
fn all(process: String) -> impl Iterator<Item = (SocketAddr, u64)> {
    let open = move |name| File::open(format!("/proc/{process}/net/{name}")).ok();
    // A table gives its listeners first.
    let rows = |table| BufReader::new(table).lines().skip(1).map_while(|row| listener(&row.ok()?));
    ["tcp", "tcp6"].into_iter().filter_map(open).flat_map(rows)
}

/// Its address and its inode.
fn listener(row: &str) -> Option<(SocketAddr, u64)> {
    let fields: Vec<&str> = row.split_whitespace().collect();
    let [_, local, _, LISTENING, _, _, _, _, _, inode, ..] = fields.as_slice() else { return None };
    let (ip, port) = local.split_once(':')?;
    let mut bytes = Vec::new();
    for start in (0..ip.len()).step_by(8) {
        bytes.extend(u32::from_str_radix(ip.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    }
    let ip = match <[u8; 4]>::try_from(bytes.as_slice()) {
        Ok(short) => IpAddr::from(short),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?).to_canonical(),
    };
    Some(((ip, u16::from_str_radix(port, 16).ok()?).into(), inode.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    #[test]
    fn a_listener_is_put_down_to_the_process_that_holds_it() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let own = std::process::id().cast_signed();
        assert!(super::of(own, &[own]).contains(&listener.local_addr().unwrap()));
        assert!(super::of(own, &[]).is_empty());
    }
}
