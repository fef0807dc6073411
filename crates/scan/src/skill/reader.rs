//! Makes a [`Server`] of the entries of a skill: what is judged, what is pinned, and what is left unread.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcanary_text::{pattern, shorten};
use tracing::debug;

use super::entries::{self, Content, Entry, Listing};
use super::front_matter::FrontMatter;
use super::{File, Skill, Store, Trap, binary, hooks};
use crate::code::Language;
use crate::discover::Discovery;
use crate::document::{Document, FileProblem, bytes_of, digest, plain_text, text_in, text_of};
use crate::poison::TextKind;
use crate::server::{Server, Text};
use crate::walk::{SKILL_FILE, real_path};

const MAX_NAMED_AS_UNREAD: usize = 5;

fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// What git and toolcanary keep in a folder changes by itself, so it is part of a skill only if the skill names it.
fn list(main: &Path, text: &str) -> Listing {
    let is_state = pattern!(r"(^|/)(\.git|\.toolcanary|toolcanary\.lock)(/|$)");
    entries::in_folder(folder_of(main), |name| {
        !is_state.is_match(name)
            || text.contains(&format!("{name}/"))
            || name.contains('/') && text.contains(name)
    })
}

/// Reads the skill of a `SKILL.md`. With it come the main files of the skills inside it.
pub fn read_folder(file: &Path) -> Result<(Discovery, Vec<PathBuf>), FileProblem> {
    let text = text_of(file)?;
    let Listing { mut entries, inner_skills, problems } = list(file, &text);
    entries.retain(|it| it.name != name_of(file));
    let main = File { name: name_of(file), text, ..File::default() };
    let store = Store { file: file.to_owned(), member: None };
    let mut found = assemble(&name_of(&real_path(folder_of(file))), file, main, entries, store, false);
    found.problems.extend(problems);
    Ok((found, inner_skills))
}

/// Reads each skill in a zip.
pub fn read_zip(zip: &Path) -> Result<Discovery, FileProblem> {
    let mut all = Discovery::default();
    for (member, mut entries) in entries::by_skill(entries::in_zip(zip, &bytes_of(zip)?, &mut 0)?) {
        let file = zip.join(&member);
        let main = entries.iter().position(|it| it.name == name_of(&file)).map(|at| entries.remove(at));
        let Some(Content::Bytes(bytes)) = main.map(|it| it.content) else {
            all.problems
                .push(FileProblem::new(&file, "it takes a password or is a link, and was not scanned"));
            continue;
        };
        let main = File { name: name_of(&file), text: text_in(&file, &bytes)?, ..File::default() };
        let name =
            name_of(&if member.contains('/') { folder_of(&file).to_owned() } else { zip.with_extension("") });
        all.append(assemble(
            &name,
            &file,
            main,
            entries,
            Store { file: zip.to_owned(), member: Some(member) },
            false,
        ));
    }
    Ok(all)
}

/// The folder that a plugin's commands start from.
fn plugin_root(hooks_file: &Path) -> &Path {
    let folder = folder_of(hooks_file);
    if folder.ends_with("hooks") || folder.ends_with(".claude-plugin") { folder_of(folder) } else { folder }
}

/// The hooks' own folder, and each other that a command names.
fn list_plugin(hooks_file: &Path, text: &str) -> Listing {
    let (root, own) = (plugin_root(hooks_file), folder_of(hooks_file));
    let is_named = |top: &str| top == name_of(own) || text.contains(&format!("/{top}"));
    entries::in_folder(root, |name| {
        root == own && !name.contains('/') || is_named(name.split('/').next().unwrap_or(name))
    })
}

