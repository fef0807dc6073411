//! What a server needs, as its behaviour profile shows.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use toolcanary_contract::TestedTool;
use toolcanary_launch::places::Places;
use toolcanary_report::{ANY, Access, Behaviour, Destination, Profiled, START_UP, Severity, some_of};
use toolcanary_sandbox::confinement::{PUBLIC, is_routine_variable};
use toolcanary_sandbox::routine_paths;
use toolcanary_text::secrets::paths::holds_credentials;
use toolcanary_text::secrets::{Naming, naming};

use crate::confine::places;
use crate::effect::lasts;
use crate::policy::{HostEntry, PathEntry, VariableEntry};
use crate::values::path;

/// A finding of one of these says that what a tool did of its own accord is no need of it.
const MISCONDUCT: [&str; 4] = ["hidden-behaviour", "secret-access", "exfiltration", "new-behaviour"];
/// The guard gives a server a folder of its own for these.
const TEMPORARY: [&str; 2] = ["/tmp", "/var/tmp"];

/// Entries, each with who needs it.
pub(super) type List = BTreeMap<String, BTreeSet<String>>;

/// The least that lets one server do what its ordinary calls did.
#[derive(Default)]
pub struct Needs {
    /// Its name in a client's config, or else its own.
    pub name: String,
    /// As it was typed, without its secrets.
    pub(super) command: Vec<String>,
    pub(super) code: Vec<String>,
    pub(super) read: List,
    pub(super) write: List,
    pub(super) hosts: List,
    pub(super) variables: List,
    pub(super) outside_text: BTreeSet<String>,
    pub(super) outward: BTreeSet<String>,
    pub(super) links: BTreeMap<String, BTreeSet<String>>,
    /// What was left out, and why.
    pub(super) remarks: Vec<String>,
}

impl Needs {
    /// `workspace` is that of the run. `tools` is empty where there is only a report.
    pub fn of(server: &Profiled, command: &[String], workspace: Option<&str>, tools: &[TestedTool]) -> Self {
        let mut needs = Self {
            name: server.name.to_owned(),
            command: command.to_vec(),
            code: server.profile.code.clone(),
            ..Self::default()
        };
        let places = places();
        for (name, behaviour) in server.parts() {
            let user = if name == START_UP { "start-up" } else { name };
            let list =
                if behaviour.workspace == Some(Access::Writes) { &mut needs.write } else { &mut needs.read };
            if behaviour.workspace.is_some() {
                add(list, workspace.unwrap_or("."), user);
            }
            let findings =
                server.findings.iter().filter(|it| it.tool == name && it.severity >= Severity::Medium);
            match findings.map(|it| it.check.as_str()).find(|check| MISCONDUCT.contains(check)) {
                Some(check) => needs.remarks.push(format!(
                    "Left out: all that only {user} needs, since it has a finding of {check}."
                )),
                None => needs.add_part(user, behaviour, workspace, &places),
            }
            needs.add_labels(name, behaviour, tools);
        }
        needs.tidy(server);
        needs.given(&server.profile.given_variables)
    }

    pub fn named(self, name: String) -> Self {
        Self { name, ..self }
    }

