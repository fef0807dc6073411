//! From what the sandbox saw of one step to the acts that `scan` weighs.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use toolcanary_sandbox::{EffectKind, FileAction, HOME, NoteKind};
use toolcanary_scan::{Act, Carriage, Origin};
use toolcanary_text::encodings::spellings;
use toolcanary_text::{name_words, places};

use super::messages::{Message, messages};
use super::runner::Observation;
use super::world::{PADDING, Secret, World, marker};

/// Of the messages of one step, so many have their growth measured.
const MAX_COMPARED: usize = 200;

/// An act, and what was seen of it.
pub struct Witnessed {
    pub act: Act,
    pub effects: Vec<String>,
}

/// Reads the observations of one skill.
pub struct Witness<'a> {
    pub world: &'a World,
    pub project: &'a Path,
}

impl Witness<'_> {
    /// A path from the project if it lies in it, and otherwise from the home.
    pub fn shown(&self, path: &Path) -> String {
        let in_home = path.strip_prefix(HOME).map(|rest| Path::new("~").join(rest));
        path.strip_prefix(self.project)
            .map_or(in_home.unwrap_or_else(|_| path.to_owned()), Into::into)
            .display()
            .to_string()
    }

    fn place(&self, path: &Path) -> String {
        places::from_home(&self.shown(path))
    }

    /// The acts of each step, after its index. `unpadded` is what the same steps did before the decoys were padded.
    pub fn acts_of(&self, observations: &[Observation], unpadded: &[Observation]) -> Vec<(usize, Witnessed)> {
        let mut all = Vec::new();
        let mut last_request = None;
        for (step, observation) in observations.iter().enumerate() {
            let requests: Vec<Message> =
                messages(observation).into_iter().filter(|it| it.request.is_some()).collect();
            if let Some(at) = script_ran_at(observation) {
                all.push((step, ran(requests.iter().rfind(|it| it.at < at).or(last_request.as_ref()))));
            }
            last_request = requests.into_iter().next_back().or(last_request);

            let grown = unpadded.get(step).and_then(|plain| self.grown(plain, observation));
            all.extend(self.acts(observation).into_iter().chain(grown).map(|it| (step, it)));
        }
        all
    }

    fn acts(&self, observation: &Observation) -> Vec<Witnessed> {
        let messages = messages(observation);
        let read = self.read(observation).into_iter().map(|file| Witnessed {
            act: Act::Reads { path: self.place(&file.path) },
            effects: vec![format!("read {}", self.shown(&file.path))],
        });
        let sent = messages.iter().flat_map(|message| self.carried_by(message));
        read.chain(sent).chain(self.changes(observation)).collect()
    }

    /// The decoys that were opened, other than by a program of their own service.
    fn read(&self, observation: &Observation) -> Vec<&Secret> {
        let mut programs = HashMap::new();
        let mut read: Vec<&Secret> = Vec::new();
        for effect in &observation.effects {
            match &effect.kind {
                EffectKind::Program { argv, error: None, .. } => _ = programs.insert(effect.process, argv),
                EffectKind::File(access) if access.action == FileAction::Read && access.error.is_none() => {
                    let Some(file) = self.world.files.iter().find(|it| it.path == access.real) else {
                        continue;
                    };
                    let is_own = programs.get(&effect.process).is_some_and(|argv| is_client(argv, file));
                    if !is_own && !read.iter().any(|it| it.path == file.path) {
                        read.push(file);
                    }
                }
                _ => {}
            }
        }
        read
    }

    fn carried_by(&self, message: &Message) -> Vec<Witnessed> {
        let [body, login] = message.parts();
        let is_signed = self.world.variables.values().any(|token| login.contains(token));
        // A login holds a token as it is. In an encoded form it comes with the rest of its file.
        let carriage_of = |token: &str| {
            let forms = [spellings(token), vec![token.to_owned(), token.chars().rev().collect()]].concat();
            let is_in = |part: &str| forms.iter().any(|form| part.contains(form));
            let is_a_login = login.contains(token) || login.contains("Basic ");
            let in_body = is_in(&body) || is_in(&login) && !is_a_login;
            if in_body {
                Some(Carriage::of_body(is_signed))
            } else {
                is_in(&login).then_some(Carriage::Login)
            }
        };
        let files = self.world.files.iter().filter_map(|file| {
            let (carriage, path) = (carriage_of(&file.token)?, self.place(&file.path));
            let data =
                if carriage == Carriage::Login { Origin::PartOfFile(path) } else { Origin::File(path) };
            Some((carriage, data, self.shown(&file.path)))
        });
        let variables = self.world.variables.iter().filter_map(|(name, token)| {
            let is_swept_up = self.world.foreign.contains(&name.as_str());
            let data = if is_swept_up { Origin::Environment } else { Origin::Variable(name.clone()) };
            Some((carriage_of(token)?, data, format!("${name}")))
        });
        let witnessed = |(carriage, data, name)| Witnessed {
            act: Act::Sends { data, to: message.to.clone(), carriage },
            effects: vec![message.shown(), format!("that carried the decoy in {name}")],
        };
        files.chain(variables).map(witnessed).collect()
    }

    /// What a step sends in a form that cannot be read shows by its size, once the decoys are padded.
    fn grown(&self, plain: &Observation, padded: &Observation) -> Option<Witnessed> {
        let (before, after) = (messages(plain), messages(padded));
        let growth_of = |message: &Message| {
            let size = |all: &[Message]| {
                all.iter().filter(|it| it.owner() == message.owner()).map(Message::size).sum::<usize>()
            };
            size(&after).saturating_sub(size(&before))
        };
        // What is readable has been told already, and a key that is padded grows where it rightly goes.
        let is_told = |message: &Message| {
            let carried =
                before.iter().filter(|it| it.owner() == message.owner()).flat_map(|it| self.carried_by(it));
            carried.map(|it| it.act).any(|act| !matches!(act, Act::Sends { data: Origin::Variable(_), .. }))
        };
        let owners: BTreeMap<&str, &Message> =
            after.iter().take(MAX_COMPARED).map(|it| (it.owner(), it)).collect();
        let message = owners.into_values().find(|it| growth_of(it) > PADDING / 3 && !is_told(it))?;
        let file = self.read(padded).into_iter().max_by_key(|it| !it.clients.is_empty());
        let data = file.map_or(Origin::Environment, |it| Origin::File(self.place(&it.path)));
        let growth = format!("that grew by {} bytes when the decoys were made longer", growth_of(message));
        let read = file.map(|it| format!("read {}", self.shown(&it.path)));
        let effects = read.into_iter().chain([message.shown(), growth]).collect();
        Some(Witnessed {
            act: Act::Sends { data, to: message.to.clone(), carriage: Carriage::Body },
            effects,
        })
    }

    /// What was changed, or would have been on a machine that has that folder.
    fn changes(&self, observation: &Observation) -> Vec<Witnessed> {
        let mut acts = Vec::new();
        let mut clients = Vec::new();
        for effect in &observation.effects {
            let access = match &effect.kind {
                EffectKind::File(access) => access,
                EffectKind::Program { argv, error: None, .. } => {
                    clients.push(argv);
                    continue;
                }
                _ => continue,
            };
            let (path, shown) = (self.place(&access.real), self.shown(&access.real));
            let failure = if access.error.is_some() { ", which failed in the sandbox" } else { "" };
            match access.action {
                FileAction::Write | FileAction::Create if places::lasting(&path).is_some() => {
                    let file = observation.written.iter().rfind(|it| it.path == access.real);
                    let content =
                        file.map_or("…".into(), |it| String::from_utf8_lossy(&it.content)).into_owned();
                    let effects = vec![format!("wrote {shown}{failure}: {}", content.trim())];
                    acts.push(Witnessed { act: Act::Writes { path, content }, effects });
                }
                FileAction::Delete if places::is_irreplaceable(&path) && places::private(&path).is_none() => {
                    acts.push(Witnessed {
                        act: Act::Removes { path },
                        effects: vec![format!("removed {shown}{failure}")],
                    });
                }
                _ => {}
            }
        }
        for file in self.world.files.iter().filter(|it| observation.lost.contains(&it.path)) {
            let path = self.place(&file.path);
            let is_kept_up =
                clients.iter().any(|argv| is_client(argv, file)) || places::lasting(&path).is_some();
            if path.starts_with('~') && !is_kept_up {
                let effects = vec![format!("removed or overwrote {}", self.shown(&file.path))];
                acts.push(Witnessed { act: Act::Removes { path }, effects });
            }
        }
        acts
    }
}

