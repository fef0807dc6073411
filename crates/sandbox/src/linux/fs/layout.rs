//! Decides what a sandbox's file system is made of.
//!
//! Its root is one writable tmpfs, so that a decoy can stand anywhere and a stray write succeeds
//! where it can be seen. The host shows through only in read-only mounts. A mounted folder that has
//! to be writable, or that holds one, is opened up: its small files are copied, and its folders
//! are mounted one by one.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcanary_launch::paths::{children, name_of};

use crate::constants::OWN_FOLDER;
use crate::files::node::{self, Content, Node, Tree};
use crate::files::system::system_paths;
use crate::secrets::{self, Survey};

/// What an image has here is not shown. The loader would read the last before our first process has confined itself.
const NOT_FROM_AN_IMAGE: [&str; 5] = ["/dev", "/proc", "/sys", OWN_FOLDER, "/etc/ld.so.preload"];
const MAX_COPY_BYTES: u64 = 1 << 20;
const MAX_WRITABLE_COPY_BYTES: u64 = 32 << 20;

/// What the layout is made from.
pub(crate) struct LayoutInputs {
    /// An unpacked image, which is shown in place of the host's system folders.
    pub root: Option<PathBuf>,
    pub mounts: Vec<PathBuf>,
    pub links: Vec<(PathBuf, PathBuf)>,
    pub survey: Survey,
    /// The workspace's copy stands in place of whatever a mount shows there.
    pub workspace: Option<PathBuf>,
    pub mounts_in_workspace: Vec<PathBuf>,
    pub working_folder: PathBuf,
    pub base_files: Tree,
    /// Host paths, and where inside they go.
    pub own_mounts: Vec<(PathBuf, PathBuf)>,
}

/// The mounts, links and writable files of one sandbox.
#[derive(Default)]
pub(crate) struct Layout {
    /// By the path inside, the host's path.
    pub binds: BTreeMap<PathBuf, PathBuf>,
    /// Made before anything runs, since the loader needs some of them.
    pub links: BTreeMap<PathBuf, PathBuf>,
    pub masks: Vec<(PathBuf, Mask)>,
    /// The words before our own program, where the root has not the libraries that it needs.
    pub loader: Vec<PathBuf>,
    pub tree: Arc<Tree>,
    pub read_only: Arc<HashSet<PathBuf>>,
}

/// What covers a path inside a mount.
pub(crate) enum Mask {
    Content(Vec<u8>),
    Unreachable,
    EmptyFolder,
}

impl Layout {
    pub fn plan(inputs: &LayoutInputs, writable: &BTreeSet<PathBuf>) -> Self {
        let mut plan =
            LayoutBuilder { inputs, writable, layout: Layout::default(), tree: inputs.base_files.clone() };
        let mut mounts: BTreeSet<PathBuf> = inputs.mounts.iter().cloned().collect();
        match &inputs.root {
            Some(root) => {
                plan.show_image(root, Path::new("/"));
                plan.layout.bring_libraries();
            }
            None => mounts.extend(system_paths()),
        }
        let outermost =
            mounts.iter().filter(|path| !path.ancestors().skip(1).any(|outer| mounts.contains(outer)));
        for path in outermost {
            plan.show_unless_replaced(path, false);
        }
        for path in &inputs.mounts_in_workspace {
            plan.show(path, false);
        }
        let LayoutBuilder { mut layout, mut tree, .. } = plan;
        for (host, inside) in &inputs.own_mounts {
            layout.binds.insert(inside.clone(), host.clone());
        }
        for (link, target) in &inputs.links {
            if !layout.is_mounted(link) && !tree.contains_key(link) && !layout.is_behind_link(link) {
                layout.links.entry(link.clone()).or_insert_with(|| target.clone());
            }
        }
        if !tree.contains_key(&inputs.working_folder) {
            node::insert(&mut tree, &inputs.working_folder, Node::folder());
        }
        for (link, target) in &layout.links {
            node::insert(&mut tree, link, Node::link(target));
        }
        for path in layout.binds.keys() {
            node::insert_ancestors(&mut tree, path);
        }
        tree.retain(|path, _| !layout.is_mounted(path) && !layout.is_behind_link(path));
        layout.mask(&inputs.survey);
        let kernel = ["/proc", "/dev", "/sys", OWN_FOLDER].map(PathBuf::from);
        let system_links = layout.links.keys().filter(|link| link.parent() == Some(Path::new("/")));
        layout.read_only = Arc::new(layout.binds.keys().chain(system_links).cloned().chain(kernel).collect());
        layout.tree = Arc::new(tree);
        layout
    }

    pub fn is_mounted(&self, path: &Path) -> bool {
        path.ancestors().any(|outer| self.binds.contains_key(outer))
    }

    /// What a path inside shows of the host, unless a link lies on the way.
    pub fn on_host(&self, path: &Path) -> Option<PathBuf> {
        let (inside, host) = path.ancestors().find_map(|outer| self.binds.get_key_value(outer))?;
        let host: PathBuf = host.join(path.strip_prefix(inside).ok()?).components().collect();
        host.parent()?.canonicalize().is_ok_and(|real| Some(&*real) == host.parent()).then_some(host)
    }

