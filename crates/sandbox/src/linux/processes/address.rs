//! The socket address that a process gives to a system call.

use std::ffi::OsStr;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::{Tid, memory};

/// Where a socket leads.
#[derive(PartialEq)]
pub(crate) enum Address {
    /// An IPv4 address is one here, even if it came wrapped in an IPv6 address.
    Network(SocketAddr),
    File(PathBuf),
}

impl Address {
    /// A path is as the process spelled it. An abstract name gives `None`.
    pub fn read(tid: Tid, pointer: u64, length: u64) -> Option<Self> {
        let bytes = memory::read_bytes(tid, pointer, (length as usize).min(128))?;
        let (family, rest) = bytes.split_first_chunk::<2>()?;
        let port = || rest.first_chunk::<2>().map(|port| u16::from_be_bytes(*port));
        match i32::from(u16::from_ne_bytes(*family)) {
            libc::AF_INET => {
                let ip = Ipv4Addr::from(*rest.get(2..)?.first_chunk::<4>()?);
                Some(Self::Network((ip, port()?).into()))
            }
            libc::AF_INET6 => {
                let ip = Ipv6Addr::from(*rest.get(6..)?.first_chunk::<16>()?);
                Some(Self::Network((ip.to_canonical(), port()?).into()))
            }
            libc::AF_UNIX => {
                let path = rest.split(|byte| *byte == 0).next().filter(|path| !path.is_empty())?;
                Some(Self::File(OsStr::from_bytes(path).into()))
            }
            _ => None,
        }
    }
}
