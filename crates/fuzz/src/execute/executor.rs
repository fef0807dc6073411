//! What the search and triage need of whatever runs their inputs.

use std::sync::Arc;
use std::time::Duration;

use toolcanary_sandbox::Effect;

use super::catalog::Catalog;
use super::history::History;
use crate::error::Error;
use crate::input::Input;
use crate::observation::{Observation, Run, Watch};

/// The calls during which a server does nothing but wait.
#[derive(Clone, Copy, Default)]
pub(crate) struct Waits {
    pub under_way: usize,
    /// How long they have all waited so far.
    pub total: Duration,
}

/// Starts instances of the server under test. All workers share one.
pub(crate) trait Executor: Sync {
    fn launch(&self) -> Result<Box<dyn Instance + '_>, Error>;

    /// What the server has listed so far.
    fn catalog(&self) -> Arc<Catalog>;

    /// How long the last launch took.
    fn start_time(&self) -> Duration;

    fn waits(&self) -> Waits;

    /// Whether the server is known to drop a message of this size unread.
    fn would_drop(&self, input: &Input) -> bool;

    /// Gives later instances what a benign run lacked. Returns whether there was anything, in which case the
    /// instances that are running are of no more use.
    fn provide_for(&self, run: &Run, is_first_try: bool) -> bool;

    /// Whether what was given between these two runs of one input was of no use.
    fn has_provided_in_vain(&self, before: &Run, after: &Run) -> bool;

    /// Takes back what was last given, since the server got no better. Returns whether there was anything.
    fn take_back(&self) -> bool;

    /// The server has done no worse with what it was last given.
    fn keep_provisions(&self);
}

/// One running server, which one worker has to itself.
pub(crate) trait Instance: Send {
    /// Runs the input and its contrasts, and puts the files back afterwards.
    fn observe(&mut self, input: &Arc<Input>, watch: Watch) -> Result<Observation, Error>;

    /// What the server does in the next while, unasked.
    fn idle(&mut self, time: Duration) -> Vec<Effect>;

    /// Puts the services that the user's setup steps started back as they were.
    fn reset_backend(&mut self) -> Result<(), Error>;

    /// The inputs that it has been given since its launch.
    fn history(&self) -> &History;

    fn age(&self) -> Duration;

    /// How often it has said that its tools have changed.
    fn announcements(&self) -> u64;

    /// Why it must be replaced, if it must.
    fn why_unusable(&self) -> Option<&'static str>;

    fn is_usable(&self) -> bool {
        self.why_unusable().is_none()
    }

    /// Whether it is usable, and its files are just as they were at launch.
    fn is_clean(&self) -> bool;
}