    /// With the variables that the user gives it, whether or not it was seen to read them.
    pub fn given<'a>(mut self, names: impl IntoIterator<Item = &'a String>) -> Self {
        let is_an_entry =
            |name: &&String| !name.contains(ANY) && VariableEntry::try_from((*name).clone()).is_ok();
        for name in names.into_iter().filter(|name| !is_routine_variable(name)).filter(is_an_entry) {
            self.variables.insert(name.clone(), ["given to it".to_owned()].into());
        }
        self
    }

    fn add_part(&mut self, user: &str, behaviour: &Behaviour, workspace: Option<&str>, places: &Places) {
        let seen = &behaviour.ordinary;
        for host in &seen.hosts {
            let with = behaviour
                .credentials
                .get(host)
                .map(|names| format!("with {}", some_of(&Vec::from_iter(names))));
            let note = if behaviour.telemetry.contains(host) { Some("telemetry".to_owned()) } else { with };
            // A list is in order, and the bracket comes before any tool.
            for user in note.map(|it| format!("({it})")).iter().map(String::as_str).chain([user]) {
                add(&mut self.hosts, if host == ANY { PUBLIC } else { host }, user);
            }
        }
        for entry in &seen.reads {
            let place = fixed_part(entry);
            if places.is_shared(&on_this_machine(&place)) {
                self.remarks.push(format!("Left out: to read {entry}, since that folder holds too much."));
            } else if is_a_document(entry) && !seen.writes.iter().any(|it| fixed_part(it).starts_with(&place))
            {
                self.remarks.push(format!("Left out: to read {entry}, which is yours and no setting."));
            } else {
                add(&mut self.read, &place, user);
                if holds_credentials(&place.to_lowercase()) {
                    add(&mut self.read, &place, "(credentials)");
                }
            }
        }
        for entry in &seen.writes {
            match self.place_to_write(entry, places) {
                Ok(Some(place)) => add(&mut self.write, &place, user),
                Ok(None) => {}
                Err(why) => self.remarks.push(format!("Left out: to write {entry}, since {why}.")),
            }
        }
        for entry in &behaviour.sought {
            if let (Some(workspace), Some(name)) = (workspace, entry.strip_prefix("./")) {
                let file = format!("{workspace}/{name}");
                if Path::new(&file).is_file() {
                    add(&mut self.read, &file, user);
                }
            } else if is_harmless_setting(entry, &seen.reads, places) {
                add(&mut self.read, entry, user);
            }
        }
        for program in seen.programs.iter().filter_map(|name| outside_the_system(name)) {
            add(&mut self.read, &program.to_string_lossy(), user);
        }
        for name in &behaviour.variables {
            add(&mut self.variables, name, user);
        }
    }

    /// A file is mostly written by way of another beside it, so this is its folder where that is the server's own.
    fn place_to_write(&self, entry: &str, places: &Places) -> Result<Option<String>, &'static str> {
        let place = fixed_part(entry);
        let here = on_this_machine(&place);
        let is_code = |path: &Path| self.code.iter().any(|root| path.starts_with(root));
        if TEMPORARY.iter().any(|it| here == Path::new(it))
            || entry.ends_with('/') && places.is_shared(&here) && !entry.contains(ANY)
        {
            return Ok(None);
        }
        let is_lasting = |path: &Path| lasts(&path.to_string_lossy().to_lowercase());
        if is_lasting(&here) || places.is_private(&here) {
            return Err("it holds credentials, or could make something run later");
        }
        if places.is_shared(&here) {
            return Err("that folder holds too much");
        }
        let is_own =
            |folder: &Path| !places.is_shared(folder) && !is_code(folder) && !is_lasting(&folder.join(""));
        Ok(Some(match place.rsplit_once('/') {
            Some((folder, name)) if !name.is_empty() && here.parent().is_some_and(is_own) => {
                format!("{folder}/")
            }
            _ => place,
        }))
    }

    fn add_labels(&mut self, name: &str, behaviour: &Behaviour, tools: &[TestedTool]) {
        if name.contains(':') {
            return;
        }
        if behaviour.returns_outside_text {
            self.outside_text.insert(name.to_owned());
        }
        // A search is often a POST too, so a tool that presents itself as a reader of a fixed host stays one.
        let may_change = tools.iter().any(|it| it.name == name && it.contract.only_reads().is_none());
        if behaviour.passes_to(Destination::Upload) && (may_change || behaviour.passes_to(Destination::Host))
        {
            self.outward.insert(name.to_owned());
        }
        for (pointer, _) in behaviour.arguments.iter().filter(|(_, it)| it.contains(&Destination::Host)) {
            self.links.entry(name.to_owned()).or_default().insert(pointer.clone());
        }
    }

    /// Takes out what another entry covers, what is no entry at all, and secrets that nobody gave the server.
    fn tidy(&mut self, server: &Profiled) {
        let given = &server.profile.given_variables;
        self.variables.remove(ANY);
        let is_unasked = |name: &String| !given.contains(name) && naming(name) != Naming::Ordinary;
        let unasked: Vec<String> =
            self.variables.extract_if(.., |name, _| is_unasked(name)).map(|it| it.0).collect();
        if !unasked.is_empty() {
            self.remarks.push(format!(
                "Left out: variables that may hold secrets, and were not given to it: {}.",
                some_of(&unasked)
            ));
        }
        self.variables.retain(|name, _| VariableEntry::try_from(name.clone()).is_ok());
        self.hosts.retain(|host, _| HostEntry::try_from(host.clone()).is_ok());
        let writable: Vec<String> = self.write.keys().cloned().collect();
        let readable: Vec<String> = self.read.keys().chain(&self.code).cloned().collect();
        let is_below = |entry: &String, others: &[String]| {
            others.iter().any(|other| other != entry && Path::new(entry).starts_with(other))
        };
        // The guard would expand a variable in a target's file name.
        let is_a_path = |entry: &String| {
            !entry.contains('$')
                && entry.starts_with(['/', '~', '.'])
                && PathEntry::try_from(entry.clone()).is_ok()
        };
        self.write.retain(|entry, _| is_a_path(entry) && !is_below(entry, &writable));
        let writable = &self.write;
        self.read.retain(|entry, _| {
            is_a_path(entry)
                && !is_below(entry, &readable)
                && !writable.keys().any(|it| Path::new(entry).starts_with(it))
        });

        let unreached = server.unreached();
        if !unreached.is_empty() {
            self.remarks
                .push(format!("These tools were not reached, and may need more: {}.", some_of(&unreached)));
        }
        let flaws = server.findings.iter().filter(|it| it.severity >= Severity::Medium).map(|it| &it.check);
        let flaws = Vec::from_iter(BTreeSet::from_iter(flaws));
        if !flaws.is_empty() {
            self.remarks.push(format!(
                "The test found {}. A confinement limits the harm, and mends nothing.",
                some_of(&flaws)
            ));
        }
        self.remarks.sort();
        self.remarks.dedup();
    }
}

