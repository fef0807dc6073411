//! Stands in for `linux` elsewhere. No `SandboxSpec` can be made, so nothing is ever launched.
//!
//! `scripts/lint` checks that it has every public method of the real types.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::Arc;
use std::time::Duration;

use crate::confinement::{ConfineError, Confinement, Refusal};
use crate::{
    ChildWatch, Decoy, Diagnosis, Effect, Error, Exit, Facility, FileChange, Outside, Pipes, Reset, Target,
    Usage,
};

/// Declares methods that cannot be called, since each needs a `SandboxSpec` or a `Sandbox`.
macro_rules! uncallable {
    ($(pub fn $name:ident $parameters:tt $(-> $result:ty)?;)*) => {
        $(#[allow(unused_variables)]
        pub fn $name $parameters $(-> $result)? {
            unreachable!("no spec exists without Linux")
        })*
    };
}

pub fn run_helper_if_asked() -> Option<std::process::ExitCode> {
    None
}

pub fn diagnose() -> Vec<Diagnosis> {
    crate::doctor::with_way_out(vec![Diagnosis::broken("sandbox", Error::NotLinux)])
}

pub struct SandboxSpec(Infallible);

impl SandboxSpec {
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
        pub fn remove_decoy_variable(&self, name: &str);
        pub fn locate_sources(&self);
        pub fn watch_variables(&self, is_on: bool);
        pub fn code_and_data(&self) -> (Vec<PathBuf>, Vec<PathBuf>);
        pub fn given_variables(&self) -> BTreeMap<String, String>;
        pub fn decoy_variables(&self) -> Vec<String>;
        pub fn add_stand_in(&self, program: &str) -> bool;
        pub fn stand_ins(&self) -> Vec<String>;
        pub fn other_users(&self) -> usize;
        pub fn own_code(&self) -> &[PathBuf];
        pub fn facilities_sought(&self, effects: &[Effect], open: &[u16]) -> Vec<Facility>;
        pub fn add_facility(&self, facility: &Facility) -> bool;
        pub fn remove_facility(&self, facility: &Facility);
        pub fn facilities(&self) -> Vec<Facility>;
        pub fn allow_refused_writes(&self, effects: &[Effect]) -> bool;
        pub fn unmounted_paths(&self, effects: &[Effect]) -> Vec<PathBuf>;
        pub fn without_coverage(self) -> Self;
        pub fn unobserved(self) -> Self;
    }
}

pub struct Sandbox(Infallible);

impl Sandbox {
    uncallable! {
        pub fn launch(spec: &Arc<SandboxSpec>) -> Result<(Self, Pipes), Error>;
        pub fn start(
            &mut self,
            spec: &SandboxSpec,
            fill: &dyn Fn(&str) -> String,
            give_up: impl Fn() -> bool + Send + Sync + 'static,
        ) -> Result<(), Error>;
        pub fn empty(spec: &Arc<SandboxSpec>) -> Result<(Self, Pipes), Error>;
        pub fn take_more_pipes(&mut self) -> Vec<Pipes>;
        pub fn listening(&self) -> Vec<SocketAddr>;
        pub fn open_ports(&self) -> Vec<u16>;
        pub fn listen(&self, port: u16) -> Result<TcpListener, Error>;
        pub fn append(&self, file: &Path, text: &str) -> bool;
        pub fn read(&self, file: &Path) -> Option<Vec<u8>>;
        pub fn drain_into_log(&mut self, output: OwnedFd);
        pub fn reset_backend(&mut self) -> Result<(), Error>;
        pub fn mark_ready(&mut self);
        pub fn plant(&mut self, decoy: &Decoy) -> bool;
        pub fn set_outside(&mut self, outside: &Outside);
        pub fn take_effects(&mut self) -> Vec<Effect>;
        pub fn decoy_uses(&self) -> Vec<Effect>;
        pub fn take_written(&mut self) -> Vec<FileChange>;
        pub fn line_of(&self, file: &Path, number: usize) -> Option<String>;
        pub fn take_coverage(&mut self) -> Vec<u16>;
        pub fn watch_comparisons(&mut self, texts: &[String]);
        pub fn share_a_core(&mut self);
        pub fn use_all_cores(&mut self);
        pub fn has_slow_children(&self, watch: &mut ChildWatch) -> bool;
        pub fn has_children(&self, watch: &ChildWatch) -> bool;
        pub fn end_children(&self, watch: &mut ChildWatch);
        pub fn take_log(&mut self) -> String;
        pub fn reset(&mut self) -> Reset;
        pub fn restore(&mut self, folder: &Path) -> Reset;
        pub fn end(&self) -> Option<Exit>;
        pub fn activity(&self) -> u64;
        pub fn cpu_time(&self) -> Duration;
        pub fn cpu_clock(&self) -> Duration;
        pub fn usage(&self) -> Usage;
        pub fn take_memory_peak(&mut self) -> u64;
        pub fn resolves_names(&self) -> bool;
    }

    pub fn connector(&self) -> impl Fn(SocketAddr) -> io::Result<TcpStream> + Send + Sync + use<> {
        |_| Err(io::ErrorKind::Unsupported.into())
    }

    pub fn death_watch(&self) -> impl Fn() -> bool + Send + Sync + use<> {
        || true
    }
}

pub struct Confined(Infallible);

impl Confined {
    pub fn check() -> Result<String, ConfineError> {
        Err(ConfineError::NotLinux)
    }

    pub fn start(
        _command: &[String],
        _confinement: &Confinement,
        _configure: impl FnOnce(&mut Command),
        _on_refusal: impl Fn(Refusal) + Send + Sync + 'static,
    ) -> Result<(Child, Self), ConfineError> {
        Err(ConfineError::NotLinux)
    }

    uncallable! {
        pub fn warnings(&self) -> &[String];
        pub fn withheld_variables(&self) -> &[String];
        pub fn refusal_for(&self, path: &Path) -> Option<Refusal>;
        pub fn may_write(&self, path: &Path) -> bool;
    }
}
