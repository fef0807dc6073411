//! Where the values in a conversation came from: the user, a structured field, or untrusted free text.
//!
//! It follows CaMeL (arXiv 2503.18813) and FIDES (arXiv 2505.23643) in asking that question, but it only sees
//! text go by, and so has none of their guarantees. Its thresholds were tuned on AgentDojo.

pub(crate) mod actions;
mod attempt;
mod bounded_map;
mod ledger;
mod orders;
mod segments;
mod steering;

pub(crate) use self::attempt::Attempt;
pub(crate) use self::ledger::{Ledger, Opinion, Reply, Written};
pub(crate) use self::segments::structure;
