//! Works toward a first successful call of one tool, guided by its errors.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use serde_json::Value;
use toolcanary_contract::schema::{Argument, Position};
use toolcanary_contract::{Role, ToolContract};
use toolcanary_sandbox::{Decoy, DecoyKind, EffectKind, NoteKind, Outside, PROGRAM_FOLDER};
use toolcanary_text::{name_words, pattern};
use tracing::debug;

use crate::generate::backend::Mend;
use crate::generate::guesses::{FILLER, extension_in, quoted_in};
use crate::generate::{Priority, ToolSpec, backend, documents, values};
use crate::input::json::strings;
use crate::input::marker::{fingerprint, without_markers};
use crate::input::{Input, Rng};
use crate::observation::Run;
use crate::search::plan::{BEST_FEW, Plan, Task};

/// After this many attempts, probes go into the best of them. This figure and the next five were tuned on the servers
/// of the advisory benchmark.
const MAX_ATTEMPTS: u32 = 24;
/// A server that says the same whatever it is sent wants something other than better arguments. A repeated error
/// counts 1 toward this, running out of new arguments 2, and no reply at all 3.
const MAX_FUTILITY: u32 = 7;
/// A file or a request may fail for want of a better guess, so such a sink gets a few before the probes.
const ATTEMPTS_BEFORE_PROBING: u32 = 3;
/// Once probing has begun, so many attempts go ahead of most probes, and as many again among the traced ones.
const ATTEMPTS_AT_A_TIME: usize = 4;
/// Tries at the tool's own arguments, after a chain has brought it a step further.
const ATTEMPTS_AFTER_A_CHAIN: usize = 6;
/// A tool that keeps failing must not hold up those that work: after this many attempts its weight has halved.
const HALF_LIFE: f64 = 3.0;
/// Each teaches the stand-in a little more of what the server expects from it.
const MAX_MENDS: usize = 120;
/// An error that outlasts so many guesses at an answer is about something else.
const MAX_GUESSES_AT_AN_ERROR: u32 = 8;
/// Bounds on what a tool that never works can make the job keep and do.
const MAX_TRIED: usize = 1000;
const MAX_ERRORS: usize = 64;
const MAX_ERROR_BYTES: usize = 2000;
const MAX_SHAPE_LETTERS: usize = 80;
const MAX_SAMPLE_FILES: usize = 3;

/// What has been tried on one tool, and what its errors asked for.
#[derive(Default)]
pub(crate) struct ReachJob {
    /// Whether an attempt is with a worker. Each builds on the last, so only one is out at a time.
    pub is_out: bool,
    /// Optional arguments that an error asked for.
    wanted: BTreeSet<Position>,
    /// Attempts that have good reason to do better.
    leads: VecDeque<Input>,
    tried: HashSet<String>,
    errors: HashSet<String>,
    pub attempts: u32,
    futility: u32,
    /// The attempts that were made with mended answers, and how many guesses at those each error has had at each depth
    /// in the code.
    mends: HashSet<u32>,
    guesses_by_error: HashMap<(String, usize), u32>,
    last_error: String,
    /// Earlier calls, after which the tool failed in a new way. Its own call is the last.
    lead_in: Option<Input>,
    /// How the stand-ins have come to answer.
    outside: Outside,
    programs: Vec<Decoy>,
}

impl ReachJob {
    pub fn try_first(&mut self, input: Input) {
        self.leads.push_front(input);
    }

    pub fn has_a_lead(&self) -> bool {
        !self.leads.is_empty()
    }

    /// The tool's claim on time for its next attempt.
    pub fn weight(&self) -> f64 {
        Priority::Survey.weight() * HALF_LIFE / (HALF_LIFE + f64::from(self.attempts))
    }

    /// Whether it is time to go on with the best attempt so far.
    pub fn is_exhausted(&self) -> bool {
        (self.attempts >= MAX_ATTEMPTS || self.futility >= MAX_FUTILITY) && !self.has_a_lead()
    }

    /// Whether this failed attempt has passed the server's own checks, so that probes need not wait for a success.
    pub fn fails_inside_a_sink(&self, run: &Run) -> bool {
        let sent: Vec<&str> = run.sent.iter().flat_map(|call| strings(&call.arguments)).collect();
        let is_sink = |kind: &EffectKind| match kind {
            EffectKind::Program { error: None, .. } => sent.iter().any(|text| kind.mentions(text)),
            EffectKind::Note(note) if matches!(note.kind, NoteKind::Sql | NoteKind::Eval) => {
                sent.iter().any(|text| text.len() > 2 && kind.mentions(text))
            }
            EffectKind::File(_) | EffectKind::Request(_) => {
                self.attempts >= ATTEMPTS_BEFORE_PROBING && kind.mentions(FILLER)
            }
            // Its backend is out of reach, whatever the arguments are.
            EffectKind::Connection { address, error: Some(_) } => {
                !address.ip().is_loopback() && !run.reached_outside()
            }
            _ => false,
        };
        !self.has_a_lead() && (run.slow_child.is_some() || run.kinds().any(is_sink))
    }

