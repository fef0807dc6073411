//! What one tool's search has been told from outside: flaws to look for, and assumptions to break.

use std::collections::BTreeSet;

use serde_json::Value;
use toolcanary_contract::Expression;

use crate::generate::Family;
use crate::input::Input;

/// What a model or a known bug has said of one tool.
#[derive(Default)]
pub(crate) struct Advice {
    /// The origins of the model's sequences that succeeded.
    pub fruitful: BTreeSet<usize>,
    /// Families that go early in every argument.
    pub suspected: Vec<&'static Family>,
    pub assumptions: Vec<Assumption>,
}

/// An assertion that a model has made about a tool or about one sequence that ends in it.
pub(crate) struct Assumption {
    pub assertion: Expression,
    pub because: String,
    pub origin: usize,
    /// The origin of that sequence. With none, it is about every call, and the search tries to break it.
    pub sequence: Option<usize>,
    pub standing: Standing,
}

/// What has become of an assumption.
pub(crate) enum Standing {
    /// No call has given it a value.
    Untested,
    Holds,
    /// By this input, with these variables.
    Broken(Box<Input>, Value),
    Reported,
    Dropped,
}

impl Advice {
    /// Those that are about every call, and have not been dropped.
    pub fn general_assumptions(&self) -> impl Iterator<Item = &Assumption> {
        self.assumptions
            .iter()
            .filter(|it| it.sequence.is_none() && !matches!(it.standing, Standing::Dropped))
    }

    pub(super) fn has_open_assumptions(&self) -> bool {
        self.assumptions.iter().any(Assumption::is_open)
    }

    pub(super) fn test_assumptions(&mut self, input: &Input, variables: &Value) {
        for assumption in self.assumptions.iter_mut().filter(|it| it.is_open()) {
            assumption.test(input, variables);
        }
    }
}

impl Assumption {
    fn is_open(&self) -> bool {
        self.sequence.is_none() && matches!(self.standing, Standing::Untested | Standing::Holds)
    }

    pub fn test(&mut self, input: &Input, variables: &Value) {
        match self.assertion.holds(variables) {
            Ok(true) => self.standing = Standing::Holds,
            Ok(false) => self.standing = Standing::Broken(Box::new(input.clone()), variables.clone()),
            Err(_) => {}
        }
    }
}
