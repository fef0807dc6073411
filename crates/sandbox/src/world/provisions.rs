//! Gives later sandboxes what the target was seen to lack.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Plan, World};
use crate::effect::{Effect, EffectKind};
use crate::files::{Decoy, DecoyKind};
use crate::layout::{Ingredients, Layout};
use crate::secrets::{self};
use crate::{MARKER_PREFIX, PROGRAM_FOLDER, lock};

/// Each entry of a folder that is opened up may cost a mount.
const MOST_ENTRIES_TO_OPEN: usize = 2000;
const MOST_WRITABLE_FOLDERS: usize = 16;
const MOST_DECOY_VARIABLES: usize = 16;
const MOST_STAND_INS: usize = 16;

impl Plan {
    fn lay_out(&mut self, ingredients: &Ingredients) {
        let mut layout = Layout::plan(ingredients, &self.writable);
        let stand_in = |name| Decoy::new(Path::new(PROGRAM_FOLDER).join(name), DecoyKind::Program).nodes();
        Arc::make_mut(&mut layout.tree).extend(self.stand_ins.iter().flat_map(stand_in));
        self.layout = Arc::new(layout);
    }
}

impl World {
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
            plan.lay_out(&self.ingredients);
        }
        changes
    }

    /// Gives later sandboxes a decoy value for a variable that is not set. Returns whether anything changed.
    pub fn add_decoy_variable(&self, name: &str) -> bool {
        let mut plan = lock(&self.plan);
        is_plain_name(name, "_")
            && plan.decoy_variables.len() < MOST_DECOY_VARIABLES
            && plan.programs.add_variable(name, &secrets::decoy_value(name))
            && plan.decoy_variables.insert(name.to_owned())
    }

    /// Has the probes in later sandboxes say which line of the server each effect comes from, which is slow.
    pub fn locate_sources(&self) {
        lock(&self.plan).programs.add_variable("TOOLCANARY_LOCATE", "1");
    }

    pub fn decoy_variables(&self) -> Vec<String> {
        lock(&self.plan).decoy_variables.iter().cloned().collect()
    }

    /// Gives later sandboxes a program of this name that does nothing, last on their `PATH`.
    /// Returns whether anything changed.
    pub fn add_stand_in(&self, program: &str) -> bool {
        let mut plan = lock(&self.plan);
        let changes = is_plain_name(program, "_-.+")
            && plan.stand_ins.len() < MOST_STAND_INS
            && plan.stand_ins.insert(program.to_owned());
        if changes {
            plan.lay_out(&self.ingredients);
        }
        changes
    }

    pub fn stand_ins(&self) -> Vec<String> {
        lock(&self.plan).stand_ins.iter().cloned().collect()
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

/// These names come from what a target said or did.
fn is_plain_name(name: &str, symbols: &str) -> bool {
    name.len() <= 128
        && name.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || symbols.contains(letter))
        && !name.contains(MARKER_PREFIX)
}
