//! Edge coverage for unmodified Python and Node servers.
//!
//! Probes are loaded into the server through `PYTHONPATH` and `NODE_OPTIONS`. They set one byte
//! of a shared map for each branch taken in the server's own code. The target can forge the map,
//! so it only ever guides the search.

mod isolate;
pub(crate) mod javascript;
mod map;
mod probes;
mod scratch;
#[cfg(test)]
mod tests;

pub(crate) use map::Coverage;
pub use probes::Probes;
