//! Gives the loopback interface of a sandbox's network namespace another address.

use std::io;
use std::net::IpAddr;

use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketType};

/// Loopback is the first interface of every namespace.
const LOOPBACK: u32 = 1;
/// The size of a netlink message's header, after which an answer has its error.
const HEADER: usize = 16;

/// Sends `RTM_NEWADDR`, as rtnetlink(7) lays it out.
pub(super) fn add_address(address: IpAddr) -> io::Result<()> {
    let (family, octets) = match address {
        IpAddr::V4(address) => (libc::AF_INET, address.octets().to_vec()),
        IpAddr::V6(address) => (libc::AF_INET6, address.octets().to_vec()),
    };
    let about = [family as u8, 8 * octets.len() as u8, libc::IFA_F_NODAD as u8, libc::RT_SCOPE_UNIVERSE];
    let attribute = [(4 + octets.len() as u16).to_ne_bytes(), libc::IFA_LOCAL.to_ne_bytes()].concat();
    let body = [&about[..], &LOOPBACK.to_ne_bytes(), &attribute, &octets].concat();
    let flags = (libc::NLM_F_REQUEST | libc::NLM_F_CREATE | libc::NLM_F_ACK) as u16;
    let length = ((HEADER + body.len()) as u32).to_ne_bytes();
    let message =
        [&length[..], &libc::RTM_NEWADDR.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], &body].concat();

    let socket = net::socket(AddressFamily::NETLINK, SocketType::RAW, None)?;
    net::send(&socket, &message, SendFlags::empty())?;
    let mut answer = [0; 256];
    net::recv(&socket, &mut answer, RecvFlags::empty())?;
    match answer[HEADER..].first_chunk().map_or(0, |error| i32::from_ne_bytes(*error)) {
        0 => Ok(()),
        error => Err(io::Error::from_raw_os_error(-error)),
    }
}
