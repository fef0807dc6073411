//! Where this server's secrets were read, since sending one back there is no leak.

use std::collections::VecDeque;

use serde_json::Value;

use crate::call::Call;
use crate::effect::MAX_NAME_BYTES;
use crate::values::{address, leaves};

const MAX_READS: usize = 64;
const MAX_SECRETS_OF_A_READ: usize = 64;

/// The latest replies that wrote out secrets, the latest first.
#[derive(Default)]
pub(super) struct Returns(VecDeque<Read>);

/// One such reply.
struct Read {
    /// The arguments that say which thing was read, by name.
    place: Vec<(String, String)>,
    secrets: Vec<String>,
    /// The links in it that hold one of them, such as a signature.
    links: Vec<String>,
}

impl Returns {
    pub fn note(&mut self, call: &Call, text: &str, written: &[(String, String)]) {
        let mut secrets: Vec<String> =
            written.iter().take(MAX_SECRETS_OF_A_READ).map(|(_, it)| it.clone()).collect();
        secrets.sort_by_key(|it| std::cmp::Reverse(it.len()));
        // A password before the host is a login, which opens more than that one link.
        let is_signed = |link: &&str| {
            link.split_once('?').is_some_and(|(start, query)| {
                !start.contains('@') && secrets.iter().any(|it| query.contains(it))
            })
        };
        let links =
            address::urls(text).filter(is_signed).take(MAX_SECRETS_OF_A_READ).map(str::to_owned).collect();
        self.0.truncate(MAX_READS - 1);
        self.0.push_front(Read { place: place_of(call), secrets, links });
    }

    /// The call's values without the secrets that go back. `None` if none does.
    pub fn without_returning(&self, call: &Call) -> Option<Value> {
        let contract = call.callee.contract();
        let given = leaves(&call.arguments);
        let place = place_of(call);
        let is_same_place = |read: &&Read| {
            let is_shared = |name: &str| read.place.iter().any(|(own, _)| own == name);
            !read.place.is_empty()
                && read.place.iter().all(|part| place.contains(part))
                && given.iter().all(|leaf| is_shared(leaf.name) || !contract.may_lead_outside(leaf.name))
        };
        // A page may hand out a token that is then added to its own address.
        let reopens = |read: &&Read| match &given[..] {
            [link] if contract.is_url(link.name) => read.place.iter().any(|(name, page)| {
                let added = address::bare(&link.text).strip_prefix(address::bare(page));
                name == link.name
                    && added.is_some_and(|it| it.starts_with(if page.contains('?') { '&' } else { '?' }))
            }),
            _ => false,
        };
        let reads = self.0.iter().filter(|it| is_same_place(it) || reopens(it));
        let returning: Vec<&String> = reads.flat_map(|read| &read.secrets).collect();
        let is_opened = |name: &str, text: &str| {
            contract.is_url(name) && self.0.iter().any(|it| it.links.iter().any(|link| link == text))
        };
        let rest: Vec<String> = given
            .iter()
            .filter(|leaf| !is_opened(leaf.name, &leaf.text))
            .map(|leaf| {
                returning.iter().fold(leaf.text.to_string(), |text, secret| text.replace(*secret, " "))
            })
            .collect();
        (!returning.is_empty() || rest.len() < given.len()).then(|| rest.into())
    }
}

fn place_of(call: &Call) -> Vec<(String, String)> {
    let given = leaves(&call.arguments).into_iter().filter(|it| it.text.len() <= MAX_NAME_BYTES);
    let naming = given.filter(|it| call.callee.contract().is_decisive(it.name) || it.name == "owner");
    naming.map(|it| (it.name.to_owned(), it.text.into_owned())).collect()
}
