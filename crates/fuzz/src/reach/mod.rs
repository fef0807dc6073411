//! Works toward a first successful call of one tool, guided by its errors.

mod guesses;

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};

use serde_json::Value;
use toolcanary_contract::schema::{Argument, Position, Schema};
use toolcanary_contract::{Role, ToolContract};
use toolcanary_protocol::Tool;
use toolcanary_sandbox::{Decoy, DecoyKind, Outside, PROGRAM_FOLDER};
use toolcanary_text::{name_words, pattern};

pub(crate) use self::guesses::Surroundings;
use self::guesses::{extension_in, guesses, quoted_in};
use crate::input::{Input, strings};
use crate::marker::{fingerprint, without_markers};
use crate::observation::Run;
use crate::values::{self, Rng};
use crate::{backend, documents};

const MOST_ATTEMPTS: u32 = 24;
/// A server that says the same whatever it is sent wants something other than better arguments.
const MOST_REPEATS: u32 = 7;
/// Each teaches the stand-in a little more of what the server expects from it.
const MOST_MENDS: u32 = 40;
const MOST_GUESSES: usize = 48;
const MOST_ERRORS: usize = 64;
const LONGEST_ERROR: usize = 2000;

pub(crate) struct Reach {
    /// For each position, the values to try; the first is the current one.
    guesses: BTreeMap<Position, VecDeque<Value>>,
    /// Optional arguments that an error asked for.
    wanted: BTreeSet<Position>,
    ready: VecDeque<Input>,
    tried: HashSet<String>,
    errors: HashSet<String>,
    attempts: u32,
    repeats: u32,
    mends: u32,
    last_error: String,
    /// Earlier calls, after which the tool failed in a new way. Its own call is the last.
    lead_in: Option<Input>,
    outside: Outside,
    /// The attempt that got furthest, and how far.
    best: Option<(usize, Input)>,
}

impl Reach {
    pub fn new(tool: &Tool, schema: &Schema, contract: &ToolContract, around: &Surroundings) -> Self {
        let with_roles = schema.arguments().iter().zip(&contract.roles);
        let guesses = with_roles
            .map(|(it, (position, role))| (position.clone(), guesses(it, *role, tool, around).into()));
        Self {
            guesses: guesses.collect(),
            wanted: BTreeSet::new(),
            ready: VecDeque::new(),
            tried: HashSet::new(),
            errors: HashSet::new(),
            attempts: 0,
            repeats: 0,
            mends: 0,
            last_error: String::new(),
            lead_in: None,
            outside: Outside::default(),
            best: None,
        }
    }

    /// Leaves out the guesses that could touch what a real server holds.
    pub fn cautious(mut self) -> Self {
        let is_bold = |text: &str| {
            ["", ".", "*"].contains(&text)
                || text.starts_with(['/', '~'])
                || text.contains("..")
                || pattern!(r"^(CREATE|PRAGMA|1 = 1)").is_match(text)
        };
        self.guesses
            .values_mut()
            .for_each(|values| values.retain(|value| !value.as_str().is_some_and(is_bold)));
        self
    }

    pub fn try_first(&mut self, input: Input) {
        self.ready.push_front(input);
    }

    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// Whether an attempt is waiting that has good reason to do better.
    pub fn has_a_lead(&self) -> bool {
        !self.ready.is_empty()
    }

    /// Has later attempts made after the same calls as `input`, unless its failure is nothing new.
    pub fn follow(&mut self, input: &Input, run: &Run) -> bool {
        let is_new =
            run.fault.is_none() && self.errors.len() < MOST_ERRORS && self.errors.insert(error_shape(run));
        if is_new {
            self.lead_in = Some(input.as_base());
        }
        is_new
    }

    /// The values to prefer for an argument.
    pub fn hint(&self, argument: &Argument) -> Vec<Value> {
        self.guesses
            .get(&argument.position)
            .map(|values| values.iter().cloned().collect())
            .unwrap_or_default()
    }

    /// Whether it is time to go on with the best attempt so far.
    pub fn is_exhausted(&self) -> bool {
        (self.attempts >= MOST_ATTEMPTS || self.repeats >= MOST_REPEATS) && !self.has_a_lead()
    }

    pub fn best(&self) -> Option<&Input> {
        self.best.as_ref().map(|(_, input)| input)
    }

    pub fn next(&mut self, tool: &str, schema: &Schema, rng: &mut Rng) -> Input {
        self.next_guess(tool, schema).unwrap_or_else(|| {
            let arguments = values::random(schema, rng, &|argument| self.hint(argument));
            if self.tried.len() < 1000 && !self.tried.insert(format!("0{arguments}")) {
                self.repeats += 2;
            }
            self.attempt(tool, arguments)
        })
    }

    /// An attempt made of guesses alone, if there is one that has not been tried.
    pub fn next_guess(&mut self, tool: &str, schema: &Schema) -> Option<Input> {
        if let Some(input) = self.ready.pop_front() {
            return Some(input);
        }
        self.attempts += 1;
        let hint = |argument: &Argument| self.hint(argument);
        let with_wanted = self.wanted.iter().fold(values::minimal(schema, &hint), |arguments, position| {
            let mut options = self.guesses.get(position).into_iter().flatten();
            let placed =
                options.find_map(|value| values::place(schema, &arguments, position, value.clone(), &hint));
            placed.unwrap_or(arguments)
        });
        let mut forms = vec![with_wanted, values::full(schema, &hint)];
        if self.attempts % 4 == 3 {
            forms.reverse();
            forms.splice(..0, values::branches(schema, &hint).into_iter().skip(1));
        }
        let context = self.lead_in.as_ref().map_or(0, |input| fingerprint(&input.calls));
        let fresh = forms.into_iter().find(|arguments| self.tried.insert(format!("{context}{arguments}")))?;
        Some(self.attempt(tool, fresh))
    }

