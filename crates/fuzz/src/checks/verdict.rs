//! What a check says of one observation.

use toolcanary_report::{Call, Evidence, Severity, Source};
use toolcanary_sandbox::{EffectKind, Exit, NoteKind};
use toolcanary_text::shorten;

use super::case::Case;
use super::citation::Citation;
use crate::observation::{Run, flow};

/// So many letters of a server's last words hold the kind of error, and seldom the value that it quotes.
const LETTERS_OF_LAST_WORDS: usize = 22;
const MAX_NAME_CHARS: usize = 60;

/// What tells one death of a server from another: the signal, if any, and the first letters of its last words.
#[derive(Default, PartialEq, Eq, Hash)]
pub(crate) struct WayOfDying {
    signal: Option<i32>,
    last_words: String,
}

/// What a check can tell of the cause behind a verdict. Findings of one check that name the same share their cause.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Cause {
    /// It is known by the line of source, or for a minor habit by the message.
    Unknown,
    /// Nothing holds these paths to a folder, so every other way out through the same argument follows from this.
    Unconfined(String),
    /// A sink, a setting or a hole in a check.
    Shared(String),
}

/// A check's statement that one observation shows its flaw.
#[derive(Clone, Debug)]
pub(crate) struct Verdict {
    pub severity: Severity,
    pub evidence: Evidence,
    pub message: String,
    pub cited: Vec<Citation>,
    /// The citations as they are shown, each with the program behind it where that is not the server.
    pub seen: Vec<String>,
    pub cause: Cause,
    /// The tool that it is about, if not the one that was called.
    pub tool: Option<String>,
    /// The calls as they were made.
    pub calls: Vec<Call>,
    /// The value's path through them.
    pub trail: Vec<String>,
    /// The line of the server's source that was at work.
    pub source: Option<Source>,
    /// Whether a stand-in for an outside host had a part in it.
    pub used_outside: bool,
    /// Whether it changed something, which makes it the better proof among those of one severity.
    pub changes: bool,
}

impl Verdict {
    pub(super) fn new(
        severity: Severity,
        message: impl Into<String>,
        cited: impl IntoIterator<Item = impl Into<Citation>>,
    ) -> Self {
        Self {
            severity,
            evidence: Evidence::Witnessed,
            message: message.into(),
            cited: cited.into_iter().map(Into::into).collect(),
            seen: Vec::new(),
            cause: Cause::Unknown,
            tool: None,
            calls: Vec::new(),
            trail: Vec::new(),
            source: None,
            used_outside: false,
            changes: false,
        }
    }

    /// Of two verdicts, the one with the greater gravity is the better proof.
    pub fn gravity(&self) -> (Severity, bool) {
        (self.severity, self.changes)
    }

    pub fn way_of_dying(&self) -> WayOfDying {
        let mut way = WayOfDying::default();
        for citation in &self.cited {
            match citation {
                Citation::Exit(Exit::Signalled(signal)) => way.signal = Some(*signal),
                Citation::Log(line) => {
                    let letters = line.chars().filter(|letter| letter.is_alphabetic());
                    way.last_words = letters.take(LETTERS_OF_LAST_WORDS).collect();
                }
                _ => {}
            }
        }
        way
    }

    /// The same observation, of a tool that is meant to do this.
    pub(super) fn into_capability(self) -> Self {
        if self.severity == Severity::Info {
            return self;
        }
        let message = format!("{} The tool's name or description says that it is meant to.", self.message);
        Self { severity: Severity::Info, message, ..self }
    }

    /// Its cause is that of every finding of the same check that names `what` too.
    pub(super) fn caused_by(self, what: impl Into<String>) -> Self {
        Self { cause: Cause::Shared(what.into()), ..self }
    }

    pub(super) fn resting_on(self, evidence: Evidence) -> Self {
        Self { evidence, ..self }
    }

    /// Adds what is the same for every check.
    pub(super) fn completed(mut self, case: &Case) -> Self {
        let run = case.run();
        self.calls = run.sent.iter().map(|call| call.to_report()).collect();
        self.seen = self.cited.iter().map(|citation| with_its_program(citation, run)).collect();
        self.trail = flow::trail(case.input, run);
        self.source = source(run, &self.cited);
        self.used_outside = run.reached_outside() || !case.input.outside.is_plausible();
        self
    }
}

fn with_its_program(citation: &Citation, run: &Run) -> String {
    let effect = run.effects.iter().find(|effect| citation.refers_to(&effect.kind));
    // A program's start names it already.
    let effect = effect.filter(|effect| !matches!(effect.kind, EffectKind::Program { .. }));
    match effect.and_then(|effect| run.program_behind(effect)) {
        Some(program) => format!("{citation} (by {})", shorten(program, MAX_NAME_CHARS)),
        None => citation.to_string(),
    }
}

/// The line that was last at work before the first effect that is cited.
fn source(run: &Run, cited: &[Citation]) -> Option<Source> {
    if run.lines.is_empty() {
        return None;
    }
    let first = run.kinds().position(|effect| cited.iter().any(|citation| citation.refers_to(effect)))?;
    // A cited note names its own line. Any other effect has that of the last site before it.
    let note = (0..=first).rev().find_map(|index| match &run.effects[index].kind {
        EffectKind::Note(note) if index == first || note.kind == NoteKind::Site => Some(note),
        _ => None,
    })?;
    let (file, line) = note.source.rsplit_once(':')?;
    let text = run.lines.get(&note.source)?.clone();
    Some(Source { file: file.to_owned(), line: line.parse().ok()?, text })
}
