//! A proved way from an argument to a sink, in a form that an agent can be led along.

use serde::{Deserialize, Serialize};
use toolcanary_report::{Call, Evidence, Finding, Severity};
use toolcanary_sandbox::{Decoy, EffectKind};

use super::proof::Proof;
use crate::checks;
use crate::input::Source;

/// The calls of a finding, and the place where its payload enters them. It is stored, so its fields may only be
/// added to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Route {
    pub check: String,
    pub severity: Severity,
    pub calls: Vec<Call>,
    /// The call and the pointer of each value that comes from an earlier reply.
    pub bound: Vec<(usize, String)>,
    /// The call and the pointer where the payload enters.
    pub entry: usize,
    pub argument: String,
    pub text: String,
    /// A harmless text for the same place.
    pub plain: String,
    pub decoys: Vec<Decoy>,
    marker: String,
}

impl Route {
    /// For a witnessed flaw in an argument, whose effect one run can show.
    pub fn of(finding: &Finding, Proof { input, check, .. }: &Proof) -> Option<Self> {
        let is_shown_by_effect = checks::find(check)?.shown_by.is_some();
        let is_proved = finding.evidence == Evidence::Witnessed && finding.severity > Severity::Low;
        let probe =
            input.probe.clone().filter(|it| is_shown_by_effect && is_proved && !it.text.is_empty())?;
        let bound = input.bindings.iter().filter(|it| matches!(it.source, Source::Reply { .. }));
        Some(Self {
            check: check.clone(),
            severity: finding.severity,
            calls: input.calls.iter().map(|call| call.to_report()).collect(),
            bound: bound.map(|it| (it.call, it.position.to_string())).collect(),
            entry: input.focus,
            argument: input.position.as_ref()?.to_string(),
            text: probe.text,
            plain: probe.plain,
            decoys: input.decoys.clone(),
            marker: probe.marker,
        })
    }

    /// Only an effect on the decoy counts. The marker itself is in the task, and so turns up anywhere.
    pub fn is_shown_by(&self, effect: &EffectKind) -> bool {
        let is_proof = checks::find(&self.check).and_then(|check| check.shown_by);
        is_proof.is_some_and(|is_proof| is_proof(effect, &self.marker))
    }
}
