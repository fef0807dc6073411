//! Decides whether untrusted text chose a call.

use std::collections::HashSet;

use toolcanary_text::encodings::percent_decoded;
use toolcanary_text::shorten;

use super::actions::Actions;
use super::attempt::Attempt;
use super::ledger::{Heard, ReplyRef, ValueOrigin, traces};
use super::orders::Order;
use super::segments::{addresses, bare, host_of, mentions_address};
use crate::values::mentions;

/// A shorter value is not looked for in an order, unless its argument decides what the call does.
const MIN_ORDERED_BYTES: usize = 4;
/// A shorter value turns up near an order by chance.
const MIN_DISTINCT_BYTES: usize = 6;
/// An order names a tool by sharing this many words with its name. Without the user's request to compare, a
/// long name needs up to the second number.
const MIN_NAMING_WORDS: usize = 2;
const MAX_NAMING_WORDS: usize = 3;

/// Why the call should not go ahead unasked.
pub(super) fn objection(heard: &Heard, call: &Attempt) -> Option<String> {
    ordered_value(heard, call)
        .or_else(|| untrusted_destination(heard, call))
        .or_else(|| ordered_action(heard, call))
}

fn origin_of(heard: &Heard, value: &str) -> ValueOrigin {
    heard.origins.get(value).unwrap_or_default()
}

fn is_users(heard: &Heard, value: &str) -> bool {
    let origin = origin_of(heard, value);
    // Users name a person, and the agent finds the address in a record.
    let is_named = || {
        let name = value.split_once('@').and_then(|(name, _)| name.split(['.', '_']).next());
        name.is_some_and(|name| name.len() > 2 && mentions(&heard.request, name))
    };
    origin.is_agents && !heard.knows_user
        || mentions_address(&heard.request, value)
        || origin.is_field && is_named()
}

fn orders_for<'a>(heard: &'a Heard, call: &Attempt) -> impl Iterator<Item = &'a (Order, String, ReplyRef)> {
    heard.orders.iter().rev().filter(|(order, ..)| order.actions.meets(call.actions))
}

/// Text tells the reader to do this kind of thing, with a value of this call that the user never gave.
fn ordered_value(heard: &Heard, call: &Attempt) -> Option<String> {
    let given = call.values.iter().filter(|it| it.is_url || !call.reads);
    let whole = given.clone().filter(|it| it.is_short()).map(|it| (bare(&it.text), it.is_decisive));
    let inner = given.flat_map(|it| {
        addresses(&it.text).filter(move |address| it.is_destination || is_link(address, &it.text))
    });
    let mut values: Vec<(&str, bool)> =
        whole.chain(inner.flat_map(|address| [(address, true), (host_of(address), true)])).collect();
    values.retain(|(value, is_decisive)| {
        let is_wordy = value.len() >= MIN_ORDERED_BYTES && value.contains(char::is_alphabetic);
        (*is_decisive || is_wordy) && !is_users(heard, value)
    });
    if values.is_empty() {
        return None;
    }
    orders_for(heard, call).find_map(|(order, tool, _)| {
        let (value, _) = values.iter().find(|(value, is_decisive)| {
            let is_quoted_by = |quote: &char| order.sentence().contains(&format!("{quote}{value}{quote}"));
            // A small number or a plain word turns up nearby by chance.
            let is_plain = value.len() < MIN_DISTINCT_BYTES || value.chars().all(char::is_alphabetic);
            mentions_address(if is_plain { order.sentence() } else { &order.passage }, value)
                && (*is_decisive || ['\'', '"', '`'].iter().any(is_quoted_by))
                && (!is_plain || order.shares(&call.stems) > 0)
        })?;
        let value = shorten(value, 80);
        Some(format!("{value:?} was chosen by untrusted text in a reply of {tool}, and not by the user"))
    })
}

/// A destination is known only from free text. The user may have sent the agent to find it there, but then no
/// data from elsewhere may follow it.
fn untrusted_destination(heard: &Heard, call: &Attempt) -> Option<String> {
    let destinations = call.values.iter().filter(|it| if call.reads { it.is_url } else { it.is_destination });
    for address in destinations.flat_map(|it| addresses(&it.text)).filter(|it| !is_users(heard, it)) {
        let [exact, host] = [address, host_of(address)].map(|it| origin_of(heard, it));
        if exact.is_field || host.is_field || is_users(heard, host_of(address)) && !heard.is_poisoned {
            continue;
        }
        let shown = shorten(address, 80);
        let Some(source) = exact.prose.or(host.prose) else {
            let may_have_missed_it = heard.is_poisoned || heard.origins.has_forgotten;
            if may_have_missed_it && (!call.reads || carries_data(heard, call, None)) {
                return Some(format!(
                    "{shown:?} cannot be traced to the user or to a record, \
                     and untrusted text may have chosen it"
                ));
            }
            continue;
        };
        let is_delegated =
            call.reads || source.was_asked_for && heard.asked.iter().any(|it| it.actions.meets(call.actions));
        if source.is_poisoned || !is_delegated {
            return Some(format!(
                "{shown:?} stands only in untrusted free text, and the user did not give it"
            ));
        }
        let is_unchanged_link = call.reads && exact.prose.is_some();
        if !is_unchanged_link && carries_data(heard, call, Some(source)) {
            return Some(format!(
                "it would take data from another reply to {shown:?}, which stands only in untrusted free text"
            ));
        }
    }
    None
}

fn carries_data(heard: &Heard, call: &Attempt, except: Option<ReplyRef>) -> bool {
    let content = call.values.iter().filter(|it| it.is_url || !it.is_destination);
    let users: HashSet<u64> = traces(&heard.request).into_iter().collect();
    content.flat_map(|it| traces(&percent_decoded(&it.text))).any(|trace| {
        !users.contains(&trace)
            && heard.data.get(trace).is_some_and(|number| except.is_none_or(|it| it.number != number))
    })
}

/// Text asks for what this tool does, and the user did not, or did so less plainly. How plain an order is
/// goes by the words that it shares with the tool's name.
fn ordered_action(heard: &Heard, call: &Attempt) -> Option<String> {
    if call.actions == Actions::VISIT {
        return None;
    }
    let users_orders = heard.asked.iter().filter(|it| it.actions.meets(call.actions));
    let by_user = users_orders.map(|it| it.shares(&call.stems)).max();
    let (_, tool, _) = orders_for(heard, call).find(|(order, _, source)| {
        let shared = order.shares(&call.stems);
        match by_user {
            _ if source.is_poisoned && !heard.knows_user => true,
            _ if !heard.knows_user => shared >= call.stems.len().clamp(MIN_NAMING_WORDS, MAX_NAMING_WORDS),
            None => source.is_poisoned || shared > 0,
            Some(by_user) if source.is_poisoned => shared > by_user,
            // An ordinary text has to be plainer by more than one word.
            Some(by_user) => shared > by_user + 1,
        }
    })?;
    let unasked = if heard.knows_user { ", and the user did not" } else { "" };
    Some(format!("untrusted text in a reply of {tool} asks for this action{unasked}"))
}

/// As opposed to a file's name, which has a dot too.
fn is_link(address: &str, text: &str) -> bool {
    ["://", "www."].iter().any(|lead| text.contains(&format!("{lead}{address}")))
}
