//! Sorts the entries of a skill: what is judged, how it is pinned, and what is left unread.

use std::collections::BTreeSet;
use std::path::Path;

use toolcanary_text::{pattern, printable, shorten};
use tracing::debug;

use super::entries::{self, Content, Entry};
use super::front_matter::FrontMatter;
use super::{Skill, Trap, binary, hooks};
use crate::code::{File, Language};
use crate::document::{Document, FileProblem, digest, plain_text};
use crate::walk::folder_of;

const MAX_NAMED_AS_UNREAD: usize = 5;

impl Skill {
    /// Fills in a skill that has only its name and its place.
    pub(super) fn with_files(mut self, main: File, entries: Vec<Entry>) -> Self {
        self.purpose.clone_from(&self.name);
        if self.is_plugin {
            self.digests.insert(main.name.clone(), digest(main.text.as_bytes()));
        } else {
            let FrontMatter { fields, fault } = FrontMatter::of(&main.text);
            self.warnings
                .extend(fault.map(|(line, message)| FileProblem::at(&self.store.main(), line, message)));
            for key in ["name", "description"] {
                self.purpose += &format!(". {}", fields[key].as_str().unwrap_or_default());
            }
            self.hooks = hooks::of(&fields, 0, &main.text);
            self.pinned_as_text.push(0);
        }
        self.add(main);
        for entry in entries {
            let pinned = match &entry.content {
                Content::Bytes(bytes) => digest(bytes),
                Content::Link(target) => digest(target.as_bytes()),
                Content::Locked => String::new(),
            };
            let (name, index) = (entry.name.clone(), self.files.len());
            self.take(entry, true);
            let is_own_prose = |file: &File| file.name == name && file.is_prose() && !file.is_outside;
            if !self.is_plugin && self.files.get(index).is_some_and(is_own_prose) {
                self.pinned_as_text.push(index);
            } else {
                self.digests.insert(name, pinned);
            }
        }
        self.warnings.extend(self.unread_warning());
        self
    }

    fn unread_warning(&self) -> Option<FileProblem> {
        let unread: BTreeSet<&str> = self.unread.iter().map(String::as_str).collect();
        let named: Vec<String> = unread.iter().take(MAX_NAMED_AS_UNREAD).map(|it| shorten(it, 80)).collect();
        let more = match unread.len() - named.len() {
            0 => String::new(),
            count => format!(", and {count} more that -v lists"),
        };
        let message = format!("these were not judged: {}{more}", printable(&named.join(", ")));
        (!named.is_empty()).then(|| FileProblem::new(folder_of(&self.store.main()), message))
    }

    fn add(&mut self, file: File) {
        if file.name.ends_with(".json")
            && ["\"hooks\"", "\"scripts\""].iter().any(|key| file.text.contains(key))
            && let Ok(document) = Document::parse(Path::new(&file.name), &file.text)
        {
            self.hooks.extend(hooks::of(&document.root, self.files.len(), &file.text));
        }
        self.names.push(file.name.clone());
        self.files.push(file);
    }

    /// `shown` is what stands for it in the warning: itself, or the folder of packages that it lies in.
    fn leave(&mut self, name: &str, shown: &str, why: &str) {
        debug!(file = name, why, "not judged");
        self.names.push(name.to_owned());
        self.unread.push(shown.to_owned());
    }

    fn take(&mut self, entry: Entry, opens_zips: bool) {
        let Entry { name, content, is_outside, is_dependency } = entry;
        let bytes = match content {
            Content::Bytes(bytes) => bytes,
            Content::Link(target) => {
                self.leave(&name, &name, "it is a link that is not followed, or no file");
                if target.starts_with(['/', '~', '.']) && entries::leads_to_secrets(&target) {
                    self.traps.push(Trap::LinkToSecrets { name, target });
                }
                return;
            }
            Content::Locked => {
                self.leave(&name, &name, "it takes a password");
                return self.traps.push(Trap::LockedArchive { name });
            }
        };
        let mut file = File { name, is_outside, ..File::default() };
        let name = &file.name;
        if is_dependency && !self.files[0].text.contains(name) {
            let top = name.split_inclusive('/').next().unwrap_or(name);
            self.leave(name, top, "it is an installed package or build output");
        } else if entries::is_zip(&bytes)
            && opens_zips
            && !pattern!(r"\.(docx|xlsx|pptx|od[tsp]|jar)$").is_match(name)
        {
            self.names.push(name.clone());
            match entries::in_zip(&folder_of(&self.store.file).join(name), &bytes, &mut self.unpacked_bytes) {
                Ok(inner) => {
                    for entry in inner {
                        self.take(
                            Entry { name: format!("{name}/{}", entry.name), is_outside, ..entry },
                            false,
                        );
                    }
                }
                Err(problem) => self.problems.push(problem),
            }
        } else if binary::is_binary(name, &bytes) && !file.is_prose() && Language::of_file(name, "").is_none()
        {
            self.leave(name, name, "it is not text");
            self.traps
                .extend(binary::opacity(name, &bytes).map(|what| Trap::Opaque { name: name.clone(), what }));
        } else {
            file.text = plain_text(&bytes);
            file.language = Language::of_file(name, &file.text).filter(|_| !file.is_prose());
            let is_code = pattern!(
                r"(?i)\.(ps1|psm1|bat|cmd|vbs|rb|pl|php|lua|applescript|go|rs|cs|java|swift|c|cpp)$"
            );
            if file.language.is_none() && (is_code.is_match(name) || file.text.starts_with("#!")) {
                debug!(file = name, "judged as text alone: its language is not parsed");
                self.unread.push(format!("the code of {name}"));
            }
            self.add(file);
        }
    }
}
