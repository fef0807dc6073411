//! Everything that the sandboxes of one run have in common.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use toolcanary_launch::{Mount, RUNTIMES};
use tracing::debug;

use super::allocator;
use super::fs::base_files;
use super::fs::layout::{Layout, LayoutInputs};
use super::instrumentation::{self, Instrumentation};
use super::isolation::bubblewrap::Bubblewrap;
use super::isolation::control::InitConfig;
use super::isolation::identity::Identity;
use super::programs::{Plans, Programs};
use crate::constants::{MARKER_PREFIX, OWN_PROGRAM, PROGRAM_FOLDER};
use crate::effect::{Effect, EffectKind};
use crate::error::{Doing, Error};
use crate::facilities::{Facility, browser};
use crate::files::decoy::{Decoy, DecoyKind};
use crate::files::node::{self, Content, Node};
use crate::files::workspace::Workspace;
use crate::limits::Limits;
use crate::network::recordings::Recordings;
use crate::network::{NetworkPlan, Services};
use crate::secrets::{self, Survey};
use crate::setup::Setup;
use crate::target::Target;

/// Each entry of a folder that is opened up may cost a mount.
const MAX_ENTRIES_TO_OPEN: usize = 2000;
const MAX_WRITABLE_FOLDERS: usize = 16;
const MAX_DECOY_VARIABLES: usize = 16;
const MAX_STAND_INS: usize = 16;
const MAX_FACILITIES: usize = 8;

/// All that is needed to start a sandbox for one target: its commands, mounts, files and limits.
///
/// It is prepared once, and shared by the workers. What one sandbox shows the target to lack can be added for
/// those that start later.
pub struct SandboxSpec {
    pub(super) bubblewrap: Bubblewrap,
    pub(super) config: InitConfig,
    /// Absent where the user has no setup.
    setup_timeout: Option<Duration>,
    /// The server's own folders and files.
    own_code: Vec<PathBuf>,
    /// The mounts of code and installed software, and those of the user's other files.
    code_and_data: (Vec<PathBuf>, Vec<PathBuf>),
    given_variables: BTreeMap<String, String>,
    other_users: usize,
    commands: Vec<Vec<String>>,
    typed_in: PathBuf,
    pub(super) services: Arc<Services>,
    inputs: LayoutInputs,
    provisions: Mutex<Provisions>,
    workspace_entries: Vec<(PathBuf, bool)>,
    replaced_secrets: Vec<(PathBuf, Vec<String>)>,
    secrets_in_source: Vec<(String, String)>,
    warnings: Vec<String>,
    /// Owns the folders of rewritten code that each sandbox mounts.
    _instrumentation: Instrumentation,
}

/// What has been added for later sandboxes, with the layout and programs that result.
struct Provisions {
    writable: BTreeSet<PathBuf>,
    stand_ins: BTreeSet<String>,
    decoy_variables: BTreeSet<String>,
    facilities: BTreeSet<Facility>,
    layout: Arc<Layout>,
    programs: Programs,
}

impl Provisions {
    fn lay_out(&mut self, inputs: &LayoutInputs) {
        let mut layout = Layout::plan(inputs, &self.writable);
        let stand_in = |name| Decoy::new(Path::new(PROGRAM_FOLDER).join(name), DecoyKind::Program).nodes();
        Arc::make_mut(&mut layout.tree).extend(self.stand_ins.iter().flat_map(stand_in));
        for facility in &self.facilities {
            if let (Facility::Browser { path }, Some(script)) = (facility, browser::script()) {
                node::insert(Arc::make_mut(&mut layout.tree), path, Node::file(script).with_mode(0o755));
            }
        }
        self.layout = Arc::new(layout);
    }
}

