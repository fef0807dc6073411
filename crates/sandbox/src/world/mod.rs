//! Everything that the sandboxes of one run have in common.

mod provisions;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::backend::Setup;
use crate::bubblewrap::Bubblewrap;
use crate::control::Orders;
use crate::coverage::Probes;
use crate::error::{Doing, Error};
use crate::files::node::{self, Content, Node, Tree};
use crate::identity::Identity;
use crate::layout::{Ingredients, Layout};
use crate::limits::Limits;
use crate::network::Services;
use crate::network::recordings::Recordings;
use crate::programs::{Launches, Programs};
use crate::secrets::{self, Survey};
use crate::target::Target;
use crate::workspace::{EntryKind, Workspace};
use crate::{furniture, lock};

pub struct World {
    pub(crate) bubblewrap: Bubblewrap,
    pub(crate) orders: Orders,
    /// Absent where there is no setup.
    pub(crate) setup_timeout: Option<Duration>,
    commands: Vec<Vec<String>>,
    typed_in: PathBuf,
    pub(crate) services: Arc<Services>,
    ingredients: Ingredients,
    plan: Mutex<Plan>,
    workspace_entries: Vec<(PathBuf, bool)>,
    replaced_secrets: Vec<(PathBuf, Vec<String>)>,
    secrets_in_source: Vec<(String, String)>,
    warnings: Vec<String>,
    /// Owns the folder of rewritten code that each sandbox mounts.
    probes: Probes,
}

/// What is learnt from one sandbox for the next.
struct Plan {
    writable: BTreeSet<PathBuf>,
    stand_ins: BTreeSet<String>,
    decoy_variables: BTreeSet<String>,
    layout: Arc<Layout>,
    programs: Programs,
}

