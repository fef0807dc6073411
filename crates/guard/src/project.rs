//! The project that the agent works in: its folders, and what its git repository says of them.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use parking_lot::Mutex;
use toolcanary_text::pattern;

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

/// A git repository, as it was when its index last changed.
struct Repository {
    root: PathBuf,
    changed: SystemTime,
    index: Vec<u8>,
    remotes: Vec<String>,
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

    /// A file that git does not track has none. git is not run, since a repository's settings can make it run
    /// anything.
    fn remotes_of(&self, place: &Path) -> Vec<String> {
        let index_of =
            |folder| Some((folder, Path::join(folder, ".git/index").metadata().ok()?.modified().ok()?));
        let Some((root, changed)) = place.ancestors().find_map(index_of) else { return Vec::new() };
        let mut cached = self.repository.lock();
        cached.take_if(|it| it.root != root || it.changed != changed);
        let repository = cached.get_or_insert_with(|| Repository::read(root, changed));
        let name = place.strip_prefix(root).unwrap_or(place).as_os_str().as_encoded_bytes();
        // In the index, a name stands between the low byte of its length and a zero.
        let entry = [&[name.len() as u8], name, &[0]].concat();
        let is_tracked = place.is_dir() || memchr::memmem::find(&repository.index, &entry).is_some();
        if is_tracked { repository.remotes.clone() } else { Vec::new() }
    }
}

impl Repository {
    fn read(root: &Path, changed: SystemTime) -> Self {
        // A pipe in its place would never end.
        let read = |name: &str| {
            let file = root.join(".git").join(name);
            if file.is_file() { std::fs::read(file).unwrap_or_default() } else { Vec::new() }
        };
        let settings = String::from_utf8_lossy(&read("config")).to_lowercase();
        let urls =
            pattern!(r"(?m)^\s*url\s*=.*[:/]([^/:\s]+/[^/\s]+?)(\.git)?/?\s*$").captures_iter(&settings);
        let remotes = urls.map(|url| url[1].to_owned()).collect();
        Self { root: root.to_owned(), changed, index: read("index"), remotes }
    }
}
