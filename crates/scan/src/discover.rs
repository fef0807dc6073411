//! Finds the files to scan, and reads each as what it is.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::clients::{self, Places};
use crate::document::{Document, Problem, text_of};
use crate::server::Server;
use crate::{config, skill, tool_list};

const MOST_ENTRIES: usize = 200_000;
const DEEPEST: usize = 32;
const SKIPPED: &[&str] =
    &["node_modules", ".git", "target", ".venv", "venv", "__pycache__", "site-packages", ".toolcanary"];

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Found {
    pub servers: Vec<Server>,
    pub problems: Vec<Problem>,
}

/// Every config and skill of the clients that are known.
pub fn discover(places: &Places) -> Found {
    let mut reader = Reader { places, found: Found::default(), seen: HashSet::new() };
    for (client, path) in places.candidates() {
        if path.is_dir() {
            let files = files_under(&path, &mut reader.found.problems);
            files
                .iter()
                .filter(|file| file.ends_with(skill::FILE_NAME))
                .for_each(|file| reader.read(file, client, false));
        } else if path.is_file() {
            reader.read(&path, client, false);
        }
    }
    reader.found
}

/// The files and folders that the user named. One with nothing to scan in it is a problem.
pub fn read(paths: &[PathBuf], places: &Places) -> Found {
    let mut reader = Reader { places, found: Found::default(), seen: HashSet::new() };
    for path in paths {
        let path = places.project.join(path).components().collect::<PathBuf>();
        let owner = |file: &Path| clients::owner_of(file).unwrap_or_default();
        if !path.is_dir() {
            reader.read(&path, owner(&path), true);
            continue;
        }
        let before = (reader.found.servers.len(), reader.found.problems.len());
        let files = files_under(&path, &mut reader.found.problems);
        let is_repeat =
            files.iter().any(|file| file.canonicalize().is_ok_and(|real| reader.seen.contains(&real)));
        files.iter().for_each(|file| reader.read(file, owner(file), false));
        if before == (reader.found.servers.len(), reader.found.problems.len()) && !is_repeat {
            reader.found.problems.push(Problem::new(
                reader.shown(&path),
                None,
                "it has no config, tool list or skill in it",
            ));
        }
    }
    reader.found
}

struct Reader<'a> {
    places: &'a Places,
    found: Found,
    seen: HashSet<PathBuf>,
}

impl Reader<'_> {
    fn shown<'p>(&self, path: &'p Path) -> &'p Path {
        path.strip_prefix(&self.places.project)
            .map_or(path, |it| if it.as_os_str().is_empty() { Path::new(".") } else { it })
    }

    fn read(&mut self, file: &Path, client: &str, is_named: bool) {
        let is_skill = file.ends_with(skill::FILE_NAME)
            || is_named && file.extension().is_some_and(|it| it.eq_ignore_ascii_case("md"));
        let is_data = file
            .extension()
            .map(std::ffi::OsStr::to_ascii_lowercase)
            .is_some_and(|it| it == "json" || it == "jsonc" || it == "toml" && !client.is_empty());
        if !(is_named || is_skill || is_data)
            || !self.seen.insert(file.canonicalize().unwrap_or_else(|_| file.to_owned()))
        {
            return;
        }
        let (servers, problems) = match is_skill {
            true => Some(skill::read(file))
                .map(|(skill, problems)| (Vec::from_iter(skill), problems))
                .unwrap_or_default(),
            false => read_data(file, !client.is_empty(), is_named)
                .unwrap_or_else(|problem| (Vec::new(), vec![problem])),
        };
        for mut server in servers {
            let project = server
                .connection
                .as_ref()
                .and_then(|it| it.project.as_deref())
                .map(|it| format!(" for {}", self.places.portable(it)));
            server.scope = self.places.portable(file) + &project.unwrap_or_default();
            (server.client, server.file) = (client.to_owned(), self.shown(file).to_owned());
            server
                .texts
                .iter_mut()
                .for_each(|text| text.file = text.file.as_deref().map(|it| self.shown(it).to_owned()));
            self.found.servers.push(server);
        }
        for problem in problems {
            self.found.problems.push(Problem { file: self.shown(&problem.file).to_owned(), ..problem });
        }
    }
}