impl World {
    /// Downloads what the command names, and launches nothing. `cache` is a folder outside the project.
    pub fn prepare(target: &Target, workers: usize, cache: Option<&Path>) -> Result<Self, Error> {
        crate::allocator::fit_to(workers);
        let files: Vec<PathBuf> = target.recordings.iter().map(|file| target.typed_in.join(file)).collect();
        let services =
            Arc::new(Services::new(Recordings::load(&files)?, &files).doing("make its certificates")?);
        let load = |root: &PathBuf| Workspace::load(&target.typed_in.join(root), &target.exclude);
        let workspace = target.workspace.as_ref().map(load).transpose()?;
        let workspace_root = workspace.as_ref().map(|workspace| workspace.root.clone());
        let launches = Launches::resolve(target, workspace_root.as_deref(), cache)?;
        let bubblewrap = Bubblewrap::find()?;
        let survey = survey(&launches, workspace_root.as_deref())?;
        let own_code: Vec<_> = launches.servers.iter().flat_map(|launch| launch.own_code.clone()).collect();
        let probes = Probes::prepare(&own_code, cache);
        let identity = Identity::choose();
        let working_folder = workspace_root.clone().unwrap_or_else(|| launches.servers[0].folder.clone());

        let mut furniture = furniture::files(identity.id());
        for (path, bytes) in probes.files() {
            node::insert(&mut furniture, &path, Node::file(bytes));
        }
        let mut replaced_secrets: Vec<_> =
            survey.replacements.iter().map(|it| (it.path.clone(), it.names.clone())).collect();
        let mut secrets_in_source = survey.literals.clone();
        let mut seen = BTreeSet::new();
        let warnings = launches.all().flat_map(|launch| &launch.warnings).chain(probes.warnings());
        let mut warnings: Vec<_> = warnings.filter(|warning| seen.insert(*warning)).cloned().collect();
        let (mut workspace_entries, mut mounts_in_workspace) = (Vec::new(), Vec::new());
        if let Some(workspace) = workspace {
            workspace_entries = copy(&workspace, &mut furniture);
            mounts_in_workspace = workspace.mounted;
            replaced_secrets.extend(workspace.replaced);
            secrets_in_source.extend(workspace.literals);
            warnings.extend(workspace.warnings);
        }
        let own_program = std::env::current_exe().doing("find its own program")?;
        let mut ingredients = Ingredients {
            mounts: launches
                .all()
                .flat_map(|launch| &launch.mounts)
                .map(|mount| mount.path.clone())
                .collect(),
            links: launches.all().flat_map(|launch| launch.links.clone()).collect(),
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
        services.furnish(&ingredients.mounts, &mut ingredients.furniture, &mut ingredients.survey);
        let layout = Layout::plan(&ingredients, &BTreeSet::new());
        let limits =
            Limits::for_one_of(workers, layout.tree.values().map(Node::size).sum(), layout.tree.len() as u64);

        let programs = launches.programs(target, &working_folder);
        let (writable, stand_ins, decoy_variables) = Default::default();
        Ok(Self {
            bubblewrap,
            orders: Orders { working_folder, identity, limits, is_observed: true },
            setup_timeout: target.setup.as_ref().map(Setup::timeout),
            commands: programs.servers.iter().map(|server| server.argv.clone()).collect(),
            typed_in: target.typed_in.clone(),
            services,
            ingredients,
            plan: Mutex::new(Plan {
                writable,
                stand_ins,
                decoy_variables,
                layout: Arc::new(layout),
                programs,
            }),
            workspace_entries,
            replaced_secrets,
            secrets_in_source,
            warnings,
            probes,
        })
    }

    pub(crate) fn layout(&self) -> Arc<Layout> {
        lock(&self.plan).layout.clone()
    }

    pub(crate) fn programs(&self) -> Programs {
        let mut programs = lock(&self.plan).programs.clone();
        if self.orders.is_observed {
            programs.load_probes(&self.probes);
        }
        programs
    }

    /// Leaves the target's code as it is. The probes still send their notes.
    pub fn without_coverage(self) -> Self {
        lock(&self.plan).programs.add_variable("TOOLCANARY_NO_COVERAGE", "1");
        self
    }

    /// With no tracer and no probes, to measure what they cost. Nothing watches the caps that the kernel
    /// cannot hold, so it is only for targets that are known to be sound.
    #[doc(hidden)]
    pub fn unobserved(mut self) -> Self {
        self.orders.is_observed = false;
        self
    }

    /// The command as it is run inside.
    pub fn command(&self) -> &[String] {
        &self.commands[0]
    }

    /// The further commands as they are run inside.
    pub fn more_commands(&self) -> &[Vec<String>] {
        &self.commands[1..]
    }

    pub fn workspace(&self) -> Option<&Path> {
        self.ingredients.workspace.as_deref()
    }

    pub fn typed_in(&self) -> &Path {
        &self.typed_in
    }

    pub fn working_folder(&self) -> &Path {
        &self.ingredients.working_folder
    }

    /// Each file and folder of the workspace, and whether it is a folder.
    pub fn workspace_entries(&self) -> &[(PathBuf, bool)] {
        &self.workspace_entries
    }

    /// The secrets that the server's source writes out, each with its name. The server sees them as they are.
    pub fn secrets_in_source(&self) -> &[(String, String)] {
        &self.secrets_in_source
    }

    /// The files whose secrets became decoys, with the names of the values replaced.
    pub fn replaced_secrets(&self) -> &[(PathBuf, Vec<String>)] {
        &self.replaced_secrets
    }

    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

fn survey(launches: &Launches, workspace: Option<&Path>) -> Result<Survey, Error> {
    let mut all = Survey::default();
    let copied = |path: &Path| workspace.is_some_and(|root| path.starts_with(root));
    let mounts = launches.all().flat_map(|launch| &launch.mounts).filter(|mount| mount.holds_user_files);
    for path in mounts.map(|mount| &mount.path).filter(|path| !copied(path)).collect::<BTreeSet<_>>() {
        let found = secrets::survey(path)?;
        let is_new =
            |path: &Path, all: &Survey| !copied(path) && all.replacements.iter().all(|it| it.path != path);
        let replacements: Vec<_> =
            found.replacements.into_iter().filter(|it| is_new(&it.path, &all)).collect();
        all.replacements.extend(replacements);
        all.literals.extend(found.literals);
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
