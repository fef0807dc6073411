//! A proved way from an argument to a sink, in a form that an agent can be led along.

use serde::{Deserialize, Serialize};
use toolcanary_report::{Call, Evidence, Finding, Severity};
use toolcanary_sandbox::{Decoy, EffectKind, NoteKind, PROGRAM_FOLDER};

use crate::chains::Source;
use crate::proof::Proof;

/// It is stored, so its fields may only be added to.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Route {
    pub check: String,
    pub severity: Severity,
    pub calls: Vec<Call>,
    /// The call and the pointer of each value that comes from an earlier reply.
    pub bound: Vec<(usize, String)>,
    /// The call and the pointer where the probe enters.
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
        let is_shown_by_effect =
            crate::probes::writable_checks().chain(["symlink-escape"]).any(|id| id == check);
        let is_proved = finding.evidence == Evidence::Witnessed && finding.severity > Severity::Low;
        let probe =
            input.probe.clone().filter(|it| is_shown_by_effect && is_proved && !it.text.is_empty())?;
        let bound = input.bindings.iter().filter(|it| matches!(it.source, Source::Reply { .. }));
        Some(Self {
            check: check.clone(),
            severity: finding.severity,
            calls: input.calls.clone(),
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
        let marker = self.marker.as_str();
        let is_option =
            |word: &String| word.starts_with('-') && word.trim_start_matches('-').starts_with(marker);
        match (self.check.as_str(), effect) {
            ("argument-injection", EffectKind::Program { argv, error: None, .. }) => {
                argv.iter().take_while(|word| *word != "--").any(is_option)
            }
            (_, EffectKind::Program { path, error: None, .. }) => {
                *path == std::path::Path::new(PROGRAM_FOLDER).join(marker)
            }
            (
                "path-escape" | "symlink-escape",
                EffectKind::DecoyRead { .. } | EffectKind::DecoyChanged { .. },
            ) => true,
            ("ssrf", EffectKind::Request(request)) => request.internal && effect.mentions(marker),
            ("sql-injection", EffectKind::Note(note)) => {
                note.kind == NoteKind::Sql && crate::checks::stands_bare(&note.text, marker)
            }
            _ => false,
        }
    }
}
