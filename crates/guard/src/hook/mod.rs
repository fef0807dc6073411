//! The guard as a client's hook, which sees the user's prompts and the built-in tools.
//!
//! A client starts a hook anew for each event, and a new process would take far longer to judge one than a
//! call may be delayed. So [`answer_hook`] only translates: it hands the event to the session's resident
//! guard, which the first event starts and which ends with the client.

mod built_in;
mod dialect;
mod event;
mod journal;
mod rehearsal;
mod relay;
mod resident;
mod router;
mod session;

pub use self::relay::{HookCall, answer_hook};
pub use self::resident::serve_resident;
pub use self::router::SetUp;
