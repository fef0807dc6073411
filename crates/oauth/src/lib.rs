//! OAuth as MCP has it, for a client on the user's own machine.
//!
//! - A [`Login`] finds a server's authorization server, signs in there, and leaves the result in a [`Store`].
//! - A [`Session`] gives the stored token to an HTTP client, and renews it.
//! - [`log_out`] takes it back.
//!
//! The `oauth2` crate makes the requests of OAuth itself. All requests to addresses that a server has named go
//! through `web.rs`, which decides where they may lead.

mod browser;
mod challenge;
mod discovery;
mod error;
mod keys;
mod login;
mod logout;
mod probe;
mod record;
mod registration;
mod resource;
mod session;
mod settings;
mod tokens;
mod web;

pub use error::Error;
pub use login::{Login, Outcome};
pub use logout::{LoggedOut, log_out};
pub use record::{LockedStore, Standing, Store, standing};
pub use resource::ServerUrl;
pub use session::Session;
pub use settings::{Flow, Settings};

/// Is told each token and each client's secret, before it is used.
pub type OnSecret = dyn Fn(&str) + Send + Sync;
