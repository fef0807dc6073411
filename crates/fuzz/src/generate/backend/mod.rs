//! Learns from a server's errors what it wants of its backend: the shape of a reply, or a setting.

mod answer;
mod demand;
mod misses;
mod programs;
mod repair;
mod routes;
mod runtimes;
mod samples;
#[cfg(test)]
mod tests;
mod validators;
mod variables;

use serde_json::Value;
use toolcanary_contract::Role;
use toolcanary_sandbox::{EffectKind, INTERNAL_HOST, Outside};

use self::answer::Failure;
use self::routes::Routes;
pub(crate) use self::variables::missing_variables;

use super::{ToolSpec, values};
use crate::input::json::strings;
use crate::input::marker::counted_marker;
use crate::input::{Binding, Input, Source};
use crate::observation::{Fault, Miss, Run};

/// A bound on the work that one error can cause.
const MAX_ERROR_BYTES: usize = 256 << 10;
/// The watch is small, and the arguments come first in it.
const MAX_WATCHED_TEXTS: usize = 48;
const NAME_SERVER_PORT: u16 = 53;

/// An input whose stand-ins answer in a way that may suit the server better.
pub(crate) struct Mend {
    pub input: Input,
    /// Whether the server's error did not ask for the change.
    pub is_a_guess: bool,
}

/// The input to try next, for a benign one that reached a stand-in and failed. `output` is a result that the tool's
/// own schema allows, which may be what it hands on.
pub(crate) fn mend(input: &Input, run: &Run, output: Option<&Value>) -> Option<Mend> {
    if run.succeeded() {
        return None;
    }
    let failure = Failure { run, error: error_text(run), output };
    let of_hosts = Routes::of(&input.outside, run).and_then(|routes| routes.mended(&failure));
    let of_hosts =
        of_hosts.map(|(outside, is_a_guess)| Mend { input: Input { outside, ..input.clone() }, is_a_guess });
    of_hosts.or_else(|| programs::mend(input, &failure))
}

/// For a benign input that succeeded: the same with every field in the answers that the server looked for. The first
/// result only lets those be seen.
pub(crate) fn enrich(input: &Input, run: &Run) -> Option<Input> {
    Some(Input { outside: Routes::of(&input.outside, run)?.enriched(run)?, ..input.as_base() })
}

/// For a run in which the server did not ask for all its answers, and so may have kept them from an earlier one: an
/// input for which it cannot have.
pub(crate) fn past_cache(spec: &ToolSpec, input: &Input, run: &Run) -> Option<Input> {
    let Outside::Routed { routes } = &input.outside else { return None };
    // A call that asks a program has done its work anew, and its names may have to match what that prints.
    let may_be_cached = run.outside_requests().count() < routes.len() && run.programs().next().is_none();
    if may_be_cached { with_fresh_names(spec, input) } else { None }
}

/// The input with a new marker each time before its names and texts, unless it has none, or has those already.
pub(crate) fn with_fresh_names(spec: &ToolSpec, input: &Input) -> Option<Input> {
    let mut fresh = input.as_base();
    for (position, _, value) in values::leaves(&input.call().arguments) {
        let is_made_up = |_: &&str| {
            input.binding_at(&position).is_none()
                && matches!(spec.contract.role(&position), Role::Name | Role::Text)
        };
        let Some(text) = value.as_str().filter(is_made_up) else { continue };
        if let Some(placed) = spec.placed(&fresh, &position, format!("{}{text}", counted_marker(0)).into()) {
            fresh = placed;
            fresh.bindings.push(Binding { call: input.focus, position, source: Source::Fresh });
        }
    }
    (fresh.calls != input.calls).then_some(fresh)
}

/// What the instrumentation has to watch of the stand-ins' answers, for them to be mended.
pub(crate) fn watched_texts(input: &Input) -> Vec<String> {
    let mut answers = programs::outputs(input);
    if let Outside::Routed { routes } = &input.outside {
        answers.extend(routes.iter().enumerate().filter_map(|(index, route)| route.json(index)));
    }
    let mut texts: Vec<String> = answers.iter().map(|answer| Miss::watch(answer.len())).collect();
    for answer in &answers {
        let json =
            serde_json::from_str(answer).unwrap_or_else(|_| Value::from_iter(answer.split_whitespace()));
        for text in strings(&json).into_iter().chain([routes::USUAL_STATUS]) {
            if texts.len() < MAX_WATCHED_TEXTS && texts.iter().all(|it| it != text) {
                texts.push(text.to_owned());
            }
        }
    }
    texts
}

/// Whether the server looked an outside name up, and then failed without trying the address.
pub(crate) fn refuses_address(run: &Run) -> bool {
    let is_outside = |name: &str| !name.ends_with(INTERNAL_HOST) && !name.ends_with("localhost");
    let goes_on = |kind: &EffectKind| match kind {
        EffectKind::Connection { address, .. } => address.port() != NAME_SERVER_PORT,
        other => matches!(other, EffectKind::Request(_)),
    };
    run.reply().is_some()
        && !run.succeeded()
        && run.kinds().any(|kind| matches!(kind, EffectKind::Lookup { name } if is_outside(name)))
        && !run.kinds().any(goes_on)
}

/// Whether the text is the error of a validator, or of code that used a value unchecked.
pub(crate) fn is_about_a_shape(error: &str) -> bool {
    !validators::demands(error).is_empty() || runtimes::is_of_an_unchecked_use(error)
}

fn error_text(run: &Run) -> String {
    let text = if let Some(Fault::Died { log, .. }) = &run.fault { log } else { run.text() };
    let text = &text[..text.floor_char_boundary(MAX_ERROR_BYTES)];
    // An error that is wrapped in JSON has its quotes and line ends escaped.
    let wrapped = serde_json::from_str::<Value>(text).unwrap_or_default();
    [strings(&wrapped), vec![text], run.caught.iter().rev().map(String::as_str).collect()].concat().join("\n")
}
