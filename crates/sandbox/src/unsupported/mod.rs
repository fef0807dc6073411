//! Stands in for the modules that need Linux. No `World` can be made, so nothing is ever launched.
//!
//! `scripts/lint` checks that it has every public name of those modules.

/// Declares methods that cannot be called, since each needs a `World` or a `Sandbox`.
macro_rules! uncallable {
    ($(pub fn $name:ident $parameters:tt $(-> $result:ty)?;)*) => {
        $(#[allow(unused_variables)]
        pub fn $name $parameters $(-> $result)? {
            unreachable!("no world exists without Linux")
        })*
    };
}

pub mod files;
pub mod running;
pub mod world;

pub mod helper {
    pub fn run_helper_if_asked() -> Option<std::process::ExitCode> {
        None
    }
}

pub mod trial {
    use crate::{Diagnosis, Error};

    pub fn run() -> Vec<Diagnosis> {
        vec![Diagnosis::broken("sandbox", Error::NotLinux)]
    }
}
