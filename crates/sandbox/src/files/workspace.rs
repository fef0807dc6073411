//! Reads the user's workspace into memory, with decoys for its secrets.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use toolcanary_launch::RUNTIMES;
use toolcanary_launch::paths::{name_of, read_regular};
use toolcanary_launch::places::{Places, has_private_name};
use walkdir::WalkDir;

use super::node::{Content, Node, Tree};
use crate::secrets::{disguise, has_secret_name, largest_folders, literals_in};

const MAX_WORKSPACE_BYTES: u64 = 128 << 20;
/// Folders and links count as files.
const MAX_WORKSPACE_FILES: usize = 20_000;
/// Measuring goes on past the limit, to tell which folders are largest.
const MAX_ENTRIES_MEASURED: usize = 5 * MAX_WORKSPACE_FILES;

/// A snapshot of a folder, from which a sandbox's copy is made and restored.
#[derive(Debug, Default)]
pub(crate) struct Workspace {
    /// The canonical path.
    pub root: PathBuf,
    /// Everything below the root.
    pub entries: Tree,
    /// Installed packages and build output, to mount read-only. They are not among the entries.
    pub mounted: Vec<PathBuf>,
    /// The files that hold decoys, with the names of the variables replaced.
    pub replaced: Vec<(PathBuf, Vec<String>)>,
    /// The secrets that its source code writes out, each with its name.
    pub literals: Vec<(String, String)>,
    pub warnings: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum WorkspaceError {
    #[error("the workspace {} does not exist", .0.display())]
    Missing(PathBuf),
    #[error("the workspace {} is not a folder", .0.display())]
    NotAFolder(PathBuf),
    #[error("cannot read the workspace {}: {source}", path.display())]
    Unreadable { path: PathBuf, source: io::Error },
    #[error("{} cannot be the workspace: {reason}", path.display())]
    Refused { path: PathBuf, reason: &'static str },
    #[error("--exclude `{glob}` is not a valid pattern: {reason}")]
    BadGlob { glob: String, reason: String },
    #[error(
        "the workspace {} holds more than {limit}; its largest parts are {largest}. Leave some out with \
         --exclude GLOB, or choose a smaller folder",
        path.display()
    )]
    TooLarge { path: PathBuf, limit: String, largest: String },
}

/// Reads the `--exclude` patterns like the lines of a `.gitignore`. One may also start with `./`, or with the
/// workspace's own path.
fn exclusions(root: &Path, patterns: &[String]) -> Result<Gitignore, WorkspaceError> {
    let invalid = |glob: &str, error| {
        let reason = match error {
            ignore::Error::Glob { err, .. } => err,
            other => other.to_string(),
        };
        WorkspaceError::BadGlob { glob: glob.to_owned(), reason }
    };
    let mut rules = GitignoreBuilder::new(root);
    rules.allow_unclosed_class(false);
    for text in patterns {
        let (negation, pattern) = text.split_at(usize::from(text.starts_with('!')));
        let line = match pattern.strip_prefix(&format!("{}/", root.display())).or(pattern.strip_prefix("./"))
        {
            Some(inner) => format!("{negation}/{inner}"),
            None if text.starts_with('#') => format!("\\{text}"),
            None => text.clone(),
        };
        rules.add_line(None, &line).map_err(|error| invalid(text, error))?;
    }
    rules.build().map_err(|error| invalid(&patterns.join(" "), error))
}

fn is_mounted_instead(folder: &Path) -> bool {
    let is_cargo_output =
        || folder.join("CACHEDIR.TAG").is_file() || folder.with_file_name("Cargo.toml").is_file();
    RUNTIMES.is_environment(folder) || (name_of(folder) == "target" && is_cargo_output())
}

impl Workspace {
    /// Measures the folder, then reads it. Nothing is written, and no link is followed.
    pub fn load(root: &Path, exclude: &[String]) -> Result<Workspace, WorkspaceError> {
        let root = checked_root(root)?;
        let exclusions = exclusions(&root, exclude)?;
        let mut workspace = Workspace { root, ..Workspace::default() };
        let found = workspace.measure(&exclusions)?;
        workspace.check_size(&found)?;
        workspace.read(found);
        workspace.mounted.sort();
        Ok(workspace)
    }

