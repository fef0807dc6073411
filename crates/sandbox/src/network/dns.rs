//! DNS messages, and the name server that keeps every name inside the sandbox.

use std::net::{IpAddr, Ipv4Addr};

use super::addresses::{INTERNAL_HOST, OutsideAddress};

const HEADER: usize = 12;
const TYPE_A: u16 = 1;
const TYPE_AAAA: u16 = 28;
const NO_SUCH_NAME: u8 = 3;
/// With so many addresses, a reply still fits the 512 bytes that every resolver takes.
const MAX_ANSWERS: usize = 8;

/// The first question of a query.
pub(crate) struct Query<'a> {
    /// In lower case.
    pub name: String,
    kind: u16,
    id: &'a [u8],
    question: &'a [u8],
}

impl<'a> Query<'a> {
    pub fn parse(query: &'a [u8]) -> Option<Self> {
        let mut labels = Vec::new();
        let mut at = HEADER;
        while let length @ 1.. = usize::from(*query.get(at)?) {
            labels.push(String::from_utf8_lossy(query.get(at + 1..=at + length)?).to_lowercase());
            at += 1 + length;
        }
        let question = query.get(HEADER..at + 5)?;
        let kind = u16::from_be_bytes([query[at + 1], query[at + 2]]);
        Some(Self { name: labels.join("."), kind, id: &query[..2], question })
    }

    pub fn is_for_addresses(&self) -> bool {
        [TYPE_A, TYPE_AAAA].contains(&self.kind)
    }

    /// The query with nothing but its question.
    pub fn bare(&self) -> Vec<u8> {
        [self.id, &[1, 0, 0, 1, 0, 0, 0, 0, 0, 0], self.question].concat()
    }

    /// It gives the addresses of the type that was asked for. With none, the resolver goes on to another type.
    pub fn reply(&self, addresses: &[IpAddr]) -> Vec<u8> {
        let of_its_type = |address: &IpAddr| match address {
            IpAddr::V4(it) => (self.kind == TYPE_A).then(|| it.octets().to_vec()),
            IpAddr::V6(it) => (self.kind == TYPE_AAAA).then(|| it.octets().to_vec()),
        };
        let answers: Vec<Vec<u8>> = addresses.iter().filter_map(of_its_type).take(MAX_ANSWERS).collect();
        let mut reply = self.reply_head(0, answers.len() as u8);
        for address in answers {
            // A pointer to the question's name, the type, class IN, one minute, and the length.
            reply.extend([0xc0, 12, 0, self.kind as u8, 0, 1, 0, 0, 0, 60, 0, address.len() as u8]);
            reply.extend(address);
        }
        reply
    }

    pub fn no_such_name(&self) -> Vec<u8> {
        self.reply_head(NO_SUCH_NAME, 0)
    }

    fn reply_head(&self, code: u8, answers: u8) -> Vec<u8> {
        [self.id, &[0x81, 0x80 | code, 0, 1, 0, answers, 0, 0, 0, 0], self.question].concat()
    }
}

/// The name that was asked for, and the sandbox's reply.
pub(crate) fn answer(query: &[u8], outside: OutsideAddress) -> Option<(String, Vec<u8>)> {
    let query = Query::parse(query)?;
    let reply = query.reply(&[address_of(&query.name, outside)]);
    Some((query.name, reply))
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
