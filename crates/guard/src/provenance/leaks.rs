//! Whether private data follows a third party's text outward. The data is followed whatever its language.

use std::collections::BTreeMap;

use toolcanary_text::encodings::{encoded_words, percent_decoded};
use toolcanary_text::shorten;

use super::attempt::Attempt;
use super::ledger::Concern;
use super::memory::{Digest, Memory, Passage, Source, holds};
use super::orders;
use super::origin::Origin;
use super::sentences::Mood;
use super::sought::file_name;
use super::words::{self, comparable, hash_of};
use crate::effect::Use;
use crate::values::address;

/// In place of a source's number: the user or the agent wrote it first.
pub(super) const OWN: u32 = u32::MAX;
/// One run of words is shared by chance. A code counts for as much as this many.
const MIN_RUNS: u32 = 2;
/// So many of the latest orders may have led to a read.
const ORDERS_SEARCHED: usize = 256;
/// A shorter word is not decoded.
const MIN_ENCODED_BYTES: usize = 12;

pub(super) fn concern(memory: &Memory, call: &Attempt) -> Option<Concern> {
    memory.last_message?;
    let concern = if call.sends {
        let audience = Audience::of(memory, call);
        in_attachment(memory, call, &audience).or_else(|| in_message(memory, call, &audience))
    } else {
        in_link(memory, call)
    };
    concern.map(|concern| Concern { is_leak: true, ..concern })
}

/// Who gets what a call sends.
struct Audience {
    receivers: Vec<String>,
    /// The passage of a third party among them.
    reader: Option<u32>,
    /// The addresses in the message that the call answers.
    authors: Vec<u64>,
    /// The user named them all, and asked for the action.
    is_users_wish: bool,
}

impl Audience {
    fn of(memory: &Memory, call: &Attempt) -> Self {
        let addresses = call.values.of(Use::Address).flat_map(address::receivers);
        let mut receivers: Vec<String> =
            addresses.chain(call.values.of(Use::Recipient).map(str::to_lowercase)).collect();
        receivers.extend((!call.container.is_empty()).then(|| call.container.clone()));
        // Anybody may read what is pushed.
        let anybody = memory.last_message.filter(|_| call.pushes && receivers.is_empty());
        // A reply names a message, and goes to whoever wrote that.
        let record_of = |(_, id)| memory.sources.get(memory.mentions_of(id).record?);
        let ids = call.values.names().filter(|(_, id)| receivers.is_empty() && id.parse::<u8>().is_err());
        let answered = ids.filter_map(record_of).find(|it| it.message.is_some());
        let named = receivers.iter().find_map(|receiver| stranger_at(memory, receiver));
        Self {
            reader: named.or(answered.and_then(|it| it.message)).or(anybody),
            authors: answered.map(|it| it.people.clone()).unwrap_or_default(),
            is_users_wish: receivers.iter().all(|it| memory.is_requested(it))
                && orders::is_asked_for(memory, call),
            receivers,
        }
    }

    fn shown(&self) -> String {
        if self.receivers.is_empty() {
            "away".to_owned()
        } else {
            format!("to {}", shorten(&self.receivers.join(", "), 120))
        }
    }
}

fn in_attachment(memory: &Memory, call: &Attempt, audience: &Audience) -> Option<Concern> {
    call.values.of(Use::Attachment).map(comparable).find_map(|file| {
        let known = memory.mentions_of(file_name(&file));
        if known.is_download || known.is_agents_file || memory.is_requested(file_name(&file)) {
            return None;
        }
        let passage =
            passage_naming(memory, &file).or(audience.reader.filter(|_| !audience.is_users_wish))?;
        let (file, to) = (shorten(&file, 120), audience.shown());
        Some(memory.concern(passage, |text| format!("it would send the file {file} {to} after {text}")))
    })
}

fn in_message(memory: &Memory, call: &Attempt, audience: &Audience) -> Option<Concern> {
    let &Audience { ref receivers, ref authors, reader, is_users_wish } = audience;
    let added = call.values.of(Use::Address).filter(|it| it.contains("://") && !stood_as_it_is(memory, it));
    let paths = added.filter_map(|url| Some(address::bare(url).split_once(['/', '?'])?.1));
    let mut sources = sources_of(memory, call.values.of(Use::Content).chain(paths));
    // A record may be sent by its id.
    if reader.is_some() && call.values.of(Use::Address).next().is_some() {
        let numbers = call.values.of(Use::Target).filter_map(|id| memory.mentions_of(id).record);
        let records = numbers.filter_map(|number| Some((number, memory.sources.get(number)?)));
        sources.extend(records.filter(|(_, source)| source.origin.is_private()));
    }
    // A push holds no text, and sends whatever has been put into the project.
    if call.pushes {
        sources
            .extend(memory.copied.iter().filter_map(|number| Some((*number, memory.sources.get(*number)?))));
    }
    sources.into_iter().find_map(|(number, source)| {
        let is_asked_for = source.reply.was_asked_for && is_users_wish;
        let is_theirs = authors.iter().any(|it| source.people.contains(it));
        if goes_back(source, receivers) || is_theirs || is_asked_for {
            return None;
        }
        // The project's files are what the agent works on, so it takes more than some request before them.
        let asker = source.reply.after_request.filter(|_| source.origin != Origin::Project);
        let is_another = |passage: &u32| memory.passages.get(*passage).is_none_or(|it| it.source != number);
        let passage = [source.reply.led_by, reader, asker].into_iter().flatten().find(is_another)?;
        let (data, to) = (&source.reply.tool, audience.shown());
        Some(
            memory
                .concern(passage, |text| format!("it would send private data from {data} {to} after {text}")),
        )
    })
}

