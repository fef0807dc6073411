//! The parts that run as processes of their own, by starting the same binary with a hidden flag.

use std::process::ExitCode;

pub(crate) const FLAG: &str = "--sandbox-helper";

#[derive(Clone, Copy)]
pub(crate) enum Role {
    Init,
    BindLowPorts,
}

impl Role {
    pub fn word(self) -> &'static str {
        match self {
            Self::Init => "init",
            Self::BindLowPorts => "bind-low-ports",
        }
    }
}

/// A binary that launches sandboxes must call this first in `main`, and exit if it gives a status.
pub fn run_helper_if_asked() -> Option<ExitCode> {
    let words: Vec<String> =
        std::env::args_os().skip(1).take(4).map(|word| word.to_string_lossy().into()).collect();
    let result = match words.as_slice() {
        [flag, role, control, map] if flag == FLAG && role == Role::Init.word() => {
            crate::init::run(control, map)
        }
        [flag, role] if flag == FLAG && role == Role::BindLowPorts.word() => crate::network::bind_low_ports(),
        _ => return None,
    };
    Some(result.map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::from(127)
        },
        |()| ExitCode::SUCCESS,
    ))
}
