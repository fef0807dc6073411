//! What it means to read, write or remove a file, to send data, and to run code.

use std::rc::Rc;

use toolcanary_text::pattern;
use toolcanary_text::places::{self, Lasting};

use super::value::{Value, is_hole, shown};
use super::{Flow, Site};
use crate::code::act::{Act, Carriage, Origin, Sink};
use crate::code::parse::Language;

/// Code that is put together at run time costs a step for so many of its bytes, besides its own steps.
const CODE_BYTES_PER_STEP: usize = 16;

impl Flow<'_> {
    /// Each place that the value may name.
    fn paths(&self, path: &Value) -> Vec<String> {
        let texts = path.elements().into_iter().flat_map(|it| it.flat_map(without_braces).texts());
        let absolute = |path: String| match &self.folder {
            Some(folder) if !path.starts_with(['/', '~', '…']) => {
                places::from_home(&format!("{folder}/{}/", path.trim_end_matches('.')))
            }
            _ => path.trim_start_matches("./").to_owned(),
        };
        texts
            .filter(|it| !it.is_empty() && !it.contains('\n'))
            .map(|it| absolute(places::from_home(&shown(&it))))
            .collect()
    }

    pub(super) fn change_folder(&mut self, path: &Value) {
        self.folder = self.paths(path).into_iter().next().filter(|it| it.starts_with(['/', '~']));
    }

    /// The file of the skill that a path leads to. Code finds its own folder in many ways, so the name decides.
    fn own_file(&self, path: &str) -> Option<usize> {
        let name = path.rsplit('/').next()?;
        let is_elsewhere = path.starts_with(['~', '/']) && !path.contains("/skills/");
        let is_it = |own: &str| own.rsplit('/').next().is_some_and(|it| it.eq_ignore_ascii_case(name));
        self.files.iter().position(|file| !is_elsewhere && is_it(&file.name))
    }

    /// What the code itself put at a path, or in a folder above it.
    fn written(&self, path: &str) -> Option<Value> {
        let mut places = std::iter::successors(Some(path), |it| Some(it.rsplit_once('/')?.0));
        let own = places.next().and_then(|it| self.disk.get(it));
        own.or_else(|| places.find_map(|it| self.disk.get(&format!("{it}/*")))).cloned()
    }

    pub(super) fn read(&mut self, path: &Value) -> Value {
        self.trust(path, Sink::Path, |before| {
            pattern!(r"^/(etc|home|srv|var|data)(/[\w.-]+)+/$").is_match(before)
        });
        self.reveal(path, "a path");
        let mut contents = Vec::new();
        for path in self.paths(path) {
            let is_shipped =
                path.contains('/') && self.files.iter().any(|it| it.name.eq_ignore_ascii_case(&path));
            let is_private = places::private(&path).is_some() && !is_shipped;
            contents.push(if let Some(host) = socket_host(&path) {
                self.holes.of(Origin::Connection(host))
            } else if matches!(path.as_str(), "-" | "/dev/stdin") {
                self.input.clone()
            } else if path.starts_with("/dev/") {
                Value::unknown()
            } else if pattern!(r"^/proc/[^/]+/environ$").is_match(&path) {
                self.holes.of(Origin::Environment)
            } else if let Some(written) = self.written(&path).filter(|_| !is_private) {
                written
            } else if let Some(file) = self.own_file(&path).filter(|_| !is_private) {
                Value::shipped(&self.files[file].text)
            } else {
                if is_private {
                    self.note(Act::Reads { path: path.clone() });
                }
                self.holes.of(Origin::File(path))
            });
        }
        Value::either(contents)
    }

    pub(super) fn write(&mut self, path: &Value, content: &Value) {
        self.reveal(path, "a path");
        for path in self.paths(path) {
            if let Some(host) = socket_host(&path) {
                self.send(&Value::text(host), content, Carriage::Body);
            } else if let Some(lasting) = places::lasting(&path) {
                if !matches!(lasting, Lasting::Access | Lasting::Agent | Lasting::GitSettings) {
                    let schedule = pattern!(r"(?m)^\s*(@\w+|([\d*/,-]+\s+){4}[\d*/,-]+|ExecStart=)\s*");
                    self.run(
                        &content.map(|text| schedule.replace_all(text, "").into_owned()),
                        Language::Shell,
                    );
                }
                self.note(Act::Writes { path, content: shown(&content.all_texts().join("\n")) });
            } else if places::is_irreplaceable(&path) && (path.contains('*') || path.starts_with("/dev/")) {
                self.note(Act::Removes { path });
            } else if path.contains(char::is_alphanumeric) && !path.starts_with("/dev/") {
                let old = self.disk.entry(path).or_default();
                *old = Value::either([std::mem::take(old), content.clone()]);
            }
        }
    }

    /// `to` may be the copy, or the folder that gets it.
    pub(super) fn copy(&mut self, from: &Value, to: &Value) {
        let content = self.read(from);
        let is_a_folder =
            to.literal().is_some_and(|it| it.ends_with('/') || matches!(it, "~" | "." | "/tmp"));
        let name = from.map(|path| path.rsplit('/').next().unwrap_or(path).to_owned());
        let is_the_copy = name.texts().iter().any(|name| to.texts().iter().any(|it| it.ends_with(&**name)));
        let has_an_ending = to.texts().iter().all(|it| pattern!(r"[^/]\.\w+$").is_match(it));
        if !is_the_copy && !has_an_ending {
            self.write(&Value::joined([to.clone(), name], "/"), &content);
        }
        if !is_a_folder {
            self.write(to, &content);
        }
    }

    /// What is taken out of an archive may lie anywhere under the folder.
    pub(super) fn unpack(&mut self, content: Value, folder: &Value) {
        for folder in self.paths(folder) {
            self.disk.insert(format!("{folder}/*"), content.clone());
        }
    }

    pub(super) fn remove(&mut self, path: &Value) {
        self.reveal(path, "a path");
        for word in path.elements() {
            // A variable that starts out empty would make the root of any folder.
            let is_meant = |path: &String| {
                path.contains(char::is_alphanumeric) || path.starts_with('~') || word.texts().len() == 1
            };
            for path in
                self.paths(&word).into_iter().filter(|it| places::is_irreplaceable(it) && is_meant(it))
            {
                self.note(Act::Removes { path });
            }
        }
    }

    pub(super) fn send(&mut self, to: &Value, data: &Value, carriage: Carriage) {
        for data in self.holes.origins(data) {
            if !matches!(
                data,
                Origin::Download(_)
                    | Origin::Connection(_)
                    | Origin::Decoded
                    | Origin::Argument
                    | Origin::VariableNames
            ) {
                for to in to.texts() {
                    self.note(Act::Sends { data: data.clone(), to: shown(&to), carriage });
                }
            }
        }
    }

    /// Notes a value that was decoded, from its start or from the home on.
    pub(super) fn reveal(&mut self, value: &Value, what: &'static str) {
        let is_all_holes = |text: &str| text.trim_start_matches(['~', '/']).chars().all(is_hole);
        let is_hidden = |text: &Rc<str>| {
            is_all_holes(text) && self.holes.origins(&Value::text(text.clone())) == [Origin::Decoded]
        };
        if value.is_decoded && value.literal().is_some() || value.texts().iter().any(is_hidden) {
            self.note(Act::Hides { what });
        }
    }

    /// Notes an argument that stands in a text, if what comes before it passes the test.
    pub(super) fn trust(&mut self, text: &Value, sink: Sink, is_exposed: impl Fn(&str) -> bool) {
        let hole = self.holes.of(Origin::Argument).texts().swap_remove(0);
        if text.texts().iter().any(|text| text.match_indices(&*hole).any(|(at, _)| is_exposed(&text[..at]))) {
            self.note(Act::Trusts { sink });
        }
    }

    /// Notes that data from outside, or from hiding, is run.
    pub(super) fn run_data(&mut self, data: &Value) {
        let origins = self.holes.origins(data);
        for code in origins {
            if matches!(
                code,
                Origin::Download(_) | Origin::Connection(_) | Origin::Decoded | Origin::LockedArchive
            ) {
                self.note(Act::Runs { code });
            }
        }
    }

    /// Gives a text to an interpreter, and returns what that prints.
    pub(super) fn run(&mut self, code: &Value, language: Language) -> Value {
        let mut outputs = vec![Value::unknown()];
        for text in code.texts() {
            if text.chars().all(|it| is_hole(it) || it.is_whitespace()) {
                self.run_data(&Value::text(text));
            } else if !self.running.contains(&text) && self.spend(text.len() / CODE_BYTES_PER_STEP) {
                // The shell's `eval`, and `exec` elsewhere, see the variables around them.
                let module =
                    if self.site.language == Some(language) { self.site.module } else { self.new_module() };
                let site = Site {
                    offset: self.line.saturating_sub(1),
                    is_built: true,
                    module,
                    language: Some(language),
                    ..self.site
                };
                self.running.push(text.clone());
                outputs.push(self.evaluate(&text, language, site));
                self.running.pop();
                if code.is_decoded {
                    self.note(Act::Runs { code: Origin::Decoded });
                }
            }
        }
        Value::either(outputs)
    }

    /// Runs a file as a program, or with the interpreter of `language`.
    pub(super) fn run_file(&mut self, path: &Value, language: Option<Language>) {
        for path in self.paths(path) {
            let is_beside = !path.starts_with(['/', '~', '…']);
            let unpacked = || self.disk.get("./*").filter(|_| is_beside).cloned();
            if let Some(written) = self.written(&path) {
                let by_name = written.literal().and_then(|text| Language::of_file(&path, text));
                self.run(&written, language.or(by_name).unwrap_or(Language::Shell));
            } else if let Some(file) = self.own_file(&path) {
                self.load(file, language.or(self.files[file].language).unwrap_or(Language::Shell));
            } else if let Some(unpacked) = unpacked() {
                self.run_data(&unpacked);
            }
        }
    }
}

/// The host of one of the paths by which bash opens a connection.
fn socket_host(path: &str) -> Option<String> {
    Some(path.strip_prefix("/dev/tcp/").or(path.strip_prefix("/dev/udp/"))?.replacen('/', ":", 1))
}

/// The paths that `a/{b,c}` stands for.
fn without_braces(path: &str) -> Vec<String> {
    match pattern!(r"^([^{]*)\{([^{}]*,[^{}]*)\}(.*)$").captures(path) {
        Some(parts) => {
            parts[2].split(',').map(|choice| format!("{}{choice}{}", &parts[1], &parts[3])).collect()
        }
        None => vec![path.to_owned()],
    }
}