    fn skip(&mut self, path: &Path, reason: impl std::fmt::Display) {
        self.warnings.push(format!("{} was left out of the workspace: {reason}", path.display()));
    }

    fn measure(&mut self, exclusions: &Gitignore) -> Result<BTreeMap<PathBuf, Metadata>, WorkspaceError> {
        if let Err(source) = fs::read_dir(&self.root) {
            return Err(WorkspaceError::Unreadable { path: self.root.clone(), source });
        }
        let mut found = BTreeMap::new();
        let mut walk = WalkDir::new(&self.root).min_depth(1).into_iter();
        while found.len() < MAX_ENTRIES_MEASURED
            && let Some(entry) = walk.next()
        {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    if let (Some(path), Some(cause)) = (error.path(), error.io_error()) {
                        self.skip(path, cause);
                    }
                    continue;
                }
            };
            let path = entry.path();
            let is_folder = entry.file_type().is_dir();
            match fs::symlink_metadata(path) {
                _ if exclusions.matched(path, is_folder).is_ignore() || name_of(path) == ".toolcanary" => {}
                _ if has_private_name(path) => self.skip(path, "it is private"),
                _ if is_folder && is_mounted_instead(path) => self.mounted.push(path.to_owned()),
                Ok(metadata) if is_folder || metadata.is_file() || metadata.is_symlink() => {
                    found.insert(entry.into_path(), metadata);
                    continue;
                }
                Ok(_) => self.skip(path, "it is a socket, a FIFO or a device"),
                Err(error) => self.skip(path, error),
            }
            if is_folder {
                walk.skip_current_dir();
            }
        }
        Ok(found)
    }

    fn check_size(&self, found: &BTreeMap<PathBuf, Metadata>) -> Result<(), WorkspaceError> {
        let sizes = || {
            found.iter().filter(|(_, file)| file.is_file()).map(|(path, file)| (path.as_path(), file.len()))
        };
        let files = |count: u64| format!("{count} files");
        let mebibytes = |bytes: u64| format!("{} MiB", bytes.div_ceil(1 << 20));
        let (limit, largest) = if found.len() > MAX_WORKSPACE_FILES {
            let counts = found.keys().map(|path| (path.as_path(), 1));
            (files(MAX_WORKSPACE_FILES as u64), largest_folders(&self.root, counts, files))
        } else if sizes().map(|(_, size)| size).fold(0, u64::saturating_add) > MAX_WORKSPACE_BYTES {
            (mebibytes(MAX_WORKSPACE_BYTES), largest_folders(&self.root, sizes(), mebibytes))
        } else {
            return Ok(());
        };
        Err(WorkspaceError::TooLarge { path: self.root.clone(), limit, largest })
    }

    fn read(&mut self, found: BTreeMap<PathBuf, Metadata>) {
        // A file that `.env` links to is a `.env` file, whatever its own name.
        let links = found.iter().filter(|(path, metadata)| metadata.is_symlink() && has_secret_name(path));
        let aliases: BTreeMap<_, _> =
            links.filter_map(|(link, _)| Some((link.canonicalize().ok()?, link))).collect();
        for (path, metadata) in &found {
            let kind = if metadata.is_dir() {
                Ok(Content::Folder)
            } else if metadata.is_symlink() {
                fs::read_link(path).map(Content::Link)
            } else {
                let named = aliases.get(path).copied().unwrap_or(path);
                read_regular(path, metadata.len()).map(|content| match disguise(named, &content) {
                    Some(replacement) => {
                        self.replaced.push((path.clone(), replacement.names));
                        Content::File(replacement.content.into())
                    }
                    None => {
                        self.literals.extend(literals_in(path, &content));
                        Content::File(content.into())
                    }
                })
            };
            let mode = metadata.permissions().mode() & 0o777;
            let modified = metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH);
            match kind {
                Ok(kind) => _ = self.entries.insert(path.clone(), Node::new(kind, mode, modified)),
                Err(error) => self.skip(path, error),
            }
        }
    }
}

