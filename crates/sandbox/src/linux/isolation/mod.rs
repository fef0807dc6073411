//! Confines a target: bubblewrap makes the namespaces, and our init, inside them, sets the limits and
//! filters.

pub(crate) mod bubblewrap;
pub(crate) mod connector;
pub(crate) mod control;
pub(crate) mod filter;
pub(crate) mod identity;
pub(crate) mod init;
