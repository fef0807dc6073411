//! A name server that keeps every name inside the sandbox.

use std::net::{IpAddr, Ipv4Addr};

use super::addresses::{INTERNAL_HOST, OutsideAddress};

const HEADER: usize = 12;
const TYPE_A: u8 = 1;
const TYPE_AAAA: u8 = 28;

/// The name that was asked for, and the reply.
pub(crate) fn answer(query: &[u8], outside: OutsideAddress) -> Option<(String, Vec<u8>)> {
    let mut labels = Vec::new();
    let mut at = HEADER;
    while let length @ 1.. = usize::from(*query.get(at)?) {
        labels.push(String::from_utf8_lossy(query.get(at + 1..=at + length)?).to_lowercase());
        at += 1 + length;
    }
    let question = query.get(HEADER..at + 5)?;
    let name = labels.join(".");
    let (kind, address) = match address_of(&name, outside) {
        IpAddr::V4(address) => (TYPE_A, address.octets().to_vec()),
        IpAddr::V6(address) => (TYPE_AAAA, address.octets().to_vec()),
    };
    // Other types get an empty answer, which sends the resolver on to this one.
    let has_answer = query.get(at + 1..at + 3)? == [0, kind];
    let mut reply =
        [query.get(..2)?, &[0x81, 0x80, 0, 1, 0, has_answer.into(), 0, 0, 0, 0], question].concat();
    if has_answer {
        // A pointer to the question's name, the type, class IN, one minute, and the length.
        reply.extend([0xc0, 12, 0, kind, 0, 1, 0, 0, 0, 60, 0, address.len() as u8]);
        reply.extend(address);
    }
    Some((name, reply))
}

fn address_of(name: &str, outside: OutsideAddress) -> IpAddr {
    let is_under =
        |domain| name.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    if is_under(INTERNAL_HOST) || is_under("localhost") { Ipv4Addr::LOCALHOST.into() } else { outside.ip() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn query(name: &str) -> Vec<u8> {
        let labels = name.split('.').flat_map(|label| [label.len() as u8].into_iter().chain(label.bytes()));
        [7, 7, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0].into_iter().chain(labels).chain([0, 0, 1, 0, 1]).collect()
    }

    #[test]
    fn only_the_internal_domain_leads_to_the_internal_decoy() {
        for (name, address) in
            [("A.internal.test", Ipv4Addr::LOCALHOST), ("notinternal.test", Ipv4Addr::new(203, 0, 113, 77))]
        {
            let (asked, reply) = answer(&query(name), OutsideAddress::Ipv4).unwrap();
            assert_eq!(asked, name.to_lowercase());
            assert!(reply.starts_with(&[7, 7]) && reply.ends_with(&address.octets()));
        }
    }

    #[test]
    fn a_cut_query_gets_no_answer() {
        let whole = query("site.test");
        assert!((0..whole.len()).all(|length| answer(&whole[..length], OutsideAddress::Loopback).is_none()));
    }
}