/// Reads the hooks in a plugin's `hooks.json` or `plugin.json`, with their scripts.
pub fn read_hooks(file: &Path) -> Result<Discovery, FileProblem> {
    let text = text_of(file)?;
    if !text.contains("\"hooks\"") || hooks::commands(&Document::parse(file, &text)?.root).is_empty() {
        return Ok(Discovery::default());
    }
    let root = plugin_root(file);
    let Listing { mut entries, problems, .. } = list_plugin(file, &text);
    let name = file.strip_prefix(root).unwrap_or(file).to_string_lossy().replace('\\', "/");
    entries.retain(|it| it.name != name);
    let store = Store { file: file.to_owned(), member: None };
    let mut found = assemble(
        &name_of(&real_path(root)),
        file,
        File { name, text, ..File::default() },
        entries,
        store,
        true,
    );
    found.problems.extend(problems);
    Ok(found)
}

pub fn entries_again(skill: &Skill) -> Result<Vec<Entry>, FileProblem> {
    let Store { file, member } = &skill.store;
    let Some(member) = member else {
        let list = if skill.is_plugin { list_plugin } else { list };
        return Ok(list(file, &skill.files[0].text).entries);
    };
    let mut skills = entries::by_skill(entries::in_zip(file, &bytes_of(file)?, &mut 0)?).into_iter();
    Ok(skills.find(|(main, _)| main == member).map(|(_, entries)| entries).unwrap_or_default())
}

fn assemble(
    name: &str,
    file: &Path,
    main: File,
    entries: Vec<Entry>,
    store: Store,
    is_plugin: bool,
) -> Discovery {
    let mut found = Discovery::default();
    let mut server = Server::in_file(name, file, 1);
    let mut skill = Skill { purpose: name.to_owned(), is_plugin, store, ..Skill::default() };
    let text_named = |name: &str, text: &str| Text::new(TextKind::Skill, name, text.to_owned(), false);
    if is_plugin {
        server.digests.insert(main.name.clone(), digest(main.text.as_bytes()));
    } else {
        let FrontMatter { fields, fault } = FrontMatter::of(&main.text);
        found.warnings.extend(fault.map(|(line, message)| FileProblem::at(file, line, message)));
        let described = ["name", "description"].map(|key| fields[key].as_str().unwrap_or_default());
        skill.purpose = [name, described[0], described[1]].join(". ");
        skill.hooks = hooks::of(&fields, 0, &main.text);
        server.texts.push(text_named(SKILL_FILE, &main.text));
    }
    skill.add(main);
    for entry in entries {
        let pinned = match &entry.content {
            Content::Bytes(bytes) => digest(bytes),
            Content::Link(target) => digest(target.as_bytes()),
            Content::Locked => String::new(),
        };
        let name = entry.name.clone();
        skill.take(entry, &mut found.problems, true);
        match skill.files.last().filter(|it| it.name == name && it.is_prose() && !it.is_outside && !is_plugin)
        {
            Some(prose) => server.texts.push(text_named(&name, &prose.text)),
            None => _ = server.digests.insert(name, pinned),
        }
    }
    found.warnings.extend(unread_warning(&skill, file));
    server.skill = Some(Arc::new(skill));
    found.servers.push(server);
    found
}

fn unread_warning(skill: &Skill, file: &Path) -> Option<FileProblem> {
    let unread: BTreeSet<&str> = skill.unread.iter().map(String::as_str).collect();
    let named: Vec<String> = unread.iter().take(MAX_NAMED_AS_UNREAD).map(|it| shorten(it, 80)).collect();
    let more = match unread.len() - named.len() {
        0 => String::new(),
        count => format!(", and {count} more that -v lists"),
    };
    let message =
        format!("these are pinned but not judged: {}{more}", toolcanary_text::printable(&named.join(", ")));
    (!named.is_empty()).then(|| FileProblem::new(folder_of(file), message))
}

impl Skill {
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

    fn take(&mut self, entry: Entry, problems: &mut Vec<FileProblem>, opens_zips: bool) {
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
                            problems,
                            false,
                        );
                    }
                }
                Err(problem) => problems.push(problem),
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
