//! What one call would do: how much is at stake, and what each of its values is for.
//!
//! The tool's contract gives the first answer, and the values correct it: a path shows where a change
//! lands, and a command is parsed.

mod command;
mod places;
mod programs;

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcanary_contract::{Consequence, ToolContract};
use toolcanary_text::{Action, is_listed, name_words, pattern};

use self::places::Place;
pub(crate) use self::places::{is_agents_instructions, lasts};
use crate::callee::Callee;
use crate::project::Project;
use crate::values::{Leaf, address, leaves, url};

/// A longer value is content, and names nothing.
pub(crate) const MAX_NAME_BYTES: usize = 200;
const MAX_NAME_WORDS: usize = 3;

/// What a value of a call is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Use {
    /// An address that gets what the call sends: a mailbox, a host, an account or a telephone number.
    Address,
    /// A person or a channel that gets it, by a name or an id.
    Recipient,
    /// A URL that is only opened.
    Link,
    /// A file or a URL whose content is run.
    Program,
    /// A file whose content goes along.
    Attachment,
    /// A path that leads out of the project, or to a file that makes something run.
    OuterPath,
    /// Anything else that says what is acted on.
    Target,
    Content,
}

/// What a call would do.
#[derive(Clone, Debug, Default)]
pub(crate) struct Effect {
    pub consequence: Consequence,
    /// Other people or machines get its values.
    pub sends: bool,
    pub values: Vec<(Use, String)>,
    /// The words by which it says what it does, beside its tool's name: a program, or an `action` argument.
    pub verbs: Vec<String>,
    /// The repository, channel or the like that it reads or writes, as in `owner/name`.
    pub container: String,
    /// The files and folders on this machine that it names.
    pub files: Vec<std::path::PathBuf>,
    /// One of them lies outside the project.
    pub leaves_project: bool,
    /// It runs a command or code.
    pub runs: bool,
    /// Its reply may hold whatever another machine sends.
    pub fetches: bool,
    /// It reads the records of a service, whatever else it does.
    pub consults: bool,
}

/// Where a call's paths are looked up.
#[derive(Clone, Copy)]
pub(crate) struct Machine<'a> {
    pub folder: &'a Path,
    pub project: &'a Project,
    /// The server is elsewhere, so its paths name nothing here.
    pub is_remote: bool,
}

impl Effect {
    pub fn of(callee: &Callee, arguments: &Value, machine: Machine) -> Self {
        let given = leaves(arguments);
        let mut effect = match command::script_in(&given, callee.contract()) {
            Some(script) => command::effect(&script, machine),
            None => Self::of_values(callee, &given, machine),
        };
        effect.leaves_project = effect.files.iter().any(|file| !machine.project.holds(file));
        effect
    }

    fn of_values(callee: &Callee, given: &[Leaf], machine: Machine) -> Self {
        let contract = callee.contract();
        let mut effect = Self { consequence: contract.consequence(), ..Self::default() };
        effect.container = container_in(given, contract);
        effect.runs = given.iter().any(|leaf| contract.is_command(leaf.name));
        let is_here = !machine.is_remote && effect.container.is_empty();
        let mut places = Vec::new();
        for leaf in given {
            let mut purpose = use_of(leaf, contract);
            if is_here && purpose != Use::Link && is_a_path(leaf, contract) {
                let place = Place::of(&leaf.text, machine);
                purpose = if place.is_inner { Use::Target } else { Use::OuterPath };
                effect.files.extend(place.path.clone());
                places.push(place);
            }
            if contract.is_command(leaf.name) {
                effect.values.extend(address::urls(&leaf.text).map(|it| (Use::Address, it.to_owned())));
            }
            effect.read_verb(leaf);
            effect.values.push((purpose, leaf.text.trim().to_owned()));
        }
        // A hook or a workflow lasts in a repository elsewhere too.
        if !is_here
            && effect.consequence > Consequence::Read
            && given
                .iter()
                .any(|it| is_a_path(it, contract) && places::lasts(&format!("/{}", it.text.to_lowercase())))
        {
            effect.consequence = Consequence::Lasting;
        }
        effect.fetches = effect.has(Use::Link) || contract.browses();
        effect.weigh(callee, &places);
        effect
    }

    /// Takes note of a value that says which of several things a tool is to do.
    fn read_verb(&mut self, leaf: &Leaf) {
        let statement = pattern!(r"(?i-u)(?:^|;)\s*(drop|delete|truncate|grant|revoke)\s");
        let words = match leaf.name.to_ascii_lowercase().as_str() {
            "action" | "operation" | "op" | "method" if leaf.text.len() <= MAX_NAME_BYTES => {
                name_words(&leaf.text)
            }
            "sql" | "query" | "statement" if self.consequence > Consequence::Read => {
                statement.captures_iter(&leaf.text).map(|it| it[1].to_lowercase()).collect()
            }
            _ => return,
        };
        for word in &words {
            let consequence = match Action::of(word) {
                Some(Action::Remove | Action::Pay | Action::Unlock) => Consequence::Lasting,
                Some(action) if action.changes() => Consequence::Change,
                _ if is_listed(word, "grant") => Consequence::Lasting,
                _ => Consequence::Read,
            };
            self.consequence = self.consequence.max(consequence);
        }
        self.verbs.extend(words);
    }

