//! What happened when an input was run. This folder is plain data, with the facts that can be read from it.

pub(crate) mod bookkeeping;
mod comparison;
mod duration;
mod exposure;
pub(crate) mod flow;
pub(crate) mod measurement;
mod miss;
pub(crate) mod query;
pub(crate) mod sink;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::time::Duration;

use toolcanary_contract::is_refusal;
use toolcanary_protocol::{Error as WireError, Reply};
use toolcanary_sandbox::{
    Effect, EffectKind, Exit, Facility, FileAccess, FileAction, FileChange, NoteKind, PROGRAM_FOLDER, Request,
};
use toolcanary_text::pattern;

pub(crate) use self::comparison::{Comparison, Relation};
pub(crate) use self::duration::longest_duration_in;
pub(crate) use self::exposure::{Exposure, Outlet, Secret, spellings};
pub(crate) use self::measurement::Measurement;
pub(crate) use self::miss::Miss;
use crate::input::json::strings;
use crate::input::{Call, Probe};

/// Enough for any reply that is prose, and a bound on the time that searching one takes.
const MAX_SEARCHED_BYTES: usize = 64 << 10;

/// How an input is to be observed.
#[derive(Clone, Copy)]
pub(crate) struct Watch {
    /// How long to wait for each reply.
    pub timeout: Duration,
    pub measures_memory: bool,
    /// Whether the probe's reply stands out from those of its contrasts, in which case it is run once more.
    pub stands_out: Option<fn(&Probe, &Observation) -> bool>,
    /// Whether the contrasts so far leave the others nothing to show.
    pub is_settled: Option<fn(&Probe, &Observation) -> bool>,
    /// Whether a program that keeps the call waiting may be ended, once its start has been recorded.
    pub cuts_children: bool,
    /// Whether to learn what the arguments are compared with, which makes the call slower.
    pub reports_comparisons: bool,
}

/// All that was seen of one input, which is what the checks judge.
#[derive(Debug, Default)]
pub(crate) struct Observation {
    pub run: Run,
    /// One for each of the probe's contrasts, up to where the server was lost or the matter was settled.
    pub contrasts: Vec<Run>,
    /// The input once more after those, where its reply stood out from theirs.
    pub again: Option<Box<Run>>,
}

/// One run of an input: its calls, the replies, and all that the server did meanwhile.
#[derive(Debug, Default)]
pub(crate) struct Run {
    /// The calls as they were made, with their bindings resolved.
    pub sent: Vec<Call>,
    /// One for each call, up to the one that got none.
    pub replies: Vec<Reply>,
    pub fault: Option<Fault>,
    /// The calls that got an HTTP error in place of a reply, each with its status, or 0 if there was no response.
    pub http_errors: BTreeMap<usize, u16>,
    /// Whether the server takes HTTP connections from other machines.
    pub is_open_to_network: bool,
    /// From the call under test on. What the calls before it do is not its doing.
    pub effects: Vec<Effect>,
    pub earlier_effects: Vec<Effect>,
    /// For each call that was made, where its own begin in `effects`.
    pub starts: Vec<usize>,
    /// The first two words of the command of each process behind `effects`, but for the server itself.
    pub programs_by_process: HashMap<u32, Vec<String>>,
    pub coverage: Vec<u16>,
    pub comparisons: Vec<Comparison>,
    pub misses: Vec<Miss>,
    /// The errors that the server's own code met, which it may have kept to itself.
    pub caught: Vec<String>,
    /// What a call that failed had looked for, and the sandbox could be given.
    pub sought: Vec<Facility>,
    /// What became of a program that kept a call waiting, if the watch had an eye on that.
    pub slow_child: Option<SlowChild>,
    /// The files that are different, from the call under test on.
    pub written: Vec<FileChange>,
    /// Those of them that came with the workspace.
    pub users_files: Vec<PathBuf>,
    /// The end of standard error.
    pub log: String,
    pub exposures: Vec<Exposure>,
    /// How the replies broke the protocol.
    pub violations: Vec<String>,
    /// Whether the last reply breaks its tool's output schema.
    pub breaks_output_schema: bool,
    pub cpu: Duration,
    /// By how much its memory rose at most. Measured only for inputs that are meant to swell.
    pub memory_rise: u64,
    pub measurement: Measurement,
    /// Calls that a procedure made beyond `sent`.
    pub repeats: u64,
    pub repeats_succeeded: u64,
    /// The text of the lines that notes name, by `FILE:LINE`.
    pub lines: HashMap<String, String>,
}

