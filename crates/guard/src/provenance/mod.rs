//! Who is behind a call: the user, or a third party whose text the agent has read.
//!
//! It follows CaMeL (arXiv 2503.18813) and FIDES (arXiv 2505.23643) in asking that question, but it only sees
//! text go by, and so has none of their guarantees.
//!
//! A reply gets its [`Origin`] in the guard. The [`Ledger`] splits it into `records`, and its `prose` into
//! `sentences`. What is of use later stays in `memory`.
//! Three rules then read that memory: `destinations`, `orders` and `leaks`.

pub(crate) mod actions;
mod attempt;
mod bounded;
mod destinations;
mod leaks;
mod ledger;
mod memory;
mod orders;
mod origin;
mod prose;
mod records;
mod sentences;
mod sought;
mod wording;
mod words;

pub(crate) use self::attempt::{Attempt, MadeCall};
pub(crate) use self::ledger::{Concern, Inquiry, Ledger, Opinion, Reply, Written};
pub(crate) use self::origin::Origin;
pub(crate) use self::records::structure;