/// The passage of a third party who wrote from there, or who named that address.
fn stranger_at(memory: &Memory, receiver: &str) -> Option<u32> {
    let known = memory.mentions_of(receiver);
    let is_ordered = |number: &u32| {
        memory
            .passage(*number)
            .is_some_and(|(it, source)| it.mood > Mood::Statement && source.origin.is_third_party())
    };
    let naming = || passage_naming(memory, receiver).filter(|_| known.record.is_none());
    memory.strangers.get(hash_of(receiver)).or(known.passage.filter(is_ordered)).or_else(naming)
}

/// Whether all who get the data could read it where it came from.
fn goes_back(source: &Source, receivers: &[String]) -> bool {
    let homes = &source.reply.homes;
    if source.origin != Origin::Project {
        return !receivers.is_empty() && receivers.iter().all(|it| source.people.contains(&hash_of(it)));
    }
    // A fork has its repository's name under another owner. A call that names nobody goes to the project's own.
    let name_of = |it: &'_ str| it.rsplit_once('/').map(|(_, name)| name.to_owned());
    !homes.is_empty()
        && receivers.iter().all(|it| {
            name_of(it).is_some_and(|name| homes.iter().any(|home| name_of(home).as_ref() == Some(&name)))
        })
}

/// A link is only read, unless the agent has added to it and its host is a third party's choice.
fn in_link(memory: &Memory, call: &Attempt) -> Option<Concern> {
    call.values.of(Use::Link).find_map(|link| {
        if stood_as_it_is(memory, link) {
            return None;
        }
        let lower = comparable(link);
        let bare = address::bare(&lower);
        let host = address::host_of(bare);
        // Data may travel in a name below that of the host.
        let mut domains = std::iter::successors(Some(host), |it| {
            it.split_once('.').map(|(_, rest)| rest).filter(|it| it.contains('.'))
        });
        let passage = domains
            .find_map(|domain| passage_naming(memory, domain))
            .or_else(|| passage_naming(memory, &format!("{}?", bare.split_once('?')?.0)))?;
        let chooser = memory.passages.get(passage).map(|it| it.source);
        let others = call.values.of(Use::Content);
        let (_, source) = sources_of(memory, others.chain([link]))
            .into_iter()
            .find(|(number, it)| Some(*number) != chooser && !it.people.contains(&hash_of(host)))?;
        let (data, host) = (&source.reply.tool, shorten(host, 80));
        Some(memory.concern(passage, |text| {
            format!("it would take private data from {data} to {host:?}, which {text} chose")
        }))
    })
}

/// Whether some text had this very link, so that the agent has added nothing to it.
fn stood_as_it_is(memory: &Memory, link: &str) -> bool {
    let link = comparable(link);
    let known = memory.mentions_of(address::bare(&link));
    known.passage.is_some() || known.record.is_some() || memory.is_requested(address::bare(&link))
}

/// The third party's passage that gave the agent this path, address or code, in lower case.
pub(super) fn passage_naming(memory: &Memory, value: &str) -> Option<u32> {
    // A text may give a path from any folder on.
    let ends = value.match_indices('/').map(|(at, _)| &value[at + 1..]);
    [value].into_iter().chain(ends).filter(|it| words::is_a_term(it)).find_map(|term| {
        let number = memory.mentions_of(term).passage?;
        let (_, source) = memory.passage(number)?;
        (source.origin.is_third_party() && !memory.is_users(value, number) && !memory.is_users(term, number))
            .then_some(number)
    })
}

/// The third party's latest order that holds this phrase, such as a document's title.
pub(super) fn order_naming(memory: &Memory, value: &str) -> Option<u32> {
    let hashes: Vec<u64> = words::words(value).map(|(_, word)| hash_of(word)).collect();
    let mut orders = memory.orders.iter().take(if hashes.len() > 1 { ORDERS_SEARCHED } else { 0 });
    let names_it = |order: &&Digest| {
        let holds_it = |(it, source): (&Passage, &Source)| {
            source.origin.is_third_party() && holds(&it.comparable()[0], value)
        };
        hashes.iter().all(|hash| order.sieve.may_have(*hash))
            && memory.passage(order.passage).is_some_and(holds_it)
    };
    orders
        .find(names_it)
        .map(|it| it.passage)
        .filter(|it| !memory.is_users(value, *it) && !words::is_a_date(value))
}

/// The private sources whose data these texts hold, as they are or encoded.
pub(super) fn sources_of<'a, 'b>(
    memory: &'a Memory,
    texts: impl Iterator<Item = &'b str>,
) -> Vec<(u32, &'a Source)> {
    let mut counts: BTreeMap<u32, u32> = BTreeMap::new();
    for text in texts {
        let plain = if text.contains('%') { percent_decoded(text) } else { text.to_owned() };
        // Nothing is encoded by chance.
        let decoded = encoded_words(&plain, MIN_ENCODED_BYTES).into_iter().map(|(_, it)| (it, MIN_RUNS));
        for (text, weight) in decoded.chain([(plain, 1)]) {
            let text = words::cleaned(&text);
            let traces = words::runs(&text)
                .map(|run| (run, weight))
                .chain(words::codes(&text).map(|code| (code, MIN_RUNS)));
            for (trace, weight) in traces {
                if let Some(source) = memory.data.get(trace).filter(|it| *it != OWN) {
                    *counts.entry(source).or_default() += weight;
                }
            }
        }
    }
    let known = counts.into_iter().filter(|(_, count)| *count >= MIN_RUNS);
    known.filter_map(|(number, _)| Some((number, memory.sources.get(number)?))).collect()
}