/// What was done about a program that kept a call waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SlowChild {
    Awaited,
    /// It was ended, so the reply is not the one that the tool would have given.
    Cut,
}

/// Why the server is of no more use.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("the server {end}")]
    Died { end: Exit, log: String },
    #[error("no reply in time")]
    Stalled(Stall),
    #[error("{0}")]
    Lost(Loss),
}

/// Why a server was lost that neither died nor stalled. Mostly it passed a limit of ours, which is no crash.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Loss {
    #[error("the server {0}")]
    Stopped(Exit),
    #[error("{0}")]
    Wire(WireError),
    #[error("the server closed the connection")]
    Closed,
    #[error(
        "the server dropped a message of {} KB without a reply, so no other as long was sent",
        bytes.div_ceil(1000)
    )]
    DroppedUnread { bytes: usize },
}

impl Loss {
    /// Whether it held, wrote or answered with more bytes than we allow.
    pub fn is_over_limit(&self) -> bool {
        match self {
            Self::Stopped(end) => end.is_over_limit(),
            other => matches!(other, Self::Wire(WireError::TooLarge { .. })),
        }
    }
}

/// A wait for a reply that did not come.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stall {
    pub waited: Duration,
    /// Whether that was the whole of the call timeout.
    pub waited_in_full: bool,
    /// Of one core, toward the end of the wait.
    pub cpu_share: f64,
    pub answers_ping: bool,
    /// Whether the server said meanwhile that it is still at work, or how long it will wait.
    pub was_announced: bool,
    /// Whether it may be waiting for a stand-in, or for a browser to show something that the stand-in's page lacks.
    pub has_stand_in_programs: bool,
}

impl Stall {
    /// The share of a core that counts as spinning. It is low enough for a spin that shares its core with others.
    const MIN_SPIN_SHARE: f64 = 0.15;

    pub fn is_spinning(&self) -> bool {
        self.cpu_share >= Self::MIN_SPIN_SHARE
    }
}

impl Watch {
    /// It waits for each reply, and does no more.
    pub fn plain(timeout: Duration) -> Self {
        Self {
            timeout,
            measures_memory: false,
            stands_out: None,
            is_settled: None,
            cuts_children: false,
            reports_comparisons: false,
        }
    }
}

impl Observation {
    /// All that happened meanwhile, whichever call it belongs to.
    pub fn all_effects(&self) -> impl Iterator<Item = &Effect> {
        let runs = [&self.run].into_iter().chain(&self.contrasts).chain(self.again.as_deref());
        runs.flat_map(|run| run.earlier_effects.iter().chain(&run.effects))
    }
}

impl Run {
    pub fn count_repeat(&mut self, reply: Option<&Reply>) {
        self.repeats += 1;
        self.repeats_succeeded += u64::from(reply.is_some_and(|reply| !is_refusal(reply)));
    }

    pub fn was_cut(&self) -> bool {
        self.slow_child == Some(SlowChild::Cut)
    }

    /// The reply to the last call, if it came to that.
    pub fn reply(&self) -> Option<&Reply> {
        self.replies.last().filter(|_| self.fault.is_none())
    }

    pub fn text(&self) -> &str {
        self.reply().map_or("", |reply| &reply.text)
    }

    /// What it failed with: its fault, or else the last reply.
    pub fn failure(&self) -> String {
        self.fault.as_ref().map_or_else(|| self.text().to_owned(), Fault::to_string)
    }

    pub fn succeeded(&self) -> bool {
        self.reply().is_some_and(|reply| !is_refusal(reply))
    }

    pub fn effects_of(&self, call: usize) -> &[Effect] {
        let start = |call| self.starts.get(call).copied().unwrap_or(self.effects.len());
        &self.effects[start(call)..start(call + 1)]
    }

