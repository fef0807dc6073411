//! Calls each tool of an HTTP server with no credential, and where that is refused, tries the ways past a gate.

use std::collections::{BTreeMap, BTreeSet};

use data_encoding::BASE64URL_NOPAD;
use serde_json::json;

use super::Lesson;
use crate::checks::{STRANGER, is_turned_away};
use crate::generate::TargetEnv;
use crate::generate::headers::scheme_of;
use crate::generate::surface::is_a_credential;
use crate::input::marker::new_marker;
use crate::input::{Caller, Input, Rng};
use crate::observation::{Exposure, Outlet, Secret};
use crate::search::targets::Targets;

/// A gate is mostly the same for all tools, so the ways past it are tried on a few.
const MAX_GATED_TOOLS: usize = 3;

#[derive(Default)]
pub(super) struct StrangerJob {
    /// The tools that a stranger has called, each with whether it was known to use a secret by then.
    called: BTreeSet<(usize, bool)>,
    gated: BTreeSet<usize>,
}

impl StrangerJob {
    pub fn learn(&mut self, targets: &mut Targets, Lesson { tool, input, run }: Lesson, rng: &mut Rng) {
        let env = targets.env.clone();
        if !env.is_over_http {
            return;
        }
        let sent = run.exposures.iter().filter_map(|exposure| match exposure {
            Exposure { secret: Secret::Given(name), outlet: Outlet::Sent(_) } => Some(name.to_lowercase()),
            _ => None,
        });
        let (forwarded, own): (Vec<_>, Vec<_>) =
            sent.partition(|name| env.credentials.iter().any(|it| name.rsplit(':').next() == Some(it)));
        targets.facts.forwards_credential |= !forwarded.is_empty();
        let state = &mut targets.tools[tool];
        let marker = new_marker(rng);
        let probed = |input: &Input| Input {
            probe: Some(STRANGER.probe_without_payload(marker.clone())),
            ..input.as_base()
        };
        let is_ordinary = input.probe.is_none() && input.ends_with_focus() && run.fault.is_none();
        let is_worth_a_call =
            !own.is_empty() || !env.credentials.is_empty() && !self.called.contains(&(tool, true));
        if is_ordinary && is_worth_a_call && self.called.insert((tool, !own.is_empty())) {
            let mut input = probed(input);
            input.calls[input.focus].caller = Caller::STRANGER;
            return state.follow_up([input]);
        }
        // A tool's own refusal is a gate only if it serves the run's own client.
        let meets_a_gate = input.call().caller == Caller::STRANGER
            && is_turned_away(run, input.focus)
            && (run.http_errors.contains_key(&input.focus) || state.has_succeeded());
        let has_room = self.gated.len() < MAX_GATED_TOOLS || state.spec.is_derived();
        if meets_a_gate && has_room && self.gated.insert(tool) {
            state.test_rule(ways_in(&env, &marker).into_iter().map(|caller| {
                let mut input = probed(input);
                input.focus = input.repeat(input.focus, caller);
                input
            }));
        }
    }
}

fn ways_in(env: &TargetEnv, marker: &str) -> Vec<Caller> {
    let encoded = |part: serde_json::Value| BASE64URL_NOPAD.encode(part.to_string().as_bytes());
    let claims = encoded(json!({"sub": marker, "exp": 4_102_444_800_u64}));
    let unsigned =
        format!("{}.{claims}.{}", encoded(json!({"alg": "HS256", "typ": "JWT"})), encoded(marker.into()));
    let mut callers = Vec::new();
    for name in &env.surface.headers {
        let values = if is_a_credential(name) {
            vec![marker, &unsigned]
        } else {
            vec![marker, "true", "127.0.0.1", "localhost"]
        };
        for value in values {
            let headers = BTreeMap::from([(name.clone(), format!("{}{value}", scheme_of(name)))]);
            callers.push(Caller::Client { is_signed_in: false, headers, path: None });
        }
    }
    let at = |path: &String| Caller::Client {
        is_signed_in: false,
        headers: BTreeMap::new(),
        path: Some(path.clone()),
    };
    callers.into_iter().chain(env.surface.endpoints.iter().map(at)).collect()
}
