//! Tells a tool that works from one that turns every call down in ordinary text.
//!
//! Such a refusal is known by evidence, in any language: the tool answers with the same sentence whatever it is
//! sent, and is not seen to do anything.

mod wording;

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use serde_json::Value;
use toolcanary_protocol::Tool;
use toolcanary_sandbox::{EffectKind, FileAction, NoteKind};

use self::wording::Wording;
use super::tally::one_line;
use crate::generate::TargetEnv;
use crate::input::json::strings;
use crate::observation::Run;
use crate::observation::bookkeeping::is_log;

/// A reply of so few words is a value or an acknowledgement, such as "ok".
const MAX_WORDS_OF_A_VALUE: usize = 1;
/// So few words around an echo are a result that was made from it, such as "Saved the note X", whoever else has them.
const MAX_WORDS_AROUND_AN_ECHO: usize = 3;
/// A shorter text turns up in an effect by chance.
const MIN_TRACED_BYTES: usize = 4;
/// A runtime looks for files here on its own account.
const SYSTEM_FOLDERS: [&str; 6] = ["/dev", "/etc", "/lib", "/proc", "/sys", "/usr"];

/// What one tool's replies have in common, those that are plainly failures aside.
#[derive(Default)]
pub(crate) struct Replies {
    tool: String,
    /// Whether it has been seen to work, which settles the matter.
    pub is_working: bool,
    first: Option<FirstReply>,
    /// The words that every reply has, and that are no echo.
    own_words: BTreeSet<String>,
    count: u32,
    /// How many calls had an effect that is not tied to their arguments, and how many only looked for something.
    busy: u32,
    in_vain: u32,
    has_other_arguments: bool,
    has_echo: bool,
    numbers: Numbers,
    /// Whether something beside its own replies speaks against it, such as other tools that say the same.
    pub is_in_doubt: bool,
}

/// The first reply that was no plain failure, which the others are compared with.
struct FirstReply {
    arguments: Value,
    wording: Wording,
    text: String,
}

/// How the numbers in the replies behave. They are results if the same arguments bring them back, and otherwise
/// noise: ids or clocks.
#[derive(Clone, Copy, Default, PartialEq)]
enum Numbers {
    #[default]
    Fixed,
    Changing,
    Noise,
}

impl Replies {
    pub fn of(tool: &Tool) -> Self {
        // A prompt is a fixed text by its nature.
        Self { tool: tool.name.clone(), is_working: tool.is_prompt(), ..Self::default() }
    }

    /// Takes in a run whose last call is this tool's. Returns whether the first call should be made again, to tell
    /// results from ids and clocks.
    pub fn add(&mut self, run: &Run, env: &TargetEnv) -> bool {
        if self.is_working || !run.succeeded() {
            return false;
        }
        let (Some(reply), Some(call)) = (run.reply(), run.sent.last()) else { return false };
        if self.first.is_some() && Wording::may_be_swamped_by(&call.arguments) {
            return false;
        }
        let wording = Wording::of(reply, &call.arguments, &self.tool);
        let Some(wording) = wording.filter(|_| !uses_arguments(run, &call.arguments)) else {
            self.is_working = true;
            return false;
        };
        self.count += 1;
        self.busy += u32::from(is_busy(run, &call.arguments, env));
        self.in_vain += u32::from(looks_in_vain(run));
        // A first call may load modules and write their caches.
        self.is_working = self.busy > 1;
        if self.first.is_none() || wording.has_plain_arguments {
            self.own_words.extend(wording.own_words().cloned());
        }
        let Some(first) = &self.first else {
            let text = one_line(&reply.text);
            self.first = Some(FirstReply { arguments: call.arguments.clone(), wording, text });
            return false;
        };
        let is_repeat = call.arguments == first.arguments;
        self.has_other_arguments |= !is_repeat;
        self.has_echo |= !is_repeat && wording.echoes_otherwise_than(&first.wording);
        self.is_working |= !wording.says_the_same_as(&first.wording);
        match (self.numbers, is_repeat, wording.has_other_numbers_than(&first.wording)) {
            (_, true, true) => self.numbers = Numbers::Noise,
            (Numbers::Fixed, false, true) if wording.has_plain_arguments => {
                self.numbers = Numbers::Changing;
                return true;
            }
            (Numbers::Changing, true, false) => self.is_working = true,
            _ => {}
        }
        false
    }