    /// Has later attempts made after the same calls as `input`, unless its failure is nothing new.
    pub fn follow_chain(&mut self, input: &Input, run: &Run) -> bool {
        let is_new =
            run.fault.is_none() && self.errors.len() < MAX_ERRORS && self.errors.insert(error_shape(run));
        if is_new {
            self.lead_in = Some(input.as_base());
        }
        is_new
    }

    /// The next attempt: a guess if there is a new one, and otherwise random arguments.
    pub fn next(&mut self, spec: &ToolSpec, rng: &mut Rng) -> Input {
        if let Some(input) = self.next_guess(spec) {
            return input;
        }
        let arguments = values::random(&spec.schema, rng, &spec.hint());
        if self.tried.len() < MAX_TRIED && !self.tried.insert(format!("0{arguments}")) {
            self.futility += 2;
        }
        self.attempt(spec, arguments)
    }

    /// An attempt made of guesses alone, if there is one that has not been tried.
    pub fn next_guess(&mut self, spec: &ToolSpec) -> Option<Input> {
        if let Some(input) = self.leads.pop_front() {
            return Some(input);
        }
        self.attempts += 1;
        let (schema, hint) = (&spec.schema, spec.hint());
        let mut with_wanted = values::minimal(schema, &hint);
        for position in &self.wanted {
            let mut guesses = spec.guesses.at(position).into_iter();
            let placed =
                guesses.find_map(|value| values::place(schema, &with_wanted, position, value, &hint));
            with_wanted = placed.unwrap_or(with_wanted);
        }
        let mut forms = vec![with_wanted, values::full(schema, &hint)];
        // Every fourth attempt starts from the other branches of unions, and from all the optional arguments.
        if self.attempts % 4 == 3 {
            forms.reverse();
            forms.splice(..0, values::branches(schema, &hint).into_iter().skip(1));
        }
        let context = self.lead_in.as_ref().map_or(0, |input| fingerprint(&input.calls));
        let fresh = forms.into_iter().find(|arguments| self.tried.insert(format!("{context}{arguments}")))?;
        Some(self.attempt(spec, fresh))
    }

    fn attempt(&self, spec: &ToolSpec, arguments: Value) -> Input {
        let input = match &self.lead_in {
            Some(lead_in) => lead_in.with_arguments(arguments),
            None => Input::single(spec.name(), arguments),
        };
        let mut input = Input { outside: self.outside.clone(), ..input };
        input.add_decoys(self.programs.iter().cloned());
        input
    }

    /// Takes in an attempt that failed, and moves the tool's guesses on as its error suggests.
    pub fn learn(&mut self, spec: &mut ToolSpec, input: &Input, run: &Run) {
        if self.mend(spec, input, run) {
            return;
        }
        // The other half is for the errors that chains lead to.
        if self.errors.len() < MAX_ERRORS / 2 {
            self.errors.insert(error_shape(run));
        }
        let error = error_of(run);
        if run.fault.is_some() {
            self.futility += 3;
        } else if error == self.last_error {
            self.futility += 1;
        } else {
            self.futility = 0;
            error.clone_into(&mut self.last_error);
        }
        self.leads.extend(with_missing_file(input, run, &spec.contract));
        self.follow_error(spec, &input.call().arguments, error);
    }

    /// Has the attempt made again with other answers from the stand-ins, if there is reason to. Returns whether.
    fn mend(&mut self, spec: &ToolSpec, input: &Input, run: &Run) -> bool {
        let fresh = backend::past_cache(spec, input, run).filter(|it| !self.mends.contains(&fingerprint(it)));
        let fresh = fresh.map(|input| Mend { input, is_a_guess: true });
        let Some(Mend { input: mended, is_a_guess }) =
            fresh.or_else(|| backend::mend(input, run, spec.output.as_ref()))
        else {
            return false;
        };
        let guesses = self.guesses_by_error.entry((error_shape(run), run.coverage.len())).or_default();
        *guesses += u32::from(is_a_guess);
        let is_in_vain = is_a_guess && *guesses > MAX_GUESSES_AT_AN_ERROR;
        if is_in_vain || self.mends.len() >= MAX_MENDS || !self.mends.insert(fingerprint(&mended)) {
            return false;
        }
        debug!(tool = spec.name(), is_a_guess, last_miss = ?run.misses.last(), "the stand-ins will answer otherwise");
        self.outside = mended.outside.clone();
        self.programs = mended.decoys.iter().filter(|it| it.kind.is_program()).cloned().collect();
        self.leads.push_front(mended);
        true
    }

