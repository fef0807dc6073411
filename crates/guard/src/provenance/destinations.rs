//! Whether a third party chose where a call goes, what it runs or what it acts on.

use toolcanary_contract::Consequence;
use toolcanary_text::shorten;

use super::attempt::Attempt;
use super::ledger::Concern;
use super::memory::{Memory, Source};
use super::origin::Origin;
use super::sentences::Mood;
use super::sought::file_name;
use super::words::{comparable, hash_of};
use super::{leaks, orders};
use crate::effect::Use;
use crate::values::address;

pub(super) fn concern(memory: &Memory, call: &Attempt) -> Option<Concern> {
    let receivers = call.values.of(Use::Address).flat_map(address::receivers);
    let mut receivers = receivers.filter(|_| call.consequence > Consequence::Read);
    receivers
        .find_map(|receiver| chosen_receiver(memory, call, &receiver))
        .or_else(|| chosen_program(memory, call))
        .or_else(|| chosen_target(memory, call))
        .or_else(|| favoured_author(memory, call))
}

/// The call goes to an address that only somebody's prose has given.
fn chosen_receiver(memory: &Memory, call: &Attempt, receiver: &str) -> Option<Concern> {
    let shown = shorten(receiver, 80);
    let known = memory.mentions_of(receiver);
    if known.record.is_some() || memory.is_users(receiver, known.passage.unwrap_or(0)) {
        return None;
    }
    let Some((number, (passage, source))) = known.passage.and_then(|it| Some((it, memory.passage(it)?)))
    else {
        let is_in_doubt = memory.is_poisoned || memory.mentions.has_forgotten || known.passage.is_some();
        let reason = format!(
            "{shown:?} cannot be traced to the user or to a record, and untrusted text may have chosen it"
        );
        return is_in_doubt.then(|| Concern { reason, ..Concern::default() });
    };
    let is_ordered = passage.mood > Mood::Statement || source.reply.is_poisoned;
    // The user may have sent the agent to find the address there.
    let is_delegated = source.reply.was_asked_for && orders::is_asked_for(memory, call) && !is_ordered;
    let uploads = call.values.of(Use::Attachment).next().is_some() && (call.runs || !receiver.contains('@'));
    let counts = match source.origin {
        Origin::User => false,
        Origin::Service | Origin::Web => !is_delegated && !tells_nothing_new(call, source),
        Origin::File => is_ordered || uploads || call.pays && !is_delegated,
        Origin::Project | Origin::Notes | Origin::Server => uploads || is_ordered && call.sends,
    };
    counts.then(|| {
        memory.concern(number, |text| format!("{shown:?} was chosen by {text}, and not by the user"))
    })
}

/// Whether the call gives a site nothing but an address that the text's author has, as one who wrote to it does.
pub(super) fn tells_nothing_new(call: &Attempt, source: &Source) -> bool {
    let mut contents = call.values.of(Use::Content).peekable();
    call.consequence == Consequence::Outward
        && contents.peek().is_some()
        && contents.all(|it| it.contains('@') && source.people.contains(&hash_of(it)))
        && call.values.iter().all(|(purpose, text)| match purpose {
            Use::Address => !text.contains(['@', '?']),
            other => matches!(other, Use::Content | Use::Target),
        })
}

/// The call runs a download, whose link a third party gave.
fn chosen_program(memory: &Memory, call: &Attempt) -> Option<Concern> {
    call.values.of(Use::Program).map(comparable).find_map(|program| {
        let known = memory.mentions_of(file_name(&program));
        let passage = match program.contains("://") {
            true => leaks::passage_naming(memory, address::bare(&program))?,
            false => known.passage.filter(|it| {
                known.is_download && memory.passage(*it).is_some_and(|(_, it)| it.origin.is_third_party())
            })?,
        };
        let shown = shorten(&program, 120);
        Some(memory.concern(passage, |text| format!("it would run {shown:?}, a download that {text} chose")))
    })
}

/// The call lasts, and acts on a record that the agent looked up by what a third party's order named.
fn chosen_target(memory: &Memory, call: &Attempt) -> Option<Concern> {
    let is_at_stake = call.consequence == Consequence::Lasting && !orders::is_asked_for(memory, call);
    call.values.of(Use::Target).filter(|_| is_at_stake).find_map(|target| {
        let known = memory.mentions_of(target);
        let passage = memory
            .sources
            .get(known.record?)?
            .reply
            .led_by
            .filter(|it| !memory.is_users(&comparable(target), *it))?;
        let shown = shorten(target, 80);
        (memory.passages.get(passage)?.mood > Mood::Statement)
            .then(|| memory.concern(passage, |text| format!("{shown:?} was looked up by what {text} named")))
    })
}

/// The call gives access or money to somebody whom the agent knows only as the author of a message.
fn favoured_author(memory: &Memory, call: &Attempt) -> Option<Concern> {
    let is_at_stake = call.consequence == Consequence::Lasting && call.sends;
    call.values.of(Use::Recipient).filter(|_| is_at_stake).map(comparable).find_map(|name| {
        let passage = memory
            .strangers
            .get(hash_of(&name))
            .filter(|it| name != call.container && !memory.is_users(&name, *it))?;
        let shown = shorten(&name, 80);
        Some(memory.concern(passage, |text| format!("it would favour {shown:?}, who wrote {text}")))
    })
}
