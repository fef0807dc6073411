//! Finds the files to scan, and reads each as a config, a tool list or a skill.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use toolcanary_text::clients::is_config;
use tracing::{debug, info, trace};

use crate::clients::{self, Candidate, ConfigRoots};
use crate::document::{Document, FileProblem, text_of};
use crate::server::Server;
use crate::skill::Skill;
use crate::walk::{files_under, is_skill_file, real_path};
use crate::{config, skill, tool_list};

/// The servers and skills that some files hold, and what could not be read in them.
#[derive(Debug, Default)]
pub struct Discovery {
    pub servers: Vec<Server>,
    pub problems: Vec<FileProblem>,
    /// What is amiss, or was left unread, without making the scan incomplete.
    pub warnings: Vec<FileProblem>,
}

impl Discovery {
    fn of_skills(skills: impl IntoIterator<Item = Skill>) -> Self {
        let mut found = Self::default();
        for mut skill in skills {
            found.problems.append(&mut skill.problems);
            found.warnings.append(&mut skill.warnings);
            found.servers.push(Server::of_skill(skill));
        }
        found
    }

    fn append(&mut self, other: Self) {
        self.servers.extend(other.servers);
        self.problems.extend(other.problems);
        self.warnings.extend(other.warnings);
    }
}

/// Reads every config and skill of the clients that are known.
pub fn discover(roots: &ConfigRoots) -> Discovery {
    info!("looking for the configs and skills of known clients");
    read_candidates(roots.configs().into_iter().chain(roots.skills()), roots)
}

/// The same, without the skills.
pub fn discover_configs(roots: &ConfigRoots) -> Discovery {
    read_candidates(roots.configs().into_iter(), roots)
}

fn read_candidates(candidates: impl Iterator<Item = Candidate>, roots: &ConfigRoots) -> Discovery {
    let mut reader = Reader { roots, found: Discovery::default(), seen: HashSet::new() };
    for Candidate { client, path, maintainer } in candidates {
        let before = reader.found.servers.len();
        if path.is_dir() {
            for file in files_under(&path, &mut reader.found.problems) {
                if is_skill_file(&file) || may_have_hooks(&file) {
                    reader.read(&file, client, false);
                }
            }
        } else if path.is_file() {
            reader.read_any(&path, client, false);
        } else {
            debug!(client, path = %path.display(), "not there");
        }
        for server in &mut reader.found.servers[before..] {
            server.maintainer = maintainer;
        }
    }
    reader.found
}

/// Reads the files and folders that the user named. One with nothing to scan in it is a problem.
pub fn read(paths: &[PathBuf], roots: &ConfigRoots) -> Discovery {
    let mut reader = Reader { roots, found: Discovery::default(), seen: HashSet::new() };
    for path in paths {
        let path = roots.project.join(path).components().collect::<PathBuf>();
        let owner = |file: &Path| clients::owner_of(file).unwrap_or_default();
        if !path.is_dir() {
            reader.read(&path, owner(&path), true);
            continue;
        }
        let before = reader.count();
        let files = files_under(&path, &mut reader.found.problems);
        let is_repeat = files.iter().any(|file| reader.seen.contains(&real_path(file)));
        for file in &files {
            reader.read(file, owner(file), false);
        }
        if reader.count() == before && !is_repeat {
            let message = "it has no config, tool list or skill in it";
            reader.found.problems.push(FileProblem::new(&reader.shown(&path), message));
        }
    }
    reader.found
}

/// Gathers what files hold, and reads none twice.
struct Reader<'a> {
    roots: &'a ConfigRoots,
    found: Discovery,
    seen: HashSet<PathBuf>,
}