impl SandboxSpec {
    /// Downloads what the command names, and launches nothing. `cache` is a folder outside the project.
    pub fn prepare(target: &Target, workers: usize, cache: Option<&Path>) -> Result<Self, Error> {
        allocator::fit_to(workers);
        let files: Vec<PathBuf> = target.recordings.iter().map(|file| target.typed_in.join(file)).collect();
        let services = Services::new(Recordings::load(&files)?, &files).doing("make its certificates")?;
        let load = |root: &PathBuf| Workspace::load(&target.typed_in.join(root), &target.exclude);
        let workspace = target.workspace.as_ref().map(load).transpose()?;
        let workspace_root = workspace.as_ref().map(|workspace| workspace.root.clone());
        let workspace = workspace.unwrap_or_default();
        let plans = Plans::resolve(target, workspace_root.as_deref(), cache)?;
        let bubblewrap = Bubblewrap::find()?;
        let mounts = || plans.all().flat_map(|plan| &plan.mounts);
        let searched = mounts().filter(|mount| mount.holds_user_files).map(|mount| mount.path.as_path());
        let survey = Survey::of(searched, workspace_root.as_deref())?;
        let own_code: Vec<_> = plans.servers.iter().flat_map(|plan| plan.own_code.clone()).collect();
        let is_code = |mount: &&Mount| {
            !mount.holds_user_files
                || own_code.iter().any(|own| own.starts_with(&mount.path) || mount.path.starts_with(own))
        };
        let (code, data): (Vec<_>, Vec<_>) = mounts().partition(is_code);
        let paths = |mounts: Vec<&Mount>| mounts.into_iter().map(|mount| mount.path.clone()).collect();
        let code_and_data = (paths(code), paths(data));
        let instrumentation = Instrumentation::prepare(&own_code, cache);
        let root = plans.servers[0].root.clone();
        let identity = Identity::choose();
        let working_folder = workspace_root.clone().unwrap_or_else(|| plans.servers[0].folder.clone());

        let mut tree = base_files::files(identity.id());
        for (path, bytes) in instrumentation.files(root.as_deref()) {
            node::insert(&mut tree, &path, Node::file(bytes));
        }
        if let Some(root) = &workspace_root {
            node::insert(&mut tree, root, Node::folder());
        }
        let listed = workspace.entries.iter().filter(|(_, node)| !matches!(node.content, Content::Link(_)));
        let workspace_entries =
            listed.map(|(path, node)| (path.clone(), node.content == Content::Folder)).collect();
        tree.extend(workspace.entries);

        let replaced = survey.replacements.iter().map(|it| (it.path.clone(), it.names.clone()));
        let replaced_secrets = replaced.chain(workspace.replaced).collect();
        let secrets_in_source = [survey.literals.clone(), workspace.literals].concat();
        let mut seen = BTreeSet::new();
        let warnings = plans.all().flat_map(|plan| &plan.warnings).chain(&instrumentation.warnings);
        let warnings = warnings.filter(|it| seen.insert(*it)).cloned().chain(workspace.warnings).collect();

        let mut own_mounts = instrumentation.mounts();
        own_mounts.push((std::env::current_exe().doing("find its own program")?, OWN_PROGRAM.into()));
        let mut inputs = LayoutInputs {
            root,
            mounts: mounts().map(|mount| mount.path.clone()).collect(),
            links: plans.all().flat_map(|plan| plan.links.clone()).collect(),
            survey,
            workspace: workspace_root,
            mounts_in_workspace: workspace.mounted,
            working_folder: working_folder.clone(),
            base_files: tree,
            own_mounts,
        };
        services.furnish(&inputs.mounts, &mut inputs.base_files, &mut inputs.survey);
        let layout = Layout::plan(&inputs, &BTreeSet::new());
        let limits =
            Limits::for_one_of(workers, layout.tree.values().map(Node::size).sum(), layout.tree.len() as u64);
        debug!(?working_folder, ?own_code, ?identity, ?limits, "prepared the sandbox");

        let programs = plans.programs(target, &working_folder);
        Ok(Self {
            bubblewrap,
            config: InitConfig { working_folder, identity, limits, is_observed: true },
            setup_timeout: target.setup.as_ref().map(Setup::timeout),
            commands: programs
                .servers
                .iter()
                .take(plans.servers.len())
                .map(|server| server.argv.clone())
                .collect(),
            code_and_data,
            given_variables: target
                .env
                .clone()
                .into_iter()
                .chain(
                    target.users.iter().take(1).flatten().map(|(name, value)| (name.clone(), value.clone())),
                )
                .collect(),
            own_code,
            other_users: target.users.len().saturating_sub(1),
            typed_in: target.typed_in.clone(),
            services: Arc::new(services),
            inputs,
            provisions: Mutex::new(Provisions {
                writable: BTreeSet::new(),
                stand_ins: BTreeSet::new(),
                decoy_variables: BTreeSet::new(),
                facilities: BTreeSet::new(),
                layout: Arc::new(layout),
                programs,
            }),
            workspace_entries,
            replaced_secrets,
            secrets_in_source,
            warnings,
            _instrumentation: instrumentation,
        })
    }

    pub(super) fn layout(&self) -> Arc<Layout> {
        self.provisions.lock().layout.clone()
    }