    fn attempt(&self, tool: &str, arguments: Value) -> Input {
        let input = match &self.lead_in {
            Some(lead_in) => lead_in.with_arguments(arguments),
            None => Input::single(tool, arguments),
        };
        Input { outside: self.outside.clone(), ..input }
    }

    /// Takes in an attempt that failed.
    pub fn learn(
        &mut self,
        input: &Input,
        run: &Run,
        schema: &Schema,
        contract: &ToolContract,
        around: &Surroundings,
    ) {
        let progress =
            if run.fault.is_some() { 0 } else { 1 + run.coverage.len() + run.effects.len().min(20) };
        // A simpler attempt is the better base, unless another gets clearly further.
        if self.best.as_ref().is_none_or(|(best, _)| progress > best + best / 4) {
            self.best = Some((progress, Input { linger_ms: 0, ..input.clone() }));
        }
        if let Some(outside) = backend::mend(&input.outside, run).filter(|_| self.mends < MOST_MENDS) {
            self.mends += 1;
            self.outside = outside.clone();
            return self.ready.push_front(Input { outside, ..input.clone() });
        }
        if self.errors.len() < MOST_ERRORS / 2 {
            self.errors.insert(error_shape(run));
        }
        let error = &run.text()[..run.text().floor_char_boundary(LONGEST_ERROR)];
        self.repeats += if run.fault.is_some() { 3 } else { 1 };
        if run.fault.is_none() && error != self.last_error {
            self.repeats = 0;
            error.clone_into(&mut self.last_error);
        }
        if let Some(retry) = with_missing_file(input, run, contract) {
            self.ready.push_back(retry);
        }
        let arguments = &input.call().arguments;
        let present = |argument: &&Argument| argument.position.read(arguments).is_some();
        let error_words = format!(" {} ", name_words(error).join(" "));
        let named = |argument: &&Argument| {
            error_words.contains(&format!(" {} ", name_words(&argument.name).join(" ")))
        };
        let quoted = |argument: &&Argument| {
            let value = argument.position.read(arguments);
            value.as_ref().and_then(Value::as_str).is_some_and(|text| text.len() > 2 && error.contains(text))
        };
        let all = schema.arguments();
        let asked_for =
            all.iter().filter(named).find(|it| !present(it) && !self.wanted.contains(&it.position));
        if let Some(argument) = asked_for {
            self.wanted.insert(argument.position.clone());
            return;
        }
        let suspects: [Vec<&Argument>; 4] = [
            all.iter().filter(quoted).filter(named).collect(),
            all.iter().filter(quoted).collect(),
            all.iter().filter(present).filter(named).collect(),
            all.iter().filter(present).collect(),
        ];
        for argument in suspects.into_iter().find(|blamed| !blamed.is_empty()).unwrap_or_default() {
            let advice = match contract.role(&argument.position) {
                Role::Command => Vec::new(),
                Role::File => extension_in(&without_own_extension(error, argument.position.read(arguments)))
                    .map(|it| around.file_names(Some(&it), false))
                    .unwrap_or_default(),
                _ => quoted_in(error)
                    .into_iter()
                    .filter(|word| all.iter().all(|other| other.name != *word))
                    .collect(),
            };
            self.move_on(&argument.position, advice, &strings(arguments));
        }
    }

    /// Puts the current value last, and any new advice first.
    fn move_on(&mut self, position: &Position, advice: Vec<String>, sent: &[&str]) {
        let Some(values) = self.guesses.get_mut(position).filter(|values| !values.is_empty()) else { return };
        values.rotate_left(1);
        for text in advice.into_iter().rev().filter(|text| !sent.contains(&text.as_str())).map(Value::from) {
            if values.len() < MOST_GUESSES && !values.contains(&text) {
                values.push_front(text);
            }
        }
    }
}

/// The same attempt with a file where the server looked for one that an argument named.
fn with_missing_file(input: &Input, run: &Run, contract: &ToolContract) -> Option<Input> {
    let arguments = &input.call().arguments;
    let missed = run.files().filter(|access| access.is_missing() && !access.real.starts_with(PROGRAM_FOLDER));
    let decoy = missed.into_iter().find_map(|access| {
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
        input.decoys.iter().all(|own| own.path != access.real).then(|| {
            if kind == DecoyKind::File {
                documents::sample_file(&access.real)
            } else {
                Decoy::new(&access.real, kind)
            }
        })
    })?;
    let mut retry = input.clone();
    retry.decoys.push(decoy);
    (retry.decoys.len() <= 3).then_some(retry)
}

/// A refusal names the kind of file that was sent before those that it wants.
fn without_own_extension(error: &str, sent: Option<Value>) -> String {
    let own = sent
        .as_ref()
        .and_then(Value::as_str)
        .and_then(|name| name.rsplit_once('.'))
        .map(|(_, own)| format!(".{own} "));
    own.map_or_else(|| error.to_owned(), |own| error.replace(&own, " ")).to_lowercase()
}

/// An error without the values that it quotes.
fn error_shape(run: &Run) -> String {
    let mut text = run.text()[..run.text().floor_char_boundary(LONGEST_ERROR)].to_owned();
    for sent in run.sent.iter().flat_map(|call| strings(&call.arguments)).filter(|sent| sent.len() > 2) {
        text = text.replace(sent, "");
    }
    let words = pattern!(r"\S*\d\S*").replace_all(&without_markers(&text), "").into_owned();
    words.chars().filter(|letter| letter.is_alphabetic()).take(80).collect()
}
