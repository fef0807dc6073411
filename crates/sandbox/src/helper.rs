//! The parts that run as processes of their own, by starting the same binary with a hidden flag.

pub(crate) const FLAG: &str = "--sandbox-helper";

/// Which part a helper process plays. None may log, since its output is the target's or a socket.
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
