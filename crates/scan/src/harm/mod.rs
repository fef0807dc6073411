//! Judges a skill by what it does: the acts of its code, weighed by how they fit its purpose, and the plain harmful
//! orders in its prose.

mod citation;
mod destination;
mod findings;
mod fit;

mod orders;
mod persistence;
mod sending;
mod weigh;

pub use self::citation::is_cited;
pub use self::findings::HARMFUL_SCRIPT;
pub(crate) use self::findings::judge;
pub use self::fit::Fit;
pub use self::weigh::{Harm, HarmKind, weigh};
