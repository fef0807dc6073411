use std::convert::Infallible;
use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::{Decoy, Effect, End, Error, Outside, Pipes, Reset, Usage, World, Written};

pub struct Sandbox(Infallible);

impl Sandbox {
    uncallable! {
        pub fn launch(world: &Arc<World>) -> Result<(Self, Pipes), Error>;
        pub fn launch_unless(
            world: &Arc<World>,
            give_up: impl Fn() -> bool + Send + Sync + 'static,
        ) -> Result<(Self, Pipes), Error>;
        pub fn start(
            &mut self,
            world: &World,
            fill: &dyn Fn(&str) -> String,
            give_up: impl Fn() -> bool + Send + Sync + 'static,
        ) -> Result<(), Error>;
        pub fn empty(world: &Arc<World>) -> Result<(Self, Pipes), Error>;
        pub fn take_more_pipes(&mut self) -> Vec<Pipes>;
        pub fn listening(&self) -> Vec<SocketAddr>;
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
        pub fn take_written(&mut self) -> Vec<Written>;
        pub fn line_of(&self, file: &Path, number: usize) -> Option<String>;
        pub fn take_coverage(&mut self) -> Vec<u16>;
        pub fn take_log(&mut self) -> String;
        pub fn reset(&mut self) -> Reset;
        pub fn restore(&mut self, folder: &Path) -> Reset;
        pub fn end(&self) -> Option<End>;
        pub fn process_count(&self) -> usize;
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
