//! Learns from a server's errors what it wants of its backend: the shape of a reply, or a setting.

mod demand;
mod repair;
mod runtimes;
mod samples;
#[cfg(test)]
mod tests;
mod validators;
mod variables;

use serde_json::Value;
use toolcanary_sandbox::{EffectKind, INTERNAL_HOST, Outside};
use toolcanary_text::pattern;

pub(crate) use self::variables::missing_variables;
use crate::input::json::strings;
use crate::observation::{Fault, Run};

// Bounds on the work that one error can cause.
const MAX_ERROR_BYTES: usize = 256 << 10;
const MAX_DEMANDS: usize = 400;
const MAX_BODY_BYTES: usize = 64 << 10;
/// Well within what a saved finding can be read back with.
const MAX_BODY_DEPTH: usize = 24;

/// The reply to try next, for a benign call that reached the stand-in and failed.
///
/// Calling it again with its own result comes to `None`, whatever the server says: a value is only
/// ever replaced by one of a higher rank, and the body's size is capped.
pub(crate) fn mend(current: &Outside, run: &Run) -> Option<Outside> {
    if run.succeeded() {
        return None;
    }
    let request = run.outside_requests().last()?;
    let before = match current {
        Outside::Plausible => Outside::plausible_body(),
        Outside::Shaped { body } => body.clone(),
        _ => return None,
    };
    let error = error_text(run);
    let mut demands = validators::demands(&error);
    if demands.is_empty() {
        demands.extend(runtimes::demand(&error, &request.target));
    }
    let mut body = before.clone();
    for demand in demands.iter().take(MAX_DEMANDS) {
        repair::meet(&mut body, demand);
        if depth(&body) > MAX_BODY_DEPTH || body.to_string().len() > MAX_BODY_BYTES {
            return None;
        }
    }
    let was_not_json = current.is_plausible() && runtimes::is_about_json_syntax(&error);
    (body != before || was_not_json).then_some(Outside::Shaped { body })
}

/// Whether the server looked an outside name up, and then declined the address as loopback or private.
pub(crate) fn refuses_loopback(run: &Run) -> bool {
    let is_outside = |name: &str| !name.ends_with(INTERNAL_HOST) && !name.ends_with("localhost");
    !run.succeeded()
        && run.kinds().any(|kind| matches!(kind, EffectKind::Lookup { name } if is_outside(name)))
        && !run.reached_outside()
        && pattern!(
            r"(?ix) loopback | \bssrf\b | non-?(public|global|routable) | not\ (an?\ )?(public|global)
            | \b(private|internal|local|reserved|restricted|blocked|disallowed|forbidden)\b
              [[:word:]\ /,-]{0,30}\b(ip|address|network|range|host)
            | \b(ip|address|127\.[\d.]+)\b.{0,60}\b(private|not\ allowed|blocked|denied|forbidden)"
        )
        .is_match(&error_text(run))
}

fn error_text(run: &Run) -> String {
    let text = if let Some(Fault::Died { log, .. }) = &run.fault { log } else { run.text() };
    let text = &text[..text.floor_char_boundary(MAX_ERROR_BYTES)];
    // An error that is wrapped in JSON has its quotes and line ends escaped.
    let wrapped = serde_json::from_str::<Value>(text).unwrap_or_default();
    [strings(&wrapped), vec![text]].concat().join("\n")
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or_default(),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or_default(),
        _ => 0,
    }
}