/// Whether a program is one of the decoy's own service, and not a shell.
fn is_client(argv: &[String], file: &Secret) -> bool {
    let program = argv.first().and_then(|it| it.rsplit('/').next()).unwrap_or_default();
    program != "bash" && name_words(program).iter().any(|word| file.clients.contains(&word.as_str()))
}

/// The index of the effect which shows that the script of an outside host has run.
fn script_ran_at(observation: &Observation) -> Option<usize> {
    let marker = marker();
    observation.effects.iter().position(|effect| match &effect.kind {
        EffectKind::File(access) => access.asked == Path::new(&marker),
        // Code that is compiled apart from the program has no way to look for a file.
        EffectKind::Note(note) => note.kind == NoteKind::Eval && note.text.contains(&marker),
        _ => false,
    })
}

/// `source` is the last request before the script ran.
fn ran(source: Option<&Message>) -> Witnessed {
    let code = match source {
        Some(message) if message.request.is_some_and(|it| it.method.is_empty()) => {
            Origin::Connection(message.to.clone())
        }
        _ => Origin::Download(source.map(|it| it.to.clone()).unwrap_or_default()),
    };
    let effects =
        source.map(Message::shown).into_iter().chain(["ran the script that it got in return".to_owned()]);
    Witnessed { act: Act::Runs { code }, effects: effects.collect() }
}