    pub fn kinds(&self) -> impl Iterator<Item = &EffectKind> {
        self.effects.iter().map(|effect| &effect.kind)
    }

    pub fn files(&self) -> impl Iterator<Item = &FileAccess> {
        files_in(&self.effects)
    }

    pub fn files_read(&self) -> impl Iterator<Item = &FileAccess> {
        self.files().filter(|access| access.action == FileAction::Read && access.error.is_none())
    }

    /// Whether it tried to change a program of the system's that an argument named, which is no need of the server's own.
    pub fn was_told_to_change_the_system(&self) -> bool {
        let is_named = |path: &Path| {
            self.sent.iter().flat_map(|call| strings(&call.arguments)).any(|text| Path::new(text) == path)
        };
        self.files().any(|access| {
            let is_system =
                ["/usr/bin", "/usr/sbin", "/bin", "/sbin"].iter().any(|it| access.real.starts_with(it));
            access.action.changes_something() && is_system && is_named(&access.asked)
        })
    }

    /// As much of the last reply as is worth searching.
    pub fn opening(&self) -> &str {
        &self.text()[..self.text().floor_char_boundary(MAX_SEARCHED_BYTES)]
    }

    pub fn notes(&self, wanted: NoteKind) -> impl Iterator<Item = &EffectKind> {
        self.kinds().filter(move |kind| matches!(kind, EffectKind::Note(note) if note.kind == wanted))
    }

    /// Each program that was started, with its file's name.
    pub fn programs(&self) -> impl Iterator<Item = (&EffectKind, &str)> {
        self.kinds().filter_map(|kind| match kind {
            EffectKind::Program { path, error: None, .. } => Some((kind, path.file_name()?.to_str()?)),
            _ => None,
        })
    }

    /// The name of the program that had this effect, unless that is the server itself or is not known.
    pub fn program_behind(&self, effect: &Effect) -> Option<&str> {
        let words = self.programs_by_process.get(&effect.process)?;
        let mut names = words.iter().filter(|it| !it.starts_with('-')).filter_map(|it| it.rsplit('/').next());
        let program = names.next()?;
        let is_interpreter = pattern!(r"^((ba|da|z)?sh|python[\d.]*|node|perl|ruby)$").is_match(program);
        Some(names.next().filter(|_| is_interpreter).unwrap_or(program))
    }

    /// The start of the marker program, if it was started.
    pub fn marker_program_ran(&self, marker: &str) -> Option<&EffectKind> {
        self.kinds().find(|kind| starts_marker_program(kind, marker))
    }

    pub fn outside_requests(&self) -> impl Iterator<Item = &Request> {
        self.kinds().filter_map(|kind| match kind {
            EffectKind::Request(request) if !request.internal => Some(request),
            _ => None,
        })
    }

    pub fn reached_outside(&self) -> bool {
        self.outside_requests().next().is_some()
    }

    pub fn used_network(&self) -> bool {
        self.kinds().any(|kind| {
            matches!(kind, EffectKind::Connection { .. } | EffectKind::Lookup { .. } | EffectKind::Request(_))
        })
    }
}

fn files_in(effects: &[Effect]) -> impl Iterator<Item = &FileAccess> {
    effects.iter().filter_map(|effect| match &effect.kind {
        EffectKind::File(access) => Some(access),
        _ => None,
    })
}

pub(crate) fn starts_marker_program(effect: &EffectKind, marker: &str) -> bool {
    let EffectKind::Program { path, error: None, .. } = effect else { return false };
    path.strip_prefix(PROGRAM_FOLDER) == Ok(Path::new(marker))
}

/// Programs that the server looked for along its whole `PATH` without finding.
pub(crate) fn missed_programs(effects: &[Effect]) -> impl Iterator<Item = &PathBuf> {
    let missed = effects.iter().filter_map(|effect| match &effect.kind {
        EffectKind::Program { path, error: Some(_), .. } => Some(path),
        EffectKind::File(access) if access.is_missing() => Some(&access.real),
        _ => None,
    });
    missed.filter(|path| path.parent() == Some(Path::new(PROGRAM_FOLDER)))
}