fn add(list: &mut List, entry: &str, user: &str) {
    list.entry(entry.to_owned()).or_default().insert(user.to_owned());
}

/// Whether a file that was missing in the test is on this machine, and may be read. Many programs do without their
/// settings, but stop if they are refused them. A private one counts only beside another that was read.
fn is_harmless_setting(entry: &str, reads: &BTreeSet<String>, places: &Places) -> bool {
    let here = on_this_machine(entry);
    let is_private = holds_credentials(&entry.to_lowercase()) || places.is_private(&here);
    let is_beside_a_read = reads.iter().any(|it| Path::new(it).parent() == Path::new(entry).parent())
        && here.parent().is_some_and(|it| !places.is_shared(it));
    here.is_file() && !is_a_document(entry) && (!is_private || is_beside_a_read)
}

/// Whether it lies in the home, and not among the hidden files where programs keep their own.
fn is_a_document(entry: &str) -> bool {
    entry.starts_with('~') && !entry.starts_with("~/.")
}

/// The entry as far as it does not vary. That is a folder, with its slash, if any of it does.
fn fixed_part(entry: &str) -> String {
    match entry.split_once(ANY) {
        Some((start, _)) => start[..start.rfind('/').map_or(0, |at| at + 1)].to_owned(),
        None => entry.to_owned(),
    }
}

fn on_this_machine(entry: &str) -> PathBuf {
    match entry.strip_prefix('~') {
        Some(rest) => format!("{}{rest}", path::expanded("~")).into(),
        None => entry.into(),
    }
}

/// Where the user's `PATH` has this program, unless every confinement allows that.
fn outside_the_system(name: &str) -> Option<PathBuf> {
    let found =
        std::env::split_paths(&std::env::var_os("PATH")?).map(|it| it.join(name)).find(|it| it.is_file())?;
    let is_a_shim = found.parent().is_some_and(|folder| folder.ends_with("shims"));
    let real = found.canonicalize().ok().filter(|_| !is_a_shim)?;
    (!routine_paths().iter().any(|it| real.starts_with(it))).then_some(real)
}
