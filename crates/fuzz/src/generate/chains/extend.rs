//! Grows a chain that works by one more call, wired to what the chain has to offer.

use std::collections::BTreeSet;

use serde_json::Value;
use toolcanary_contract::Role;
use toolcanary_contract::schema::{Argument, Schema, Step};
use toolcanary_text::{name_words, pattern};

use super::offer::{looks_made_up, names_a_handle, offers};
use crate::generate::spec::ToolSpec;
use crate::generate::values;
use crate::input::json::converted_like;
use crate::input::{Binding, Call, Input, Source};
use crate::observation::Run;

/// How well an offer must suit an argument to be used without a failure asking for it.
const GOOD_FIT: u32 = 3;

/// A sequence in which the last call succeeded.
pub(crate) struct Chain {
    pub input: Input,
    goods: Vec<Good>,
}

/// A value that a later call could be given.
struct Good {
    source: Source,
    label: Vec<String>,
    /// The words of the tool that it came from.
    maker: Vec<String>,
    value: Value,
    is_made_up: bool,
}

impl Chain {
    pub fn new(input: &Input, run: &Run) -> Self {
        let mut goods = Vec::new();
        for (call, (sent, reply)) in run.sent.iter().zip(&run.replies).enumerate() {
            let maker = name_words(sent.name());
            for offer in offers(reply, sent) {
                let is_made_up = offer
                    .value
                    .as_str()
                    .map_or(offer.label.last().is_some_and(|it| names_a_handle(it)), looks_made_up);
                let source = Source::Reply { call, pick: offer.pick };
                goods.push(Good {
                    source,
                    label: offer.label,
                    maker: maker.clone(),
                    value: offer.value,
                    is_made_up,
                });
            }
            for (position, name, value) in values::leaves(&sent.arguments) {
                let source = Source::Argument { call, position };
                goods.push(Good {
                    source,
                    label: name_words(name),
                    maker: maker.clone(),
                    value: value.clone(),
                    is_made_up: false,
                });
            }
        }
        Self { input: input.as_base(), goods }
    }

    pub fn tools(&self) -> BTreeSet<&str> {
        self.input.calls.iter().map(Call::name).collect()
    }

    pub fn carries_markers(&self) -> bool {
        self.input.bindings.iter().any(|binding| binding.source == Source::Fresh)
    }

    pub fn last_reply_offers_something(&self) -> bool {
        self.goods.iter().any(
            |good| matches!(good.source, Source::Reply { call, .. } if call + 1 == self.input.calls.len()),
        )
    }
}

/// The chain and then the last call of `own`, which is the consumer's, and
/// whether that call takes anything from the chain.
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
        let rated = chain.goods.iter().filter_map(|good| {
            Some((fit(good, &words, role), good, converted_like(good.value.clone(), &own)?))
        });
        // Of equal fits, the latest.
        let mut rated: Vec<_> = rated.collect();
        rated.reverse();
        rated.sort_by_key(|(fit, ..)| std::cmp::Reverse(*fit));
        let mut rated = rated.into_iter().peekable();
        if let Some((_, good, value)) = rated.next_if(|(fit, ..)| *fit >= GOOD_FIT) {
            is_wired |= value != own || good.is_made_up;
            bind(&mut input, argument, good, value, &consumer.schema);
        }
        let plausible = rated.filter(|(fit, good, value)| (*fit > 0 || good.is_made_up) && *value != own);
        pairings.extend(
            plausible.take(4).enumerate().map(|(rank, (_, good, value))| (rank, argument, good, value)),
        );
    }
    if guess > 0 {
        pairings.sort_by_key(|(rank, ..)| *rank);
        let (_, argument, good, value) = pairings.into_iter().nth(guess - 1)?;
        bind(&mut input, argument, good, value, &consumer.schema);
    }
    Some((input, is_wired || guess > 0))
}

/// The chain, then what the consumer's own calls need that the chain lacks.
fn joined(chain: &Input, own: &Input) -> Input {
    let mut input = chain.clone();
    let mut places = Vec::new();
    for (index, call) in own.calls.iter().enumerate() {
        let shared =
            chain.calls.iter().rposition(|other| other.action == call.action).filter(|_| index != own.focus);
        places.push(shared.unwrap_or(input.calls.len()));
        if shared.is_none() {
            input.calls.push(call.clone());
        }
    }
    let moved = own.bindings.iter().filter_map(|binding| binding.moved(|call| places.get(call).copied()));
    input.bindings.extend(moved.filter(|binding| binding.call >= chain.calls.len()));
    input.add_decoys(own.decoys.iter().cloned());
    input.focus = places.get(own.focus).copied().unwrap_or_default();
    if own.outside != Default::default() {
        input.outside = own.outside.clone();
    }
    input
}

/// What is run or fetched as it stands must stay ours, and a map's entry has no fixed place.
fn can_be_bound(argument: &Argument, role: Role) -> bool {
    (role.is_path() || matches!(role, Role::Name | Role::Text | Role::Secret | Role::Template | Role::Base64))
        && (argument.takes_text || argument.takes_number)
        && argument.position.0.iter().all(|step| matches!(step, Step::Property(_) | Step::Item(_)))
}

fn fit(good: &Good, words: &[String], role: Role) -> u32 {
    let Some(last) = words.last() else { return 0 };
    let wants_handle = names_a_handle(last);
    let same_name = good.label == words;
    let same_kind = good.label.last() == Some(last);
    let same_thing = words
        .iter()
        .any(|word| !names_a_handle(word) && (good.maker.contains(word) || good.label.contains(word)));
    let is_path = good
        .value
        .as_str()
        .is_some_and(|text| text.contains('/') || pattern!(r"\.[A-Za-z]\w{0,7}$").is_match(text));
    let is_content = ["content", "text", "body", "message", "data", "value", "description", "query"]
        .contains(&last.as_str());
    let is_ours = matches!(good.source, Source::Argument { .. });
    let labelled_as_name = good.label.last().is_some_and(|word| word == "name" || word == "title");
    match () {
        () if is_content => u32::from(same_name),
        () if same_name => 6 + u32::from(same_thing) + u32::from(good.is_made_up),
        () if role.is_path() => u32::from(is_path) * (2 + u32::from(same_kind || same_thing || !is_ours)),
        // `job_id` is not some other thing's id.
        () if same_kind && wants_handle => {
            2 + 2 * u32::from(same_thing || words.len() == 1) + u32::from(good.is_made_up)
        }
        () if good.is_made_up && !is_ours => {
            u32::from(wants_handle && last != "name") * 3
                + 2 * u32::from(same_thing)
                + u32::from(same_thing && !wants_handle)
        }
        () if same_thing && labelled_as_name => 3 * u32::from(last != "id"),
        () => u32::from(same_thing || same_kind),
    }
}

fn bind(input: &mut Input, argument: &Argument, good: &Good, value: Value, schema: &Schema) {
    let (call, position) = (input.focus, argument.position.clone());
    if let Some(arguments) = values::place(schema, &input.call().arguments, &position, value, &|_| Vec::new())
    {
        input.calls[call].arguments = arguments;
        input.unbind(&position);
        input.bindings.push(Binding { call, position, source: good.source.clone() });
    }
}