    /// How long each step of the setup may take.
    pub(super) fn setup_timeout(&self) -> Duration {
        self.setup_timeout.unwrap_or_else(|| Setup::default().timeout())
    }

    pub(super) fn network(&self) -> NetworkPlan {
        let mut plan = NetworkPlan::default();
        for facility in &self.provisions.lock().facilities {
            match facility {
                Facility::Port { port } => _ = plan.ports.insert(*port),
                Facility::Host { address } => plan.hosts.push(*address),
                Facility::Address { address } => plan.outside = *address,
                Facility::Database { .. } | Facility::Browser { .. } => {}
            }
        }
        plan
    }

    pub(super) fn programs(&self) -> Programs {
        let mut programs = self.provisions.lock().programs.clone();
        if self.config.is_observed {
            for server in &mut programs.servers {
                instrumentation::extend_environment(&mut server.env, &server.argv);
            }
        }
        programs
    }

    /// Leaves the target's code as it is. The instrumentation still sends its notes.
    pub fn without_coverage(self) -> Self {
        self.provisions.lock().programs.add_variable("TOOLCANARY_NO_COVERAGE", "1");
        self
    }

    /// With no tracer and no instrumentation, to measure what they cost. Nothing watches the caps that the
    /// kernel cannot hold, so it is only for targets that are known to be sound.
    #[doc(hidden)]
    pub fn unobserved(mut self) -> Self {
        self.config.is_observed = false;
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

    /// How many more copies of the first command run, one for each user after the first. Their pipes come last.
    pub fn other_users(&self) -> usize {
        self.other_users
    }

    /// The folders and files of the server's own code, on the host.
    pub fn own_code(&self) -> &[PathBuf] {
        &self.own_code
    }

    /// What is mounted: its code with the software that it needs, and the user's other files.
    pub fn code_and_data(&self) -> (Vec<PathBuf>, Vec<PathBuf>) {
        self.code_and_data.clone()
    }

    /// The user's variables, and the decoys that it has asked for.
    pub fn given_variables(&self) -> BTreeMap<String, String> {
        let decoys =
            self.decoy_variables().into_iter().map(|name| (name.clone(), secrets::decoy_value(&name)));
        decoys.chain(self.given_variables.clone()).collect()
    }

    pub fn workspace(&self) -> Option<&Path> {
        self.inputs.workspace.as_deref()
    }

    pub fn typed_in(&self) -> &Path {
        &self.typed_in
    }

    pub fn working_folder(&self) -> &Path {
        &self.inputs.working_folder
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

    pub fn writable_folders(&self) -> Vec<PathBuf> {
        self.provisions.lock().writable.iter().cloned().collect()
    }

    /// Gives later sandboxes a private, writable copy of a mounted folder. It shows nothing more
    /// of the host than the mount did. Returns whether anything changed.
    pub fn make_writable(&self, folder: &Path) -> bool {
        let mut provisions = self.provisions.lock();
        let changes = provisions.writable.len() < MAX_WRITABLE_FOLDERS
            && provisions
                .layout
                .on_host(folder)
                .and_then(|host| std::fs::read_dir(host).ok())
                .is_some_and(|entries| entries.count() <= MAX_ENTRIES_TO_OPEN)
            && provisions.writable.insert(folder.to_owned());
        if changes {
            debug!(?folder, "the next sandbox gets a writable copy of a folder");
            provisions.lay_out(&self.inputs);
        }
        changes
    }

    /// Gives later sandboxes a decoy value for a variable that is not set. Returns whether anything changed.
    pub fn add_decoy_variable(&self, name: &str) -> bool {
        let mut provisions = self.provisions.lock();
        let changes = is_plain_name(name, "_")
            && provisions.decoy_variables.len() < MAX_DECOY_VARIABLES
            && provisions.programs.add_variable(name, &secrets::decoy_value(name))
            && provisions.decoy_variables.insert(name.to_owned());
        if changes {
            debug!(%name, "the next sandbox gets a decoy value for a variable");
        }
        changes
    }

    /// Takes a decoy value back from later sandboxes.
    pub fn remove_decoy_variable(&self, name: &str) {
        let mut provisions = self.provisions.lock();
        if provisions.decoy_variables.remove(name) {
            debug!(%name, "the next sandbox no longer gets a decoy value for a variable");
            provisions.programs.remove_variable(name);
        }
    }

    /// Has the instrumentation of later sandboxes say which line each effect comes from, which is slow.
    pub fn locate_sources(&self) {
        self.provisions.lock().programs.add_variable("TOOLCANARY_LOCATE", "1");
    }

    /// Whether the instrumentation of later sandboxes says which variables are read, which is slow.
    pub fn watch_variables(&self, is_on: bool) {
        const SWITCH: &str = "TOOLCANARY_VARIABLES";
        let programs = &mut self.provisions.lock().programs;
        if is_on { _ = programs.add_variable(SWITCH, "1") } else { programs.remove_variable(SWITCH) }
    }

    pub fn decoy_variables(&self) -> Vec<String> {
        self.provisions.lock().decoy_variables.iter().cloned().collect()
    }

    /// Gives later sandboxes a program of this name that does nothing, last on their `PATH`.
    /// Returns whether anything changed.
    pub fn add_stand_in(&self, program: &str) -> bool {
        let mut provisions = self.provisions.lock();
        let changes = is_plain_name(program, "_-.+")
            && provisions.stand_ins.len() < MAX_STAND_INS
            && provisions.stand_ins.insert(program.to_owned());
        if changes {
            debug!(%program, "the next sandbox gets a stand-in for a program");
            provisions.lay_out(&self.inputs);
        }
        changes
    }

    pub fn stand_ins(&self) -> Vec<String> {
        self.provisions.lock().stand_ins.iter().cloned().collect()
    }

    /// What these effects sought in vain, in a sandbox where something listens on the `open` ports.
    pub fn facilities_sought(&self, effects: &[Effect], open: &[u16]) -> Vec<Facility> {
        Facility::sought_by(effects, open, &self.provisions.lock().programs.settings())
    }

    /// Gives later sandboxes a facility, if the machine has it. Returns whether anything changed.
    pub fn add_facility(&self, facility: &Facility) -> bool {
        let mut provisions = self.provisions.lock();
        let is_taken = |it: &Facility| it == facility || it.port().is_some() && it.port() == facility.port();
        if !facility.is_well_formed()
            || provisions.facilities.len() >= MAX_FACILITIES
            || provisions.facilities.iter().any(is_taken)
        {
            return false;
        }
        match facility {
            // An image has none of the machine's programs.
            Facility::Database { .. } | Facility::Browser { .. } if self.inputs.root.is_some() => {
                return false;
            }
            Facility::Database { engine, port } => {
                let setup = engine.setup(*port, &provisions.programs.settings());
                // A sandbox has one setup, and the user's own comes first.
                let Some(setup) = setup.filter(|_| provisions.programs.steps.is_empty()) else {
                    return false;
                };
                provisions.programs.set_steps(&setup);
            }
            Facility::Browser { path }
                if browser::script().is_none() || provisions.layout.is_mounted(path) =>
            {
                return false;
            }
            _ => {}
        }
        debug!(%facility, "the next sandbox gets a facility");
        provisions.facilities.insert(facility.clone());
        provisions.lay_out(&self.inputs);
        true
    }

    /// Takes a facility back from later sandboxes.
    pub fn remove_facility(&self, facility: &Facility) {
        let mut provisions = self.provisions.lock();
        if provisions.facilities.remove(facility) {
            debug!(%facility, "the next sandbox no longer gets a facility");
            if matches!(facility, Facility::Database { .. }) {
                provisions.programs.steps.clear();
            }
            provisions.lay_out(&self.inputs);
        }
    }

    pub fn facilities(&self) -> Vec<Facility> {
        self.provisions.lock().facilities.iter().cloned().collect()
    }

    /// Makes writable each mounted folder that the target was refused a write in.
    pub fn allow_refused_writes(&self, effects: &[Effect]) -> bool {
        let refused = effects.iter().filter_map(|effect| match &effect.kind {
            EffectKind::File(access) if access.error == Some(libc::EROFS) => Some(&access.real),
            _ => None,
        });
        let layout = self.layout();
        let is_a_folder =
            |path: &&Path| layout.on_host(path).map_or_else(|| path.is_dir(), |host| host.is_dir());
        let folders = refused
            .filter(|path| !RUNTIMES.is_bytecode(path))
            .filter_map(|path| path.ancestors().find(is_a_folder));
        let mut changes = false;
        for folder in folders {
            changes |= self.make_writable(folder);
        }
        changes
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
        missed
            .filter(|path| {
                self.inputs.root.is_none() && !is_routine(path) && path.exists() && seen.insert(*path)
            })
            .cloned()
            .collect()
    }
}

/// These names come from what a target said or did.
fn is_plain_name(name: &str, symbols: &str) -> bool {
    name.len() <= 128
        && name.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || symbols.contains(letter))
        && !name.contains(MARKER_PREFIX)
}