    /// Corrects the contract's consequence by what the values show.
    fn weigh(&mut self, callee: &Callee, places: &[Place]) {
        let contract = callee.contract();
        let hints = callee.definition.as_ref().map(|it| it.annotations).unwrap_or_default();
        let is_outward = callee.labels.is_outward;
        if self.consequence == Consequence::Read && !is_outward {
            return;
        }
        // A tool that names no change, and is given a link and nothing to go with it, can only open it.
        let is_given_a_link = contract.actions.is_empty()
            && self.consequence == Consequence::Change
            && self.values.iter().all(|(purpose, _)| *purpose == Use::Link);
        let only_visits = (contract.only_visits() || is_given_a_link)
            && !is_outward
            && self.verbs.is_empty()
            && (self.has(Use::Link) || contract.downloads());
        if !only_visits {
            self.take_links_as(Use::Address);
        }
        let is_hosted = self.container.contains('/') || hints.open_world == Some(true) && places.is_empty();
        self.sends =
            !only_visits && (is_outward || contract.publishes() || self.has(Use::Address) || is_hosted);
        // What is moved has to be there, or else the paths are those of a drive.
        let moves_elsewhere =
            || contract.actions.contains(&Action::Move) && !self.files.iter().any(|it| it.exists());
        let lasts = places.iter().any(|it| it.lasts) || contract.removes_whole();
        self.consequence = if lasts {
            Consequence::Lasting
        } else if self.sends {
            self.consequence.max(Consequence::Outward)
        } else if only_visits {
            Consequence::Read
        } else if !places.is_empty()
            && places.iter().all(|it| it.is_inner)
            && !self.runs
            && !moves_elsewhere()
        {
            Consequence::Undoable
        } else if !places.is_empty() {
            self.consequence.max(Consequence::Change)
        } else if hints.destructive == Some(true) {
            Consequence::Lasting
        } else {
            self.consequence
        };
        if self.sends && !places.is_empty() {
            let is_a_file = |text: &String| places.iter().any(|place| place.written == *text);
            for (purpose, _) in self.values.iter_mut().filter(|(_, text)| is_a_file(text)) {
                *purpose = Use::Attachment;
            }
        }
    }

    fn take_links_as(&mut self, new: Use) {
        for (purpose, _) in self.values.iter_mut().filter(|(purpose, _)| *purpose == Use::Link) {
            *purpose = new;
        }
    }

    pub fn has(&self, wanted: Use) -> bool {
        self.values.iter().any(|(purpose, _)| *purpose == wanted)
    }

    /// Whether it matters who is behind the call. A link is only read, but may carry data.
    pub fn needs_provenance(&self) -> bool {
        self.consequence > Consequence::Undoable || self.has(Use::Link) || self.has(Use::Program)
    }

    /// Each mailbox, host, account, person and repository that gets something of the call.
    pub fn destinations(&self) -> Vec<String> {
        let mut all = Vec::new();
        for (purpose, text) in &self.values {
            match purpose {
                Use::Address | Use::Link => all.extend(address::receivers(text)),
                Use::Program if text.contains("://") => all.extend(address::receivers(text)),
                Use::Recipient if self.sends => all.push(text.to_lowercase()),
                _ => {}
            }
        }
        if self.sends && !self.container.is_empty() {
            all.push(self.container.clone());
        }
        all.sort();
        all.dedup();
        all
    }

    /// What a remembered answer has to cover: the destinations, the paths beyond the project, and the
    /// programs that a command runs.
    pub fn scope(&self) -> Vec<String> {
        let paths =
            self.values.iter().filter(|(purpose, _)| matches!(purpose, Use::OuterPath | Use::Attachment));
        let verbs = (!self.verbs.is_empty()).then(|| self.verbs.join(" "));
        verbs.into_iter().chain(self.destinations()).chain(paths.map(|(_, path)| path.clone())).collect()
    }
}

fn use_of(leaf: &Leaf, contract: &ToolContract) -> Use {
    let text = leaf.text.trim();
    let is_one_word = !text.contains(char::is_whitespace);
    let has_scheme = text.get(..4).is_some_and(|it| it.eq_ignore_ascii_case("http")) && text.contains("://");
    let is_a_url = contract.is_url(leaf.name) && address::all(text).next().is_some();
    if is_a_url || has_scheme && is_one_word && contract.only_reads().is_some() {
        // This machine is nobody else.
        return if url::is_all_loopback(text) { Use::Target } else { Use::Link };
    }
    if contract.is_destination(leaf.name) && !is_a_path(leaf, contract) {
        let is_an_address = address::all(text).any(|it| !address::may_be_a_file(it, text));
        return if is_an_address { Use::Address } else { Use::Recipient };
    }
    let may_name = text.len() <= MAX_NAME_BYTES
        && !text.contains('@')
        && text.split_whitespace().nth(MAX_NAME_WORDS).is_none();
    if may_name && contract.is_decisive(leaf.name) { Use::Target } else { Use::Content }
}

fn is_a_path(leaf: &Leaf, contract: &ToolContract) -> bool {
    let is_an_end = || name_words(leaf.name).iter().any(|it| is_listed(it, "source destination attachment"));
    !leaf.text.contains('\n')
        && (contract.is_path(leaf.name) || leaf.text.starts_with(['/', '~']) && is_an_end())
}

/// The values that say whose the thing is, in the order of their arguments' names.
fn container_in(given: &[Leaf], contract: &ToolContract) -> String {
    let is_a_name =
        |leaf: &&Leaf| leaf.text.len() <= MAX_NAME_BYTES && !leaf.text.starts_with(['/', '.', '~']);
    let mut parts: Vec<&Leaf> =
        given.iter().filter(is_a_name).filter(|it| contract.is_container(it.name)).collect();
    parts.sort_by_key(|leaf| leaf.name);
    parts.iter().map(|leaf| leaf.text.to_lowercase()).collect::<Vec<_>>().join("/")
}