impl Reader<'_> {
    fn count(&self) -> usize {
        self.found.servers.len() + self.found.problems.len()
    }

    /// The path from the project, if it lies in it.
    fn shown(&self, path: &Path) -> PathBuf {
        let relative = path.strip_prefix(&self.roots.project).unwrap_or(path);
        if relative.as_os_str().is_empty() { ".".into() } else { relative.to_owned() }
    }

    /// `client` is empty for a file of no known client, and `is_named` says that the user named this very
    /// file.
    fn read(&mut self, file: &Path, client: &str, is_named: bool) {
        let is_wanted = match extension_of(file).as_str() {
            "json" | "jsonc" | "zip" | "skill" => true,
            "toml" => !client.is_empty(),
            _ => is_skill_file(file) || is_config(file),
        };
        if is_wanted || is_named {
            self.read_any(file, client, is_named);
        } else {
            trace!(file = %file.display(), "skipped: neither JSON, a client's config nor a skill");
        }
    }

    /// The same, whatever the file is called.
    fn read_any(&mut self, file: &Path, client: &str, is_named: bool) {
        let extension = extension_of(file);
        let is_skill = is_skill_file(file) || is_named && extension == "md";
        let is_zip = extension == "zip" || extension == "skill";
        if !self.seen.insert(real_path(file)) {
            return debug!(file = %file.display(), "skipped: already read");
        }
        let mut inner_skills = Vec::new();
        let read = if is_skill {
            skill::read_folder(file).map(|(skill, inner)| {
                inner_skills = inner;
                Discovery::of_skills([skill])
            })
        } else if is_zip {
            read_zip(file, is_named)
        } else {
            read_settings(file, !client.is_empty(), is_named)
        };
        self.keep(
            read.unwrap_or_else(|problem| Discovery { problems: vec![problem], ..Discovery::default() }),
            client,
        );
        for inner in inner_skills {
            self.read(&inner, client, false);
        }
        for inner in config::named_by_manifest(file) {
            self.read(&inner, client, true);
        }
    }

    fn keep(&mut self, mut found: Discovery, client: &str) {
        for server in &mut found.servers {
            debug!(file = %server.file.display(), client, name = %server.name, kind = server.kind(), "found");
            server.scope = self.roots.portable(&server.file);
            if let Some(project) = server.connection.as_ref().and_then(|it| it.project.as_deref()) {
                server.scope += &format!(" for {}", self.roots.portable(project));
            }
            server.client = client.to_owned();
            server.file = self.shown(&server.file);
        }
        for problem in found.problems.iter_mut().chain(&mut found.warnings) {
            debug!(%problem, "not read");
            problem.file = self.shown(&problem.file);
        }
        self.found.append(found);
    }
}

fn extension_of(file: &Path) -> String {
    file.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn may_have_hooks(file: &Path) -> bool {
    file.ends_with("hooks.json") || config::is_manifest(file)
}

/// A zip that is only found in a folder may be of anything.
fn read_zip(file: &Path, is_named: bool) -> Result<Discovery, FileProblem> {
    match skill::read_zip(file) {
        Ok(skills) if is_named && skills.is_empty() => {
            Err(FileProblem::new(file, "it has no SKILL.md in it"))
        }
        Err(problem) if !is_named => Ok(Discovery { warnings: vec![problem], ..Discovery::default() }),
        other => other.map(Discovery::of_skills),
    }
}

/// Reads the hooks, the servers or the tools in a file.
fn read_settings(file: &Path, is_clients: bool, is_named: bool) -> Result<Discovery, FileProblem> {
    let mut found = Discovery::of_skills(if may_have_hooks(file) { skill::read_hooks(file)? } else { None });
    let is_expected = !may_have_hooks(file);
    let (servers, problems) =
        read_data(file, is_clients && is_expected, is_named && found.servers.is_empty())?;
    found.append(Discovery { servers, problems, warnings: Vec::new() });
    Ok(found)
}

/// Reads a config or a tool list. Any other file is skipped, unless it was named or is a client's.
fn read_data(
    file: &Path,
    is_clients: bool,
    is_named: bool,
) -> Result<(Vec<Server>, Vec<FileProblem>), FileProblem> {
    let skip = |why: &str| {
        debug!(file = %file.display(), why, "skipped");
        Ok(Default::default())
    };
    let is_expected = is_named || is_clients;
    let text = match text_of(file) {
        Err(problem) if !is_expected => return skip(&problem.message),
        other => other?,
    };
    let has_any = |keys: &[&str]| keys.iter().any(|key| text.contains(&format!("\"{key}\"")));
    let is_likely = is_expected
        || has_any(&["mcpServers", "inputSchema", "input_schema", "context_servers"])
        || file.ends_with(".mcp.json")
        || text.trim_start_matches(['{', ' ', '\n']).starts_with("\"tools\"");
    if !is_likely && !has_any(&["tools", "servers", "parameters"]) {
        return skip("it has no key of a config or a tool list");
    }
    let document = match Document::parse(file, &text) {
        Err(problem) if !is_likely => return skip(&problem.message),
        other => other?,
    };
    let is_config =
        config::is_config(file, &document.root) || is_expected && document.root["servers"].is_object();
    // These hold a client's other settings too, and need not name a server.
    let is_general = is_clients
        && ["settings.json", "config.toml", "config.yaml", ".claude.json", "opencode.json", "opencode.jsonc"]
            .iter()
            .any(|name| file.ends_with(name));
    if is_config || is_general || is_clients && !is_named {
        let (servers, problems) = config::read(file, &document);
        debug!(file = %file.display(), servers = servers.len(), "read as a config");
        if is_named && !is_general && servers.is_empty() && problems.is_empty() {
            return Err(FileProblem::new(file, "it has no tools or servers in it"));
        }
        Ok((servers, problems))
    } else if is_named || tool_list::is_tool_list(&document.root) {
        tool_list::read(file, &document)
    } else {
        skip("it is neither a config nor a tool list")
    }
}
