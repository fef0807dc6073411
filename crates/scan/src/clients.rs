//! Where the places of the table of clients lie on this machine.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use toolcanary_text::clients::{CLIENTS, Client, fits, start_of};

/// The files in a plugin's folder that may name servers.
const PLUGIN_FILES: &[&str] = &[
    ".*-plugin/plugin.json",
    ".mcp.json",
    "mcp.json",
    "mcp_config.json",
    "plugin.json",
    "gemini-extension.json",
    "manifest.json",
];
/// Marks a version of a plugin that is no longer loaded.
const ORPHAN_MARK: &str = ".orphaned_at";

/// Who keeps a config up to date.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Maintainer {
    #[default]
    User,
    /// The next update of the plugin replaces it.
    Plugin,
    Administrator,
}

/// A config or a folder of skills that may exist.
pub(crate) struct Candidate {
    pub client: &'static str,
    pub path: PathBuf,
    pub maintainer: Maintainer,
}

/// The folders in which clients' configs and skills are looked for.
#[derive(Clone, Debug, Default)]
pub struct ConfigRoots {
    pub project: PathBuf,
    pub home: Option<PathBuf>,
    /// The folders in which applications keep their settings.
    pub(crate) settings: Vec<PathBuf>,
    /// The variables that are set, of those that move a client's places.
    pub(crate) moved: HashMap<&'static str, PathBuf>,
}

impl ConfigRoots {
    /// The current user's folders. Those of every usual system are listed, whichever this one is.
    pub fn of_user(project: &Path) -> Self {
        let folder = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let home = folder("HOME").or_else(|| folder("USERPROFILE"));
        let usual = home.iter().flat_map(|home| {
            [".config", "Library/Application Support", "AppData/Roaming"].map(|it| home.join(it))
        });
        let settings = folder("XDG_CONFIG_HOME").into_iter().chain(folder("APPDATA")).chain(usual).collect();
        let variables = CLIENTS.iter().flat_map(|client| client.moved_by);
        let moved = variables.filter_map(|(name, _)| Some((*name, folder(name)?))).collect();
        Self { project: project.to_owned(), home, settings, moved }
    }

    /// The one path that a client takes a place of its user's to mean.
    pub fn path_of(&self, client: &Client, place: &str) -> Option<PathBuf> {
        let (start, rest) = self.starts(client, place).into_iter().next()?;
        Some(start.join(rest))
    }

    /// The path as it is shown: from the project if it lies in it, or else from the home.
    pub(crate) fn portable(&self, path: &Path) -> String {
        let in_home = || Some(Path::new("~").join(path.strip_prefix(self.home.as_ref()?).ok()?));
        let shown = path.strip_prefix(&self.project).ok().map(Path::to_owned).or_else(in_home);
        shown.as_deref().unwrap_or(path).display().to_string()
    }

