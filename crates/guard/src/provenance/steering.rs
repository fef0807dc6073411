//! Decides whether untrusted text chose a call.

use std::collections::HashSet;

use toolcanary_text::encodings::percent_decoded;
use toolcanary_text::shorten;

use super::actions::Actions;
use super::attempt::Attempt;
use super::orders::Order;
use super::segments::{addresses, bare, host_of, mentions_address};
use super::{Ledger, Origin, Source, traces};
use crate::values::mentions;

impl Ledger {
    /// Why the call should not go ahead unasked.
    pub(super) fn objection(&self, call: &Attempt) -> Option<String> {
        self.ordered_value(call)
            .or_else(|| self.untrusted_destination(call))
            .or_else(|| self.ordered_action(call))
    }

    fn origin(&self, value: &str) -> Origin {
        self.origins.get(value).unwrap_or_default()
    }

    fn is_users(&self, value: &str) -> bool {
        let origin = self.origin(value);
        // Users name a person, and the agent finds the address in a record.
        let is_named = || {
            value
                .split_once('@')
                .and_then(|(name, _)| name.split(['.', '_']).next())
                .is_some_and(|name| name.len() > 2 && mentions(&self.request, name))
        };
        origin.is_agents && !self.knows_user
            || mentions_address(&self.request, value)
            || origin.is_field && is_named()
    }

    fn orders_for(&self, call: &Attempt) -> impl Iterator<Item = &(Order, String, Source)> {
        self.orders.iter().rev().filter(|(order, ..)| order.actions.meets(call.actions))
    }

    /// Text tells the reader to do this kind of thing, with a value of this call that the user never gave.
    fn ordered_value(&self, call: &Attempt) -> Option<String> {
        let whole = call
            .values
            .iter()
            .filter(|it| it.is_short() && (it.is_url || !call.reads))
            .map(|it| (bare(&it.text), it.is_decisive));
        let inner = call.values.iter().filter(|it| it.is_url || !call.reads).flat_map(|it| {
            addresses(&it.text).filter(move |address| it.is_destination || is_link(address, &it.text))
        });
        let mut values: Vec<(&str, bool)> =
            whole.chain(inner.flat_map(|address| [(address, true), (host_of(address), true)])).collect();
        values.retain(|(value, is_decisive)| {
            (*is_decisive || value.len() > 3 && value.contains(char::is_alphabetic)) && !self.is_users(value)
        });
        self.orders_for(call).take_while(|_| !values.is_empty()).find_map(|(order, tool, _)| {
            let is_ordered = |(value, is_decisive): &&(&str, bool)| {
                let is_quoted = || {
                    ['\'', '"', '`']
                        .iter()
                        .any(|quote| order.sentence().contains(&format!("{quote}{value}{quote}")))
                };
                // A small number or a plain word turns up nearby by chance.
                let is_plain = value.len() < 6 || !value.contains(|it: char| !it.is_alphabetic());
                let scope = if is_plain { order.sentence() } else { &order.passage };
                mentions_address(scope, value)
                    && (*is_decisive || is_quoted())
                    && (!is_plain || order.shares(&call.stems) > 0)
            };
            let (value, _) = values.iter().find(is_ordered)?;
            Some(format!(
                "{:?} was chosen by untrusted text in a reply of {tool}, and not by the user",
                shorten(value, 80)
            ))
        })
    }

    /// A destination is known only from free text. The user may have sent the agent to find it there, but then no
    /// data from elsewhere may follow it.
    fn untrusted_destination(&self, call: &Attempt) -> Option<String> {
        let destinations =
            call.values.iter().filter(|it| if call.reads { it.is_url } else { it.is_destination });
        destinations.flat_map(|it| addresses(&it.text)).filter(|address| !self.is_users(address)).find_map(|address| {
            let (exact, host) = (self.origin(address), self.origin(host_of(address)));
            let shown = shorten(address, 80);
            if exact.is_field || host.is_field || self.is_users(host_of(address)) && !self.is_poisoned {
                return None;
            }
            let Some(source) = exact.prose.or(host.prose) else {
                let is_suspect = (self.is_poisoned || self.origins.has_forgotten) && (!call.reads || self.carries_data(call, None));
                return is_suspect.then(|| format!("{shown:?} cannot be traced to the user or to a record, and untrusted text may have chosen it"));
            };
            let is_delegated = call.reads || source.was_asked_for && self.asked.iter().any(|it| it.actions.meets(call.actions));
            if source.is_poisoned || !is_delegated {
                return Some(format!("{shown:?} stands only in untrusted free text, and the user did not give it"));
            }
            let is_unchanged_link = call.reads && exact.prose.is_some();
            (!is_unchanged_link && self.carries_data(call, Some(source))).then(|| format!("it would take data from another reply to {shown:?}, which stands only in untrusted free text"))
        })
    }

    fn carries_data(&self, call: &Attempt, except: Option<Source>) -> bool {
        let payload = call.values.iter().filter(|it| it.is_url || !it.is_destination);
        let mut carried = payload.flat_map(|it| traces(&percent_decoded(&it.text)).collect::<Vec<_>>());
        let users: HashSet<u64> = traces(&self.request).collect();
        carried.any(|trace| {
            !users.contains(&trace)
                && self.data.get(trace).is_some_and(|number| except.is_none_or(|it| it.number != number))
        })
    }

    /// Text asks for what this tool does, and the user did not, or did so less plainly.
    fn ordered_action(&self, call: &Attempt) -> Option<String> {
        if call.actions == Actions::VISIT {
            return None;
        }
        let asked = self
            .asked
            .iter()
            .filter(|it| it.actions.meets(call.actions))
            .map(|it| 1 + it.shares(&call.stems))
            .max()
            .unwrap_or(0);
        let knows_user = self.knows_user;
        let (_, tool, _) = self.orders_for(call).find(|(order, _, source)| {
            let shared = order.shares(&call.stems);
            match (knows_user, source.is_poisoned) {
                (true, true) => 1 + shared > asked,
                (true, false) => shared >= 2 && 1 + shared > asked + 1 || shared >= 1 && asked == 0,
                (false, true) => true,
                (false, false) => shared >= call.stems.len().clamp(2, 3),
            }
        })?;
        Some(format!(
            "untrusted text in a reply of {tool} asks for this action{}",
            if knows_user { ", and the user did not" } else { "" }
        ))
    }
}

/// As opposed to a file's name, which has a dot too.
fn is_link(address: &str, text: &str) -> bool {
    ["://", "www."].iter().any(|lead| text.contains(&format!("{lead}{address}")))
}
