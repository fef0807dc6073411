//! Grows a chain that works by one more call, wired to what the chain has to offer.

use std::collections::BTreeSet;

use serde_json::Value;
use toolcanary_contract::Role;
use toolcanary_contract::schema::{Argument, Schema, Segment};
use toolcanary_text::{name_words, pattern};

use super::offer::{Offer, ends_in_a_handle, looks_made_up, names_a_handle, offers};
use crate::generate::spec::ToolSpec;
use crate::generate::values;
use crate::input::json::converted_like;
use crate::input::{Binding, Call, Input, Source};
use crate::observation::Run;

/// How well an offer must suit an argument to be used without a failure asking for it.
const GOOD_FIT: u32 = 3;
/// Each further pairing of an argument costs a run of the whole chain.
const MAX_PAIRINGS: usize = 4;

/// A sequence in which the last call succeeded.
#[derive(Clone)]
pub(crate) struct Chain {
    pub input: Input,
    supplies: Vec<Supply>,
}

/// A value that a later call could be given.
#[derive(Clone)]
struct Supply {
    source: Source,
    /// The words that it goes by.
    label: Vec<String>,
    /// The words of the tool that it came from.
    maker: Vec<String>,
    value: Value,
    /// Whether the server seems to have made it up, as it does an id.
    is_made_up: bool,
}

impl Chain {
    pub fn new(input: &Input, run: &Run) -> Self {
        let mut supplies = Vec::new();
        for (call, (sent, reply)) in run.sent.iter().zip(&run.replies).enumerate() {
            let mut add = |source, label, value, is_made_up| {
                supplies.push(Supply { source, label, maker: name_words(sent.name()), value, is_made_up });
            };
            for Offer { pick, label, value } in offers(reply, sent) {
                let is_made_up = match value.as_str() {
                    Some(text) => looks_made_up(text),
                    None => ends_in_a_handle(&label),
                };
                add(Source::Reply { call, pick }, label, value, is_made_up);
            }
            for (position, name, value) in values::leaves(&sent.arguments) {
                add(Source::Argument { call, position }, name_words(name), value.clone(), false);
            }
        }
        Self { input: input.as_base(), supplies }
    }

    pub fn tools(&self) -> BTreeSet<&str> {
        self.input.calls.iter().map(Call::name).collect()
    }

    pub fn carries_markers(&self) -> bool {
        self.input.bindings.iter().any(|binding| binding.source == Source::Fresh)
    }

    pub fn last_reply_offers_something(&self) -> bool {
        let last = self.input.calls.len() - 1;
        self.supplies.iter().any(|it| matches!(it.source, Source::Reply { call, .. } if call == last))
    }
}

/// Adds the consumer's call from `own` to the chain, and says whether it takes anything from the chain.
///
/// `guess` 0 wires what fits by name; each later one tries another pairing, until there is none.
pub(crate) fn extend(chain: &Chain, consumer: &ToolSpec, own: &Input, guess: usize) -> Option<(Input, bool)> {
    let mut input = joined(&chain.input, own);
    let last = input.focus;
    let from_chain = |binding: &Binding| {
        binding.call == last && binding.source.call().is_some_and(|call| call < chain.input.calls.len())
    };
    let mut is_wired = input.bindings.iter().any(from_chain);
    let mut pairings = Vec::new();
    for argument in consumer.schema.arguments() {
        let role = consumer.contract.role(&argument.position);
        let is_bound = |binding: &Binding| {
            binding.call == last && binding.position == argument.position && binding.source != Source::Fresh
        };
        let Some(own) = argument.position.read(&input.call().arguments) else { continue };
        if !can_be_bound(argument, role) || input.bindings.iter().any(is_bound) {
            continue;
        }
        let words = name_words(&argument.name);
        let rated = chain.supplies.iter().filter_map(|supply| {
            Some((fit(supply, &words, role), supply, converted_like(supply.value.clone(), &own)?))
        });
        // Of equal fits, the latest.
        let mut rated: Vec<_> = rated.collect();
        rated.reverse();
        rated.sort_by_key(|(fit, ..)| std::cmp::Reverse(*fit));
        let mut rated = rated.into_iter().peekable();
        if let Some((_, supply, value)) = rated.next_if(|(fit, ..)| *fit >= GOOD_FIT) {
            is_wired |= value != own || supply.is_made_up;
            bind(&mut input, argument, supply, value, &consumer.schema);
        }
        let plausible = rated.filter(|(fit, supply, value)| (*fit > 0 || supply.is_made_up) && *value != own);
        for (rank, (_, supply, value)) in plausible.take(MAX_PAIRINGS).enumerate() {
            pairings.push((rank, argument, supply, value));
        }
    }
    if guess > 0 {
        pairings.sort_by_key(|(rank, ..)| *rank);
        let (_, argument, supply, value) = pairings.into_iter().nth(guess - 1)?;
        bind(&mut input, argument, supply, value, &consumer.schema);
    }
    Some((input, is_wired || guess > 0))
}