/// Other JSON files are none of our business, unless they were named.
fn read_data(file: &Path, is_clients: bool, is_named: bool) -> Result<(Vec<Server>, Vec<Problem>), Problem> {
    let text = match text_of(file) {
        Err(_) if !is_named && !is_clients => return Ok(Default::default()),
        other => other?,
    };
    let has_any = |words: &[&str]| words.iter().any(|word| text.contains(word));
    let is_likely =
        has_any(&["\"mcpServers\"", "\"inputSchema\"", "\"input_schema\"", "\"context_servers\""])
            || text.trim_start_matches(['{', ' ', '\n']).starts_with("\"tools\"");
    if !(is_named || is_clients || is_likely || has_any(&["\"tools\"", "\"servers\"", "\"parameters\""])) {
        return Ok(Default::default());
    }
    let document = match Document::parse(file, &text) {
        Err(_) if !(is_named || is_clients || is_likely) => return Ok(Default::default()),
        other => other?,
    };
    let is_config =
        config::is_config(&document.root) || (is_clients || is_named) && document.root["servers"].is_object();
    // These hold a client's other settings too, and need not name a server.
    let is_general = is_clients
        && ["settings.json", "config.toml", ".claude.json"].iter().any(|name| file.ends_with(name));
    if is_config || is_general || is_clients && !is_named {
        let (mut servers, mut problems) = (Vec::new(), Vec::new());
        config::read(file, &document)
            .into_iter()
            .for_each(|entry| entry.map_or_else(|it| problems.push(it), |it| servers.push(it)));
        if is_named && !is_general && servers.is_empty() && problems.is_empty() {
            return Err(Problem::new(file, None, "it has no tools or servers in it"));
        }
        return Ok((servers, problems));
    }
    if !is_named && !tool_list::is_tool_list(&document.root) {
        return Ok(Default::default());
    }
    let (server, problems) = tool_list::read(file, &document);
    Ok((Vec::from_iter(server), problems))
}

pub(crate) fn lies_in(path: &Path, folder: &Path) -> bool {
    path.canonicalize()
        .ok()
        .zip(folder.canonicalize().ok())
        .is_some_and(|(path, folder)| path.starts_with(folder))
}

/// The ordinary files, in order. A link to a folder is followed only to a skill, as installers make them.
pub(crate) fn files_under(root: &Path, problems: &mut Vec<Problem>) -> Vec<PathBuf> {
    let (mut files, mut waiting, mut seen, mut count) =
        (Vec::new(), vec![(root.to_owned(), 0)], HashSet::new(), 0);
    while let Some((folder, depth)) = waiting.pop() {
        if !seen.insert(folder.canonicalize().unwrap_or_else(|_| folder.clone())) {
            continue;
        }
        let entries =
            std::fs::read_dir(&folder).inspect_err(|error| problems.push(Problem::new(&folder, None, error)));
        for entry in entries.into_iter().flatten().flatten() {
            count += 1;
            let path = entry.path();
            let is_entered =
                entry.file_type().is_ok_and(|kind| kind.is_dir()) || path.join(skill::FILE_NAME).is_file();
            if path.is_file() {
                files.push(path);
            } else if is_entered
                && (!SKIPPED.iter().any(|name| path.ends_with(name)) || path.join(skill::FILE_NAME).is_file())
            {
                match depth < DEEPEST {
                    true => waiting.push((path, depth + 1)),
                    false => problems.push(Problem::new(
                        &path,
                        None,
                        format!("it lies more than {DEEPEST} folders deep, and was not scanned"),
                    )),
                }
            }
        }
        if count > MOST_ENTRIES {
            problems.push(Problem::new(
                root,
                None,
                format!("it has more than {MOST_ENTRIES} entries, and the rest were not scanned"),
            ));
            break;
        }
    }
    files.sort();
    files
}
