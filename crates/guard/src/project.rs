//! The project that the agent works in: its folders, and what its git repository says of them.

use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::git::Repository;
use crate::values::path;

/// Folders that hold other people's code, although they lie in the project.
const VENDORED: &[&str] = &["node_modules", "site-packages", "vendor", "third_party"];

/// The guard's working folder and the folders that its server was started on. A home is no project, and nor
/// is a folder above one.
#[derive(Default)]
pub(crate) struct Project {
    roots: Vec<PathBuf>,
    /// The repository of the latest file that was asked about.
    repository: Mutex<Option<Repository>>,
}

impl Project {
    pub fn new(folder: &Path, command: &[String]) -> Self {
        let home = path::resolved(Path::new(&path::expanded("~")));
        let values = command.iter().skip(1).map(|word| word.split_once('=').map_or(&**word, |(_, it)| it));
        let named = values.map(|value| folder.join(path::expanded(value))).filter(|it| it.is_dir());
        let roots = [folder.to_owned()].into_iter().chain(named).map(|it| path::resolved(&it));
        Self { roots: roots.filter(|root| !home.starts_with(root)).collect(), ..Self::default() }
    }

    /// The folder that answers are remembered for, if there is a project at all.
    pub fn root(&self) -> Option<&Path> {
        self.roots.first().map(PathBuf::as_path)
    }

    pub fn holds(&self, place: &Path) -> bool {
        self.roots.iter().any(|root| place.starts_with(root))
    }

    /// Whether it is there, and the project's own work.
    pub fn wrote(&self, place: &Path) -> bool {
        let mut inner = self.roots.iter().filter_map(|root| place.strip_prefix(root).ok());
        inner.any(|inner| !inner.iter().any(|step| VENDORED.iter().any(|it| step == *it))) && place.exists()
    }

    /// The repositories, each as `owner/name`, that all these files and folders are pushed to anyway.
    pub fn remotes_of_all(&self, places: &[PathBuf]) -> Vec<String> {
        let shared =
            |all: Vec<String>, more: Vec<String>| all.into_iter().filter(|it| more.contains(it)).collect();
        places.iter().map(|place| self.remotes_of(place)).reduce(shared).unwrap_or_default()
    }

    /// A file that git does not track has none.
    fn remotes_of(&self, place: &Path) -> Vec<String> {
        let Some((root, changed)) = Repository::around(place) else { return Vec::new() };
        let mut cached = self.repository.lock();
        cached.take_if(|it| it.root != root || it.changed != changed);
        let repository = cached.get_or_insert_with(|| Repository::read(root, changed));
        if place.is_dir() || repository.tracks(place) { repository.remotes.clone() } else { Vec::new() }
    }
}
