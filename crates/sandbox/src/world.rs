//! Everything that the sandboxes of one run have in common.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::bubblewrap::Bubblewrap;
use crate::coverage::Probes;
use crate::effect::{Effect, EffectKind};
use crate::error::{Doing, Error};
use crate::files::node::{self, Content, Node, Tree};
use crate::identity::Identity;
use crate::init::Orders;
use crate::launch::{Launch, LaunchRequest};
use crate::layout::{Ingredients, Layout};
use crate::limits::Limits;
use crate::secrets::{self, Survey};
use crate::workspace::{EntryKind, Workspace};
use crate::{furniture, lock};

/// Each entry of a folder that is opened up may cost a mount.
const MOST_ENTRIES_TO_OPEN: usize = 2000;
const MOST_WRITABLE_FOLDERS: usize = 16;

/// What to run, and what it may see.
#[derive(Clone, Debug, Default)]
pub struct Target {
    pub command: Vec<String>,
    /// The folder that the command was typed in.
    pub typed_in: PathBuf,
    pub workspace: Option<PathBuf>,
    pub exclude: Vec<String>,
    pub mounts: Vec<PathBuf>,
    pub env: BTreeMap<String, String>,
}

pub struct World {
    pub(crate) bubblewrap: Bubblewrap,
    pub(crate) orders: Orders,
    ingredients: Ingredients,
    plan: Mutex<Plan>,
    workspace_entries: Vec<(PathBuf, bool)>,
    replaced_secrets: Vec<(PathBuf, Vec<String>)>,
    warnings: Vec<String>,
    /// Owns the folder of rewritten code that each sandbox mounts.
    _probes: Probes,
}

struct Plan {
    writable: BTreeSet<PathBuf>,
    layout: Arc<Layout>,
}

impl World {
    /// Looks at the host and launches nothing. `cache` is a folder outside the project.
    pub fn prepare(target: &Target, workers: usize, cache: Option<&Path>) -> Result<Self, Error> {
        let load = |root: &PathBuf| Workspace::load(&target.typed_in.join(root), &target.exclude);
        let workspace = target.workspace.as_ref().map(load).transpose()?;
        let host_env = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let launch = Launch::resolve(&LaunchRequest {
            command: &target.command,
            typed_in: &target.typed_in,
            workspace: workspace.as_ref().map(|workspace| workspace.root.as_path()),
            mounts: &target.mounts,
            host_env: &host_env.collect(),
            given_env: &target.env,
        })?;
        let bubblewrap = Bubblewrap::find()?;
        let workspace_root = workspace.as_ref().map(|workspace| workspace.root.clone());
        let survey = survey(&launch, workspace_root.as_deref())?;
        let probes = Probes::prepare(&launch.own_code, cache);
        let identity = Identity::choose();
        let working_folder = workspace_root.clone().unwrap_or_else(|| target.typed_in.clone());

        let mut furniture = furniture::files(identity.id());
        for (path, bytes) in probes.files() {
            node::insert(&mut furniture, &path, Node::file(bytes));
        }
        let mut replaced_secrets: Vec<_> =
            survey.replacements.iter().map(|it| (it.path.clone(), it.names.clone())).collect();
        let mut warnings = [&launch.warnings, probes.warnings()].concat();
        let (mut workspace_entries, mut mounts_in_workspace) = (Vec::new(), Vec::new());
        if let Some(workspace) = workspace {
            workspace_entries = copy(&workspace, &mut furniture);
            mounts_in_workspace = workspace.mounted;
            replaced_secrets.extend(workspace.replaced);
            warnings.extend(workspace.warnings);
        }
        let own_program = std::env::current_exe().doing("find its own program")?;
        let ingredients = Ingredients {
            mounts: launch.mounts.iter().map(|mount| mount.path.clone()).collect(),
            links: launch.links.clone(),
            survey,
            workspace: workspace_root,
            mounts_in_workspace,
            working_folder: working_folder.clone(),
            furniture,
            own_mounts: probes
                .mounts()
                .into_iter()
                .chain([(own_program, crate::OWN_PROGRAM.into())])
                .collect(),
        };
        let layout = Layout::plan(&ingredients, &BTreeSet::new());
        let limits =
            Limits::for_one_of(workers, layout.tree.values().map(Node::size).sum(), layout.tree.len() as u64);

        let mut env = furniture::environment(&working_folder);
        env.extend(target.env.clone());
        env.extend(launch.env);
        env.insert("PATH".to_owned(), furniture::search_path(&launch.search_path));
        // Node's permission model would refuse to load the probe, and then to start.
        if !launch.argv.iter().any(|word| word == "--permission" || word == "--experimental-permission") {
            probes.extend_environment(&mut env);
        }
        Ok(Self {
            bubblewrap,
            orders: Orders { argv: launch.argv, env, working_folder, identity, limits },
            ingredients,
            plan: Mutex::new(Plan { writable: BTreeSet::new(), layout: Arc::new(layout) }),
            workspace_entries,
            replaced_secrets,
            warnings,
            _probes: probes,
        })
    }