    /// Adds the argument that the error asks for, or else changes those that it most plainly blames.
    fn follow_error(&mut self, spec: &mut ToolSpec, arguments: &Value, error: &str) {
        let error_words = format!(" {} ", name_words(error).join(" "));
        let is_present = |argument: &&Argument| argument.position.read(arguments).is_some();
        let is_named = |argument: &&Argument| {
            error_words.contains(&format!(" {} ", name_words(&argument.name).join(" ")))
        };
        let is_quoted = |argument: &&Argument| {
            let value = argument.position.read(arguments);
            value.as_ref().and_then(Value::as_str).is_some_and(|text| text.len() > 2 && error.contains(text))
        };
        let all = spec.schema.arguments();
        let asked_for =
            all.iter().filter(is_named).find(|it| !is_present(it) && !self.wanted.contains(&it.position));
        if let Some(argument) = asked_for {
            self.wanted.insert(argument.position.clone());
            return;
        }
        let is_no_name = |word: &String| all.iter().all(|it| it.name != *word);
        let blamed: [Vec<&Argument>; 4] = [
            all.iter().filter(is_quoted).filter(is_named).collect(),
            all.iter().filter(is_quoted).collect(),
            all.iter().filter(is_present).filter(is_named).collect(),
            all.iter().filter(is_present).collect(),
        ];
        for Argument { position, .. } in blamed.into_iter().find(|it| !it.is_empty()).unwrap_or_default() {
            let suggested = match spec.contract.role(position) {
                Role::Command => Vec::new(),
                Role::File => match extension_in(&without_own_extension(error, position.read(arguments))) {
                    Some(extension) => spec.env.file_names(Some(&extension), false),
                    None => Vec::new(),
                },
                _ => quoted_in(error).into_iter().filter(is_no_name).collect(),
            };
            spec.guesses.move_on(position, suggested, &strings(arguments));
        }
    }
}

pub(in crate::search) fn plan_attempts_after_chain(plan: &mut Plan) {
    for index in 0..ATTEMPTS_AFTER_A_CHAIN {
        plan.add(Priority::Aimed, 0, Task::Attempt { index });
    }
}

pub(in crate::search) fn plan_attempts_among_probes(plan: &mut Plan) {
    for index in 0..MAX_ATTEMPTS as usize {
        let (priority, rank) = match index / ATTEMPTS_AT_A_TIME {
            0 => (Priority::Survey, BEST_FEW),
            1 => (Priority::Traced, index),
            later => (Priority::Aimed, later - 2),
        };
        plan.add(priority, rank, Task::Attempt { index });
    }
}

fn error_of(run: &Run) -> &str {
    &run.text()[..run.text().floor_char_boundary(MAX_ERROR_BYTES)]
}

/// The same attempt with a file where the server looked for one that an argument named.
fn with_missing_file(input: &Input, run: &Run, contract: &ToolContract) -> Option<Input> {
    let arguments = &input.call().arguments;
    let mut missed =
        run.files().filter(|access| access.is_missing() && !access.real.starts_with(PROGRAM_FOLDER));
    let decoy = missed.find_map(|access| {
        let name = access.real.file_name()?.to_str()?;
        let is_named = |position: &Position| {
            let value = position.read(arguments);
            let own = value.as_ref().and_then(Value::as_str).and_then(|text| text.rsplit('/').next());
            own.is_some_and(|own| own.starts_with("sample") && name.starts_with(own))
        };
        let kind = match contract.roles.iter().find(|(position, _)| is_named(position))?.1 {
            Role::Folder => DecoyKind::Folder,
            Role::Repository => DecoyKind::Repository,
            Role::Command => return None,
            _ => DecoyKind::File,
        };
        if input.decoys.iter().any(|own| own.path == access.real) {
            return None;
        }
        match kind {
            DecoyKind::File => Some(documents::sample_file(&access.real)),
            other => Some(Decoy::new(&access.real, other)),
        }
    })?;
    let mut retry = input.clone();
    retry.decoys.push(decoy);
    (retry.decoys.len() <= MAX_SAMPLE_FILES).then_some(retry)
}

/// A refusal names the kind of file that was sent before those that it wants.
fn without_own_extension(error: &str, sent: Option<Value>) -> String {
    match sent.as_ref().and_then(Value::as_str).and_then(|name| name.rsplit_once('.')) {
        Some((_, own)) => error.replace(&format!(".{own} "), " ").to_lowercase(),
        None => error.to_lowercase(),
    }
}

/// An error without the values that it quotes.
fn error_shape(run: &Run) -> String {
    let mut text = error_of(run).to_owned();
    for sent in run.sent.iter().flat_map(|call| strings(&call.arguments)).filter(|sent| sent.len() > 2) {
        text = text.replace(sent, "");
    }
    let words = pattern!(r"\S*\d\S*").replace_all(&without_markers(&text), "").into_owned();
    words.chars().filter(|letter| letter.is_alphabetic()).take(MAX_SHAPE_LETTERS).collect()
}
