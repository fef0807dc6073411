//! Reads a skill from a folder or a zip, and a plugin's hooks.

use std::path::{Path, PathBuf};

use toolcanary_text::pattern;

use super::entries::{self, Content, Entry, Listing};
use super::{Skill, Store, hooks};
use crate::code::File;
use crate::document::{Document, FileProblem, bytes_of, text_in, text_of};
use crate::walk::{folder_of, real_path};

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
pub fn read_folder(file: &Path) -> Result<(Skill, Vec<PathBuf>), FileProblem> {
    let main = File { name: name_of(file), text: text_of(file)?, ..File::default() };
    let Listing { mut entries, inner_skills, problems } = list(file, &main.text);
    entries.retain(|it| it.name != main.name);
    let folder = folder_of(file);
    let skill = Skill {
        name: name_of(&real_path(folder)),
        store: Store { file: file.to_owned(), member: None },
        unread: folder.join(".git").is_dir().then(|| ".git/".to_owned()).into_iter().collect(),
        problems,
        ..Skill::default()
    };
    Ok((skill.with_files(main, entries), inner_skills))
}

/// Reads each skill in a zip.
pub fn read_zip(zip: &Path) -> Result<Vec<Skill>, FileProblem> {
    let mut skills = Vec::new();
    for (member, mut entries) in entries::by_skill(entries::in_zip(zip, &bytes_of(zip)?, &mut 0)?) {
        let file = zip.join(&member);
        let main = entries.iter().position(|it| it.name == name_of(&file)).map(|at| entries.remove(at));
        let Some(Content::Bytes(bytes)) = main.map(|it| it.content) else {
            return Err(FileProblem::new(
                &file,
                "it takes a password or is a link, so the zip was not scanned",
            ));
        };
        let main = File { name: name_of(&file), text: text_in(&file, &bytes)?, ..File::default() };
        let name =
            if member.contains('/') { name_of(folder_of(&file)) } else { name_of(&zip.with_extension("")) };
        let store = Store { file: zip.to_owned(), member: Some(member) };
        skills.push(Skill { name, store, ..Skill::default() }.with_files(main, entries));
    }
    Ok(skills)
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

/// Reads the hooks in a plugin's `hooks.json` or `plugin.json`, with their scripts. `None` if it has none.
pub fn read_hooks(file: &Path) -> Result<Option<Skill>, FileProblem> {
    let text = text_of(file)?;
    if !text.contains("\"hooks\"") || hooks::commands(&Document::parse(file, &text)?.root).is_empty() {
        return Ok(None);
    }
    let root = plugin_root(file);
    let Listing { mut entries, problems, .. } = list_plugin(file, &text);
    let name = file.strip_prefix(root).unwrap_or(file).to_string_lossy().replace('\\', "/");
    entries.retain(|it| it.name != name);
    let store = Store { file: file.to_owned(), member: None };
    let plugin = Skill { name: plugin_name(root), is_plugin: true, store, problems, ..Skill::default() };
    Ok(Some(plugin.with_files(File { name, text, ..File::default() }, entries)))
}

/// An installed plugin's folder is named for its version.
fn plugin_name(root: &Path) -> String {
    let file = root.join(".claude-plugin/plugin.json");
    let manifest = text_of(&file).and_then(|text| Document::parse(&file, &text)).ok();
    manifest
        .and_then(|it| Some(it.root["name"].as_str()?.to_owned()))
        .unwrap_or_else(|| name_of(&real_path(root)))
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
