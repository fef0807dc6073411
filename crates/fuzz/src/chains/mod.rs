//! Sequences of calls: how one call uses what an earlier one gave, and how values travel along them.

mod binding;
mod extend;
mod flow;
pub(crate) mod offer;
mod script;

pub(crate) use self::binding::{Binding, Source, resolve};
pub(crate) use self::extend::{Chain, Consumer, extend};
pub(crate) use self::flow::{Flow, flows, trail};
pub(crate) use self::script::{Expectation, MARKER_PLACE};
pub use self::script::{Script, ScriptError, ScriptedCall};
