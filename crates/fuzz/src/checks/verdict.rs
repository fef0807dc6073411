//! What a check says of one observation.

use toolcanary_report::{Call, Evidence, Severity, Source};
use toolcanary_sandbox::{EffectKind, NoteKind};

use super::Case;
use crate::observation::Run;

#[derive(Clone, Debug)]
pub(crate) struct Verdict {
    pub severity: Severity,
    pub evidence: Evidence,
    pub message: String,
    /// The observations that it rests on.
    pub seen: Vec<String>,
    /// The tool that it is about, if not the one that was called.
    pub tool: Option<String>,
    /// The calls as they were made.
    pub calls: Vec<Call>,
    /// The value's path through them.
    pub trail: Vec<String>,
    pub source: Option<Source>,
    pub used_outside: bool,
    /// Whether it changed something, which makes it the better proof among those of one severity.
    pub changes: bool,
}

impl Verdict {
    pub(super) fn new(
        severity: Severity,
        message: impl Into<String>,
        seen: impl IntoIterator<Item = impl ToString>,
    ) -> Self {
        Self {
            severity,
            evidence: Evidence::Witnessed,
            message: message.into(),
            seen: seen.into_iter().map(|it| it.to_string()).collect(),
            tool: None,
            calls: Vec::new(),
            trail: Vec::new(),
            source: None,
            used_outside: false,
            changes: false,
        }
    }

    pub fn gravity(&self) -> (Severity, bool) {
        (self.severity, self.changes)
    }

    /// The first letters of what it rests on, which tell one way of failing from another.
    pub fn gist(&self) -> String {
        self.seen.concat().chars().filter(|letter| letter.is_alphabetic()).take(60).collect()
    }

    /// The same observation, of a tool that is meant to do this.
    pub(super) fn into_capability(self) -> Self {
        if self.severity == Severity::Info {
            return self;
        }
        let message = format!("{} The tool's name or description says that it is meant to.", self.message);
        Self { severity: Severity::Info, message, ..self }
    }

    pub(super) fn resting_on(self, evidence: Evidence) -> Self {
        Self { evidence, ..self }
    }

    /// Adds what is the same for every check.
    pub(super) fn completed(mut self, case: &Case) -> Self {
        let run = case.run();
        if case.input.is_probed_from_outside() {
            let message = self.message.replace("this argument", "an outside host's answer");
            self.message = message.replace("This argument", "An outside host's answer");
        }
        self.calls = run.sent.iter().map(|call| call.to_report()).collect();
        self.trail = crate::observation::flow::trail(case.input, run);
        self.source = source(run, &self.seen);
        self.used_outside = run.reached_outside() || !case.input.outside.is_plausible();
        self
    }
}

/// The line that was last at work before the first effect that is cited.
fn source(run: &Run, seen: &[String]) -> Option<Source> {
    let is_cited = |kind: &EffectKind| {
        let path = match kind {
            EffectKind::File(access) if access.action.changes_something() => {
                Some(access.real.to_string_lossy())
            }
            _ => None,
        };
        let shown = kind.to_string();
        let shown = shown.split('?').next().unwrap_or_default();
        seen.iter().any(|line| {
            line.starts_with(shown) || path.as_ref().is_some_and(|path| line.contains(&format!(" {path},")))
        })
    };
    let cited = (!run.lines.is_empty()).then(|| run.kinds().position(is_cited))??;
    let note =
        run.effects[..=cited].iter().rev().enumerate().find_map(|(distance, effect)| match &effect.kind {
            EffectKind::Note(note) if distance == 0 || note.kind == NoteKind::Site => Some(note),
            _ => None,
        })?;
    let (file, line) = note.source.rsplit_once(':')?;
    Some(Source {
        file: file.to_owned(),
        line: line.parse().ok()?,
        text: run.lines.get(&note.source)?.clone(),
    })
}