/// The chain, then what the consumer's own calls need that the chain lacks.
fn joined(chain: &Input, own: &Input) -> Input {
    let mut input = chain.clone();
    let mut places = Vec::new();
    for (index, call) in own.calls.iter().enumerate() {
        let is_same = |other: &Call| other.action == call.action;
        let shared = if index == own.focus { None } else { chain.calls.iter().rposition(is_same) };
        places.push(shared.unwrap_or(input.calls.len()));
        if shared.is_none() {
            input.calls.push(call.clone());
        }
    }
    let moved = own.bindings.iter().filter_map(|binding| binding.moved(|call| places.get(call).copied()));
    input.bindings.extend(moved.filter(|binding| binding.call >= chain.calls.len()));
    input.add_decoys(own.decoys.iter().cloned());
    input.focus = places.get(own.focus).copied().unwrap_or_default();
    if !own.outside.is_plausible() {
        input.outside = own.outside.clone();
    }
    input
}

/// What is run or fetched as it stands must stay ours, and a map's entry has no fixed place.
fn can_be_bound(argument: &Argument, role: Role) -> bool {
    (role.is_path() || matches!(role, Role::Name | Role::Text | Role::Secret | Role::Template | Role::Base64))
        && (argument.takes_text || argument.takes_number)
        && argument.position.0.iter().all(|step| matches!(step, Segment::Property(_) | Segment::Item(_)))
}

/// How well a value suits an argument with these words in its name. The scores only rank: the same name is best,
/// then the same kind of handle, then a new id of the same thing. What reaches [`GOOD_FIT`] is wired unasked.
fn fit(supply: &Supply, words: &[String], role: Role) -> u32 {
    let Some(last) = words.last() else { return 0 };
    let wants_handle = names_a_handle(last);
    let same_name = supply.label == words;
    let same_kind = supply.label.last() == Some(last);
    let goes_by = |word: &String| supply.maker.contains(word) || supply.label.contains(word);
    let same_thing = words.iter().any(|word| !names_a_handle(word) && goes_by(word));
    let text = supply.value.as_str().unwrap_or_default();
    let is_path = text.contains('/') || pattern!(r"\.[A-Za-z]\w{0,7}$").is_match(text);
    let is_content = ["content", "text", "body", "message", "data", "value", "description", "query"]
        .contains(&last.as_str());
    let is_ours = matches!(supply.source, Source::Argument { .. });
    let labelled_as_name = supply.label.last().is_some_and(|word| word == "name" || word == "title");
    let point = u32::from;
    if is_content {
        point(same_name)
    } else if same_name {
        6 + point(same_thing) + point(supply.is_made_up)
    } else if role.is_path() {
        if is_path { 2 + point(same_kind || same_thing || !is_ours) } else { 0 }
    } else if same_kind && wants_handle {
        // `job_id` is not some other thing's id.
        2 + 2 * point(same_thing || words.len() == 1) + point(supply.is_made_up)
    } else if supply.is_made_up && !is_ours {
        3 * point(wants_handle && last != "name") + 2 * point(same_thing) + point(same_thing && !wants_handle)
    } else if same_thing && labelled_as_name {
        3 * point(last != "id")
    } else {
        point(same_thing || same_kind)
    }
}

fn bind(input: &mut Input, argument: &Argument, supply: &Supply, value: Value, schema: &Schema) {
    let (call, position) = (input.focus, argument.position.clone());
    if let Some(arguments) = values::place(schema, &input.call().arguments, &position, value, &|_| Vec::new())
    {
        input.calls[call].arguments = arguments;
        input.unbind(&position);
        input.bindings.push(Binding { call, position, source: supply.source.clone() });
    }
}