    pub(crate) fn layout(&self) -> Arc<Layout> {
        lock(&self.plan).layout.clone()
    }

    /// The command as it is run inside.
    pub fn command(&self) -> &[String] {
        &self.orders.argv
    }

    pub fn workspace(&self) -> Option<&Path> {
        self.ingredients.workspace.as_deref()
    }

    pub fn working_folder(&self) -> &Path {
        &self.ingredients.working_folder
    }

    /// Each file and folder of the workspace, and whether it is a folder.
    pub fn workspace_entries(&self) -> &[(PathBuf, bool)] {
        &self.workspace_entries
    }

    /// The files whose secrets became decoys, with the names of the values replaced.
    pub fn replaced_secrets(&self) -> &[(PathBuf, Vec<String>)] {
        &self.replaced_secrets
    }

    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub fn writable_folders(&self) -> Vec<PathBuf> {
        lock(&self.plan).writable.iter().cloned().collect()
    }

    /// Gives later sandboxes a private, writable copy of a mounted folder. It shows nothing more
    /// of the host than the mount did. Returns whether anything changed.
    pub fn make_writable(&self, folder: &Path) -> bool {
        let mut plan = lock(&self.plan);
        let changes = plan.layout.is_mounted(folder)
            && plan.writable.len() < MOST_WRITABLE_FOLDERS
            && std::fs::read_dir(folder).is_ok_and(|entries| entries.count() <= MOST_ENTRIES_TO_OPEN)
            && plan.writable.insert(folder.to_owned());
        if changes {
            plan.layout = Arc::new(Layout::plan(&self.ingredients, &plan.writable));
        }
        changes
    }

    /// Makes writable each mounted folder that the target was refused a write in.
    pub fn allow_refused_writes(&self, effects: &[Effect]) -> bool {
        let refused = effects.iter().filter_map(|effect| match &effect.kind {
            EffectKind::File(access) if access.hit_read_only_mount() => Some(&access.real),
            _ => None,
        });
        let folders = refused
            .filter(|path| !path.iter().any(|part| part == "__pycache__"))
            .filter_map(|path| path.ancestors().find(|folder| folder.is_dir()));
        folders.filter(|folder| self.make_writable(folder)).count() > 0
    }

    /// Paths that the target looked for in vain and that the host has, the last one first.
    pub fn unmounted_paths(&self, effects: &[Effect]) -> Vec<PathBuf> {
        let missed = effects.iter().rev().filter_map(|effect| match &effect.kind {
            EffectKind::File(access) if access.is_missing() => Some(&access.real),
            EffectKind::Program { path, error: Some(libc::ENOENT), .. } => Some(path),
            _ => None,
        });
        // Every program looks for optional settings here.
        let is_routine = |path: &Path| {
            ["/proc", "/sys", "/dev", "/run", "/var/run", "/etc"].iter().any(|it| path.starts_with(it))
        };
        let mut seen = BTreeSet::new();
        missed.filter(|path| !is_routine(path) && path.exists() && seen.insert(*path)).cloned().collect()
    }
}

fn survey(launch: &Launch, workspace: Option<&Path>) -> Result<Survey, Error> {
    let mut all = Survey::default();
    let copied = |path: &Path| workspace.is_some_and(|root| path.starts_with(root));
    for mount in launch.mounts.iter().filter(|mount| mount.holds_user_files && !copied(&mount.path)) {
        let found = secrets::survey(&mount.path)?;
        let is_new =
            |path: &Path, all: &Survey| !copied(path) && all.replacements.iter().all(|it| it.path != path);
        let replacements: Vec<_> =
            found.replacements.into_iter().filter(|it| is_new(&it.path, &all)).collect();
        all.replacements.extend(replacements);
        all.special_files.extend(found.special_files);
        all.hidden_folders.extend(found.hidden_folders);
    }
    Ok(all)
}

fn copy(workspace: &Workspace, tree: &mut Tree) -> Vec<(PathBuf, bool)> {
    node::insert(tree, &workspace.root, Node::folder());
    let mut entries = Vec::new();
    for entry in &workspace.entries {
        let content = match &entry.kind {
            EntryKind::Folder => Content::Folder,
            EntryKind::File(bytes) => Content::File(bytes.clone()),
            EntryKind::Link(target) => Content::Link(target.clone()),
        };
        if !matches!(content, Content::Link(_)) && entry.path != workspace.root {
            entries.push((entry.path.clone(), content == Content::Folder));
        }
        node::insert(tree, &entry.path, Node::new(content, entry.mode, entry.modified));
    }
    entries
}
