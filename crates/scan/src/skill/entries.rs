//! Lists all that a skill is made of, in a folder or in a zip.

use std::collections::HashSet;
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};

use toolcanary_text::places;

use crate::document::{FileProblem, MAX_FILE_BYTES, bytes_of};
use crate::walk::{is_skill_file, real_path, skill_file_in};

/// These bound the work on one skill or one zip. Reaching one is a problem.
const MAX_ENTRIES: usize = 20_000;
const MAX_BYTES: usize = 512 << 20;

/// One file of a skill.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Its path from the skill's folder, with forward slashes.
    pub name: String,
    pub content: Content,
    /// A link led to it, out of the skill's folder.
    pub is_outside: bool,
    /// It lies among installed packages or build output.
    pub is_dependency: bool,
}

#[derive(Clone, Debug)]
pub enum Content {
    Bytes(Vec<u8>),
    /// A link that is not followed, with its target.
    Link(String),
    /// It takes a password.
    Locked,
}

/// What a folder holds.
#[derive(Default)]
pub struct Listing {
    pub entries: Vec<Entry>,
    /// The main file of each skill inside it. Their files are theirs.
    pub inner_skills: Vec<PathBuf>,
    pub problems: Vec<FileProblem>,
}

fn is_for_dependencies(name: &str) -> bool {
    matches!(name, "node_modules" | "site-packages")
}

/// `is_wanted` is asked about each name, that of a folder too.
pub fn in_folder(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> Listing {
    let root = real_path(folder);
    // Skills share folders within their repository or plugin. A link that leads further could be to anything.
    let marked = |outer: &&Path| [".git", ".claude-plugin"].iter().any(|mark| outer.join(mark).exists());
    let shared = root.ancestors().find(marked).or(root.parent()).unwrap_or(&root);
    let mut listing = Listing::default();
    let (mut count, mut bytes) = (0, 0);
    let mut seen = HashSet::from([root.clone()]);
    let mut waiting = vec![(String::new(), false)];
    while let Some((outer, is_dependency)) = waiting.pop() {
        let here = folder.join(&outer);
        let found = std::fs::read_dir(&here)
            .inspect_err(|error| listing.problems.push(FileProblem::new(&here, error)));
        let mut paths: Vec<PathBuf> = found.into_iter().flatten().flatten().map(|it| it.path()).collect();
        paths.sort();
        for path in paths {
            let own_name = path.file_name().unwrap_or_default().to_string_lossy();
            let name = format!("{outer}{own_name}");
            if !is_wanted(&name) {
                continue;
            }
            count += 1;
            if count > MAX_ENTRIES || bytes > MAX_BYTES {
                listing.problems.push(too_much(folder));
                return listing;
            }
            let (real, link) = (real_path(&path), path.read_link().ok());
            let is_outside = !real.starts_with(&root);
            let link = link.map(|it| it.to_string_lossy().into_owned());
            let is_private = is_outside && leads_to_secrets(&real.to_string_lossy());
            let may_enter = !is_private && real.starts_with(shared) && !root.starts_with(&real);
            let content = if path.is_file() && !is_private {
                let Ok(content) = bytes_of(&path).map_err(|problem| listing.problems.push(problem)) else {
                    continue;
                };
                bytes += content.len();
                Content::Bytes(content)
            } else if let Some(inner) =
                skill_file_in(&path).filter(|_| !is_dependency && !root.starts_with(&real))
            {
                listing.inner_skills.push(inner);
                continue;
            } else if path.is_dir() && (link.is_none() || may_enter && seen.insert(real)) {
                let is_built = ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|mark| path.join(mark).is_file());
                waiting
                    .push((format!("{name}/"), is_dependency || is_built || is_for_dependencies(&own_name)));
                continue;
            } else {
                Content::Link(link.unwrap_or_default())
            };
            listing.entries.push(Entry { name, content, is_outside, is_dependency });
        }
    }
    listing.entries.sort_by(|a, b| a.name.cmp(&b.name));
    listing
}

/// Whether the target of a link is a place for keys.
pub fn leads_to_secrets(target: &str) -> bool {
    matches!(
        places::private(&places::from_home(target)),
        Some(places::Private::Credentials(_) | places::Private::Settings)
    )
}

pub fn is_zip(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK\x03\x04")
}

/// `file` is the zip's name, for a problem. `total` counts the bytes that have been unpacked, from other zips too.
pub fn in_zip(file: &Path, bytes: &[u8], total: &mut usize) -> Result<Vec<Entry>, FileProblem> {
    let damaged = |error: &dyn std::fmt::Display| {
        FileProblem::new(file, format!("it cannot be read as a zip: {error}"))
    };
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(|error| damaged(&error))?;
    if archive.len() > MAX_ENTRIES || *total > MAX_BYTES {
        return Err(too_much(file));
    }
    let mut entries = Vec::new();

    for index in 0..archive.len() {
        let listed = archive.by_index_raw(index).map_err(|error| damaged(&error))?;
        let path = listed.enclosed_name().ok_or_else(|| damaged(&"a name in it leads out of it"))?;
        let name = path.to_string_lossy().replace('\\', "/");
        let (is_folder, is_link, is_locked) = (listed.is_dir(), listed.is_symlink(), listed.encrypted());
        drop(listed);
        if is_folder {
            continue;
        }
        let mut content = Vec::new();
        if !is_locked {
            let opened = archive.by_index(index).map_err(|error| damaged(&error))?;
            *total +=
                opened.take(MAX_FILE_BYTES + 1).read_to_end(&mut content).map_err(|error| damaged(&error))?;
        }
        if *total > MAX_BYTES || content.len() as u64 > MAX_FILE_BYTES {
            return Err(too_much(file));
        }
        let content = match (is_locked, is_link) {
            (true, _) => Content::Locked,
            (_, true) => Content::Link(String::from_utf8_lossy(&content).into_owned()),
            _ => Content::Bytes(content),
        };
        let is_dependency = name.split('/').any(is_for_dependencies);
        entries.push(Entry { name, content, is_outside: false, is_dependency });
    }
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(entries)
}

/// The entries of each skill in a zip, after the name of its main file there. What lies in no skill's folder is
/// unpacked with them all the same, and so counts as the first one's.
pub fn by_skill(entries: Vec<Entry>) -> Vec<(String, Vec<Entry>)> {
    let mains = entries.iter().filter(|it| !it.is_dependency && is_skill_file(Path::new(&it.name)));
    let mut skills: Vec<(String, Vec<Entry>)> = mains.map(|it| (it.name.clone(), Vec::new())).collect();
    let folders: Vec<String> =
        skills.iter().map(|(main, _)| main[..main.rfind('/').map_or(0, |at| at + 1)].to_owned()).collect();
    for mut entry in entries {
        let owners = folders.iter().enumerate().filter(|(_, folder)| entry.name.starts_with(*folder));
        let (owner, folder) =
            owners.max_by_key(|(_, folder)| folder.len()).map_or((0, ""), |(at, it)| (at, it));
        entry.name.drain(..folder.len());
        if let Some((_, own)) = skills.get_mut(owner) {
            own.push(entry);
        }
    }
    skills
}

fn too_much(place: &Path) -> FileProblem {
    let message = format!(
        "it has more than {MAX_ENTRIES} files or {} MiB, and the rest were not scanned",
        MAX_BYTES >> 20
    );
    FileProblem::new(place, message)
}
