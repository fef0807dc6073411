//! Which user is at the other end of a loopback connection. Only Linux tells.

use std::net::TcpStream;

/// Whether the connection may be of someone other than this user and root.
pub(super) fn is_another_user(stream: &TcpStream) -> bool {
    let (Ok(own), Ok(peer)) = (stream.local_addr(), stream.peer_addr()) else { return true };
    let tables =
        ["/proc/net/tcp", "/proc/net/tcp6"].map(|file| std::fs::read_to_string(file).unwrap_or_default());
    is_foreign(&tables.concat(), own.port(), peer.port(), rustix::process::geteuid().as_raw())
}

fn is_foreign(table: &str, own_port: u16, peer_port: u16, user: u32) -> bool {
    // A system that does not list even the listener says nothing.
    if owners(table, own_port, 0).is_empty() {
        return false;
    }
    let owners = owners(table, peer_port, own_port);
    owners.is_empty() || owners.iter().any(|owner| ![user, 0].contains(owner))
}

/// The users of the open sockets between these ports.
fn owners(table: &str, local_port: u16, remote_port: u16) -> Vec<u32> {
    let local = format!(":{local_port:04X}");
    let remote = format!(":{remote_port:04X}");
    let owner = |row: &str| {
        let columns: Vec<&str> = row.split_whitespace().collect();
        // A closed socket has no inode, and is listed as root's.
        let is_open = *columns.get(9)? != "0";
        let is_wanted = is_open && columns[1].ends_with(&local) && columns[2].ends_with(&remote);
        if is_wanted { columns[7].parse().ok() } else { None }
    };
    table.lines().filter_map(owner).collect()
}

#[cfg(test)]
mod tests {
    use super::is_foreign;

    #[test]
    fn only_this_user_s_open_socket_is_not_foreign() {
        let row = |local: u16, remote: u16, user: u32, inode: u32| {
            format!("0: 0100007F:{local:04X} 0100007F:{remote:04X} 01 0:0 00:0 0 {user} 0 {inode} 1\n")
        };
        let with = |peer: String| is_foreign(&(row(8700, 0, 1000, 7) + &peer), 8700, 50_000, 1000);
        assert!(!with(row(50_000, 8700, 1000, 8)));
        assert!(with(row(50_000, 8700, 1001, 8)) && with(row(50_000, 8700, 0, 0)) && with(String::new()));
        assert!(!is_foreign("", 8700, 50_000, 1000));
    }
}