    /// Mounts the libraries that this process runs with, and has their loader start our program.
    fn bring_libraries(&mut self) {
        let maps = fs::read_to_string("/proc/self/maps").unwrap_or_default();
        let files = maps.lines().filter_map(|line| Some(Path::new(&line[line.find('/')?..])));
        let (mut loader, mut libraries) = (None, Vec::new());
        for file in files.filter(|file| name_of(file).contains(".so")).collect::<BTreeSet<_>>() {
            let inside = format!("{OWN_FOLDER}/lib/{}", name_of(file));
            self.binds.insert(inside.clone().into(), file.to_owned());
            if name_of(file).starts_with("ld-") { loader = Some(inside) } else { libraries.push(inside) }
        }
        if let Some(loader) = loader {
            self.loader = [loader, "--preload".to_owned(), libraries.join(":")].map(Into::into).into();
        }
    }

    fn is_behind_link(&self, path: &Path) -> bool {
        path.ancestors().skip(1).any(|outer| self.links.contains_key(outer))
    }

    fn mask(&mut self, survey: &Survey) {
        let replaced =
            survey.replacements.iter().map(|file| (&file.path, Mask::Content(file.content.clone())));
        let special = survey.special_files.iter().map(|path| (path, Mask::Unreachable));
        let hidden = survey.hidden_folders.iter().map(|path| (path, Mask::EmptyFolder));
        // A file that has gone since the survey cannot be covered, and need not be.
        let shown = |path: &Path| {
            self.on_host(path).is_some_and(|host| {
                if host == path {
                    host.symlink_metadata().is_ok()
                } else {
                    host.is_file() && !host.is_symlink()
                }
            })
        };
        let masks = replaced.chain(special).chain(hidden).filter(|(path, _)| shown(path));
        self.masks = masks.map(|(path, mask)| (path.clone(), mask)).collect();
    }
}

struct LayoutBuilder<'a> {
    inputs: &'a LayoutInputs,
    writable: &'a BTreeSet<PathBuf>,
    layout: Layout,
    tree: Tree,
}

impl LayoutBuilder<'_> {
    fn show_unless_replaced(&mut self, path: &Path, may_copy: bool) {
        let in_workspace = self.inputs.workspace.as_ref().is_some_and(|root| path.starts_with(root));
        if !in_workspace && !self.inputs.survey.hidden_folders.iter().any(|hidden| hidden == path) {
            self.show(path, may_copy);
        }
    }

    fn show(&mut self, path: &Path, may_copy: bool) {
        let Ok(metadata) = path.symlink_metadata() else { return };
        let in_writable_folder = path.parent().is_some_and(|folder| self.writable.contains(folder));
        let max_bytes = if in_writable_folder { MAX_WRITABLE_COPY_BYTES } else { MAX_COPY_BYTES };
        if metadata.is_symlink() {
            if let Ok(target) = fs::read_link(path) {
                self.layout.links.insert(path.to_owned(), target);
            }
        } else if metadata.is_dir() && self.must_open(path) {
            node::insert(&mut self.tree, path, Node::folder());
            for entry in fs::read_dir(path).into_iter().flatten().flatten() {
                self.show_unless_replaced(&entry.path(), true);
            }
        } else if metadata.is_file() && (may_copy || in_writable_folder) && metadata.len() <= max_bytes {
            let (Ok(bytes), Ok(modified)) = (fs::read(path), metadata.modified()) else { return };
            let shown = match self.inputs.survey.replacements.iter().find(|file| file.path == path) {
                Some(surveyed) => surveyed.content.clone(),
                None => secrets::disguise(path, &bytes).map_or(bytes, |file| file.content),
            };
            let copy = Node::new(Content::File(shown.into()), metadata.permissions().mode(), modified);
            node::insert(&mut self.tree, path, copy);
        } else if metadata.is_dir() || metadata.is_file() {
            self.layout.binds.insert(path.to_owned(), path.to_owned());
        }
    }

    /// Shows the entries of an image's folder, but for those in whose place the sandbox has its own.
    fn show_image(&mut self, root: &Path, folder: &Path) {
        let inputs = self.inputs;
        let own =
            || inputs.mounts.iter().chain(&inputs.workspace).chain(inputs.links.iter().map(|(link, _)| link));
        for host in children(&root.join(folder.strip_prefix("/").unwrap_or(folder))) {
            let (path, Ok(metadata)) =
                (folder.join(host.file_name().unwrap_or_default()), host.symlink_metadata())
            else {
                continue;
            };
            let holds_ours = inputs.base_files.contains_key(&path) || own().any(|it| it.starts_with(&path));
            if NOT_FROM_AN_IMAGE.iter().any(|it| path == Path::new(it)) || own().any(|it| *it == path) {
                continue;
            } else if metadata.is_dir() && (holds_ours || self.must_open(&path)) {
                node::insert(&mut self.tree, &path, Node::folder());
                self.show_image(root, &path);
            } else if holds_ours {
                continue;
            } else if let Ok(target) = fs::read_link(&host) {
                self.layout.links.insert(path, target);
            } else if metadata.is_file()
                && self.writable.contains(folder)
                && metadata.len() <= MAX_WRITABLE_COPY_BYTES
            {
                let copy =
                    Node::file(fs::read(&host).unwrap_or_default()).with_mode(metadata.permissions().mode());
                node::insert(&mut self.tree, &path, copy);
            } else {
                self.layout.binds.insert(path, host);
            }
        }
    }

    fn must_open(&self, folder: &Path) -> bool {
        self.writable.iter().chain([&self.inputs.working_folder]).any(|open| open.starts_with(folder))
    }
}
