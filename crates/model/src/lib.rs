//! The shapes of the model APIs, and a client for them.
//!
//! [`api`] reads and writes requests and responses, for the client, the guard's gateway and the built-in
//! agent alike. The `client` feature adds the client, which asks for answers that fit a schema.

pub mod api;
#[cfg(feature = "client")]
pub mod client;
#[cfg(all(feature = "client", any(test, fuzzing)))]
pub mod fuzz_targets;
