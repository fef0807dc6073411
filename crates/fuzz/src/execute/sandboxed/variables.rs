//! Makes up the variables that a server's errors ask for, and takes them back if they do harm.

use std::collections::BTreeSet;

use toolcanary_sandbox::SandboxSpec;
use tracing::debug;

use crate::generate::backend::missing_variables;

/// The guesses at one server's variables.
#[derive(Default)]
pub(super) struct GuessedVariables {
    /// The last that were made up, until the server has done no worse with them.
    on_trial: Vec<String>,
    taken_back: BTreeSet<String>,
}

impl GuessedVariables {
    /// Gives each variable that the error asks for a decoy value. Returns whether any was new.
    pub fn add(&mut self, error: &str, sandbox_spec: &SandboxSpec) -> bool {
        let mut names = missing_variables(error);
        names.retain(|name| !self.taken_back.contains(name) && sandbox_spec.add_decoy_variable(name));
        let has_added = !names.is_empty();
        if has_added {
            self.on_trial = names;
        }
        has_added
    }

    pub fn is_on_trial(&self) -> bool {
        !self.on_trial.is_empty()
    }

    pub fn keep(&mut self) {
        self.on_trial.clear();
    }

    /// Returns whether any was on trial. None of those is made up again.
    pub fn take_back(&mut self, sandbox_spec: &SandboxSpec) -> bool {
        let names = std::mem::take(&mut self.on_trial);
        for name in &names {
            debug!(%name, "the server did worse with a made-up variable");
            sandbox_spec.remove_decoy_variable(name);
            self.taken_back.insert(name.clone());
        }
        !names.is_empty()
    }
}
