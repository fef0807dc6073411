use std::convert::Infallible;
use std::path::{Path, PathBuf};

use crate::{Effect, Error, Target};

pub struct World(Infallible);

impl World {
    pub fn prepare(_target: &Target, _workers: usize, _cache: Option<&Path>) -> Result<Self, Error> {
        Err(Error::NotLinux)
    }

    uncallable! {
        pub fn command(&self) -> &[String];
        pub fn more_commands(&self) -> &[Vec<String>];
        pub fn workspace(&self) -> Option<&Path>;
        pub fn typed_in(&self) -> &Path;
        pub fn working_folder(&self) -> &Path;
        pub fn workspace_entries(&self) -> &[(PathBuf, bool)];
        pub fn replaced_secrets(&self) -> &[(PathBuf, Vec<String>)];
        pub fn secrets_in_source(&self) -> &[(String, String)];
        pub fn warnings(&self) -> &[String];
        pub fn writable_folders(&self) -> Vec<PathBuf>;
        pub fn make_writable(&self, folder: &Path) -> bool;
        pub fn add_decoy_variable(&self, name: &str) -> bool;
        pub fn locate_sources(&self);
        pub fn decoy_variables(&self) -> Vec<String>;
        pub fn add_stand_in(&self, program: &str) -> bool;
        pub fn stand_ins(&self) -> Vec<String>;
        pub fn allow_refused_writes(&self, effects: &[Effect]) -> bool;
        pub fn unmounted_paths(&self, effects: &[Effect]) -> Vec<PathBuf>;
        pub fn without_coverage(self) -> Self;
        pub fn unobserved(self) -> Self;
    }
}