    /// The reply with which it turns every call down, if it does.
    pub fn refusal(&self) -> Option<&str> {
        let first = self.first.as_ref()?;
        // A tool without arguments may well have one answer, and filling in a text may be all that a tool is for.
        // Against those there must be more.
        let ignores_arguments = self.has_other_arguments && !self.has_echo;
        let is_refusal = ignores_arguments || self.is_in_doubt || self.always_looks_in_vain();
        (self.is_fixed_sentence() && is_refusal).then_some(&first.text)
    }

    fn is_fixed_sentence(&self) -> bool {
        let is_template = self.has_echo && !self.always_looks_in_vain();
        let max = if is_template { MAX_WORDS_AROUND_AN_ECHO } else { MAX_WORDS_OF_A_VALUE };
        !self.is_working && self.busy < self.count && wording::count(&self.own_words) > max
    }

    fn always_looks_in_vain(&self) -> bool {
        self.count > 1 && self.in_vain == self.count
    }
}

/// Casts doubt on a sentence that several tools have in common, and on an echo where most tools plainly refuse.
pub(super) fn compare(all: Vec<&mut Replies>) {
    let mut tools: HashMap<BTreeSet<String>, usize> = HashMap::new();
    for replies in all.iter().filter(|it| it.is_fixed_sentence()) {
        *tools.entry(replies.own_words.clone()).or_default() += 1;
    }
    let is_mostly_refusing = all.iter().filter(|it| it.refusal().is_some()).count() * 2 > all.len();
    for replies in all {
        let is_shared = tools.get(&replies.own_words).is_some_and(|count| *count > 1);
        replies.is_in_doubt |= is_shared || (is_mostly_refusing && replies.has_echo);
    }
}

/// Whether one of the call's texts reached a file that is there, a program, a request or an interpreter.
pub(crate) fn uses_arguments(run: &Run, arguments: &Value) -> bool {
    let sent: Vec<&str> =
        strings(arguments).into_iter().filter(|text| text.len() >= MIN_TRACED_BYTES).collect();
    let is_use = |kind: &&EffectKind| match kind {
        EffectKind::File(access) => access.error.is_none() && access.action != FileAction::Inspect,
        EffectKind::Program { error, .. } => error.is_none(),
        EffectKind::Request(_) => true,
        EffectKind::Note(note) => matches!(note.kind, NoteKind::Sql | NoteKind::Eval | NoteKind::Deserialize),
        _ => false,
    };
    let is_fetched =
        |url: &&str| run.outside_requests().any(|it| url.contains(&format!("://{}{}", it.host, it.target)));
    run.kinds().filter(is_use).any(|kind| sent.iter().any(|text| kind.mentions(text)))
        || sent.iter().any(is_fetched)
}

/// Whether the call stored or consulted data. With no text to follow, a program or a request counts too.
fn is_busy(run: &Run, arguments: &Value, env: &TargetEnv) -> bool {
    let workspace = env.workspace.as_deref();
    let has_no_text = strings(arguments).is_empty();
    run.written.iter().any(|file| !file.content.is_empty() && !is_log(&file.path, workspace))
        || run.kinds().any(|kind| match kind {
            EffectKind::File(access) => {
                matches!(access.action, FileAction::Read | FileAction::Delete)
                    && access.error.is_none()
                    && is_in_plain_sight(&access.real, workspace.unwrap_or(&env.working_folder))
            }
            EffectKind::Note(note) => note.kind == NoteKind::Sql,
            EffectKind::Program { error: None, .. } | EffectKind::Request(_) => has_no_text,
            _ => false,
        })
}

/// Hidden files hold settings and keys, which a tool reads before it refuses.
fn is_in_plain_sight(path: &Path, folder: &Path) -> bool {
    path.strip_prefix(folder)
        .is_ok_and(|inner| inner.iter().all(|name| !name.as_encoded_bytes().starts_with(b".")))
}

/// Whether the call sought a file that is not there, or a service from which nothing came.
fn looks_in_vain(run: &Run) -> bool {
    let is_own = |path: &Path| SYSTEM_FOLDERS.iter().all(|folder| !path.starts_with(folder));
    run.files().any(|access| access.is_missing() && is_own(&access.real))
        || (run.used_network() && !run.reached_outside())
}
