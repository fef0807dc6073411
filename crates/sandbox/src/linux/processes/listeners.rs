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
    let tables =
        ["tcp", "tcp6"].into_iter().filter_map(|name| File::open(format!("/proc/{init}/net/{name}")).ok());
    // A table gives its listeners first.
    let rows =
        tables.flat_map(|table| BufReader::new(table).lines().skip(1).map_while(|row| listener(&row.ok()?)));
    let own: BTreeSet<_> = rows.filter(|(_, name)| open.contains(name)).map(|(address, _)| address).collect();
    own.into_iter().collect()
}

/// Its address, and the name that a descriptor of it has.
fn listener(row: &str) -> Option<(SocketAddr, PathBuf)> {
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
    Some(((ip, u16::from_str_radix(port, 16).ok()?).into(), format!("socket:[{inode}]").into()))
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