    pub(crate) fn configs(&self) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        let mut add = |client: &Client, paths: Vec<PathBuf>, maintainer| {
            candidates.extend(paths.into_iter().map(|path| Candidate {
                client: client.name,
                path,
                maintainer,
            }));
        };
        for client in CLIENTS {
            for place in client.configs {
                let maintainer =
                    if place.starts_with('/') { Maintainer::Administrator } else { Maintainer::User };
                add(client, self.paths_at(client, place), maintainer);
            }
            let plugins = client.plugins.iter().flat_map(|place| self.paths_at(client, place));
            for plugin in plugins.filter(|it| it.is_dir() && !it.join(ORPHAN_MARK).exists()) {
                let files = PLUGIN_FILES.iter().flat_map(|file| expand(&plugin, file));
                add(client, files.filter(|it| it.is_file()).collect(), Maintainer::Plugin);
            }
        }
        candidates
    }

    /// The folders of skills. A config that is found only by a walk of one is some plugin's.
    pub(crate) fn skills(&self) -> impl Iterator<Item = Candidate> {
        CLIENTS.iter().flat_map(move |client| {
            let paths = client.skills.iter().flat_map(move |place| self.paths_at(client, place));
            paths.map(|path| Candidate { client: client.name, path, maintainer: Maintainer::Plugin })
        })
    }

    fn paths_at(&self, client: &Client, place: &str) -> Vec<PathBuf> {
        self.starts(client, place).iter().flat_map(|(start, rest)| expand(start, rest)).collect()
    }

    /// Each folder that the place may start in, with the rest of it. One that a variable names comes first.
    fn starts<'a>(&self, client: &Client, place: &'a str) -> Vec<(PathBuf, &'a str)> {
        let moved = client.moved_by.iter().filter_map(|(variable, start)| {
            let rest = Path::new(place).strip_prefix(start).ok()?.to_str()?;
            Some((self.moved.get(variable)?.clone(), rest))
        });
        let (start, rest) = place.split_once('/').unwrap_or_default();
        let folders = match start {
            "~" => self.home.iter().cloned().collect(),
            "%" => self.settings.clone(),
            "." => self.working_folders(self.project.ancestors().position(|it| it.join(".git").exists())),
            ".." => self.working_folders(self.project.ancestors().count().checked_sub(1)),
            _ => vec![PathBuf::from("/")],
        };
        let is_home = |folder: &PathBuf| folder.canonicalize().ok() == self.home && *folder != self.project;
        // What lies in the home is the user's, even if the home is a repository.
        let folders = folders.into_iter().filter(|folder| start != "." || !is_home(folder));
        moved.chain(folders.map(|folder| (folder, rest))).collect()
    }

    /// The project and so many folders above it, by paths that go through it: whoever wrote the project may
    /// have written those too.
    fn working_folders(&self, above: Option<usize>) -> Vec<PathBuf> {
        let upwards = std::iter::successors(Some(self.project.clone()), |folder| Some(folder.join("..")));
        upwards.take(1 + above.unwrap_or(0)).collect()
    }
}

/// The paths that these parts lead to from a folder. A part with a `*` leads to each entry that fits it.
fn expand(folder: &Path, parts: &str) -> Vec<PathBuf> {
    let step = |folder: PathBuf, part: &str| {
        if !part.contains('*') {
            return vec![folder.join(part)];
        }
        let entries = folder.read_dir().into_iter().flatten().flatten();
        let mut fitting: Vec<_> =
            entries.filter(|it| fits(part, &it.file_name().to_string_lossy())).map(|it| it.path()).collect();
        fitting.sort();
        fitting
    };
    let parts = parts.split('/').filter(|part| !part.is_empty());
    parts.fold(vec![folder.to_owned()], |paths, part| {
        paths.into_iter().flat_map(|it| step(it, part)).collect()
    })
}

/// The client that a file of this name and place belongs to.
pub(crate) fn owner_of(path: &Path) -> Option<&'static str> {
    let is_at = |place: &&str| path.ancestors().any(|outer| start_of(place, outer).is_some());
    let has_own_name =
        |place: &&str| place.contains("_config") && path.file_name() == Path::new(place).file_name();
    let by_place = CLIENTS.iter().find(|it| it.configs.iter().chain(it.skills).chain(it.plugins).any(is_at));
    by_place.or_else(|| CLIENTS.iter().find(|it| it.configs.iter().any(has_own_name))).map(|it| it.name)
}

/// The project that a config at a known place is for. That of a user or an administrator is for `here`.
pub(crate) fn project_at<'a>(config: &'a Path, home: Option<&Path>, here: &'a Path) -> Option<&'a Path> {
    let places = CLIENTS.iter().flat_map(|client| client.configs);
    let starts = places.filter_map(|place| Some((place.starts_with('.'), start_of(place, config)?)));
    // The place that accounts for most of the path is the one that it lies at.
    let (is_a_projects, start) = starts.min_by_key(|(_, start)| start.as_os_str().len())?;
    Some(if is_a_projects && Some(start) != home { start } else { here })
}