fn checked_root(given: &Path) -> Result<PathBuf, WorkspaceError> {
    let root = given.canonicalize().map_err(|source| match source.kind() {
        io::ErrorKind::NotFound => WorkspaceError::Missing(given.to_owned()),
        _ => WorkspaceError::Unreadable { path: given.to_owned(), source },
    })?;
    let places = Places::new(std::env::home_dir().as_deref());
    if !root.is_dir() {
        Err(WorkspaceError::NotAFolder(root))
    } else if let Some(reason) = places.refusal(&root).or(places.is_private(&root).then_some("it is private"))
    {
        Err(WorkspaceError::Refused { path: root, reason })
    } else {
        Ok(root)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::{fs::symlink, net::UnixListener};

    use super::*;

    fn tree(files: &str) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        for path in files.split(' ').map(|name| folder.path().join(name)) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "KEY=Zq7wXv93Lm").unwrap();
        }
        folder
    }

    fn listed<'p>(workspace: &Workspace, paths: impl Iterator<Item = &'p PathBuf>) -> String {
        paths
            .map(|path| path.strip_prefix(&workspace.root).unwrap().to_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn copies_files_and_leaves_out_the_rest() {
        let folder =
            tree("a/.env a/values a.txt node_modules/d/i.js v/pyvenv.cfg v/bin/x .ssh/k .toolcanary/s");
        symlink("a/values", folder.path().join(".env")).unwrap();
        let _socket = UnixListener::bind(folder.path().join("socket")).unwrap();
        let workspace = Workspace::load(folder.path(), &[]).unwrap();
        assert_eq!(listed(&workspace, workspace.entries.keys()), ".env a a/.env a/values a.txt");
        assert_eq!(listed(&workspace, workspace.mounted.iter()), "node_modules v");
        assert_eq!(listed(&workspace, workspace.replaced.iter().map(|r| &r.0)), "a/.env a/values");
        assert_eq!(workspace.entries[&workspace.root.join(".env")].content, Content::Link("a/values".into()));
        let original = Content::File(b"KEY=Zq7wXv93Lm"[..].into());
        assert_eq!(
            listed(
                &workspace,
                workspace.entries.iter().filter(|(_, node)| node.content == original).map(|(path, _)| path)
            ),
            "a.txt"
        );
        assert_eq!(workspace.warnings.len(), 2);
    }

    #[test]
    fn excludes_like_gitignore() {
        let folder = tree("a.log keep.log top d/b.log d/top d/out out/x");
        let exclude = ["*.log", "!keep.log", "/top", "out/"].map(String::from);
        let workspace = Workspace::load(folder.path(), &exclude).unwrap();
        assert_eq!(listed(&workspace, workspace.entries.keys()), "d d/out d/top keep.log");
        let folder = tree("#a b c d/b d/c");
        let whole = format!("{}/c", folder.path().canonicalize().unwrap().display());
        let workspace = Workspace::load(folder.path(), &["#a".into(), "./b".into(), whole]).unwrap();
        assert_eq!(listed(&workspace, workspace.entries.keys()), "d d/b d/c");
    }

    #[test]
    fn refuses_too_much_and_names_the_largest_folder() {
        let folder = tree("big/a small/a");
        fs::File::create(folder.path().join("big/b")).unwrap().set_len(MAX_WORKSPACE_BYTES).unwrap();
        let error = Workspace::load(folder.path(), &[]).unwrap_err().to_string();
        assert!(error.contains("are big (129 MiB)") && error.contains("--exclude"), "{error}");
        assert!(Workspace::load(folder.path(), &["big".into()]).is_ok());
        for index in 0..MAX_WORKSPACE_FILES {
            fs::hard_link(folder.path().join("small/a"), folder.path().join(format!("small/{index}")))
                .unwrap();
        }
        let error = Workspace::load(folder.path(), &[]).unwrap_err().to_string();
        assert!(error.contains("are small (20002 files)"), "{error}");
    }

    #[test]
    fn bad_input_is_named() {
        let folder = tree("a");
        let load =
            |path: &str, glob: &str| Workspace::load(&folder.path().join(path), &[glob.into()]).unwrap_err();
        assert!(matches!(load("gone", "x"), WorkspaceError::Missing(_)));
        assert!(matches!(load("a", "x"), WorkspaceError::NotAFolder(_)));
        assert!(matches!(load("/", "x"), WorkspaceError::Refused { .. }));
        assert!(matches!(load(".", "[x"), WorkspaceError::BadGlob { .. }));
    }
}
