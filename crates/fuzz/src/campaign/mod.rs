//! Whole runs. Each file puts the lower layers together for one verb.

mod describe;
mod fuzz;
mod options;
mod profile;
mod remote;
mod replay;
mod survey;

pub use self::describe::describe;
pub use self::fuzz::{Outcome, fuzz};
pub use self::options::Options;
pub use self::remote::{url_without_secrets, visit};
pub use self::replay::{Replay, Replayed, replay};
pub use self::survey::{Surveyed, survey};
