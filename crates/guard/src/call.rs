//! One call of a tool, as it is judged, logged and approved.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};
use toolcanary_protocol::exact;

use crate::callee::Callee;
use crate::effect::{Effect, Machine};
use crate::policy::Decision;
use crate::values::size_of;
use crate::{ids, strict};

/// A tool, and the arguments that it is given.
#[derive(Clone)]
pub(crate) struct Call {
    pub callee: Arc<Callee>,
    pub arguments: Value,
    /// The size of the arguments' values, as a budget counts it.
    pub bytes: u64,
    /// The arguments are a model's text that is not JSON, or could be read in two ways.
    pub is_malformed: bool,
    /// Where its relative paths start, if not in its server's folder.
    folder: Option<Arc<Path>>,
    /// The arguments with their numbers to the digit, where that differs.
    exact: Option<Value>,
    /// It takes looks at the disk, and the reply needs it again.
    effect: Arc<OnceLock<Effect>>,
    /// What is to be said of a script whose own calls cannot all be known.
    pub doubt: Option<Box<Decision>>,
}

impl Call {
    /// The arguments may have the wrapped parts of [`exact`].
    pub fn new(callee: Arc<Callee>, arguments: Value) -> Self {
        let (arguments, exact) = match exact::plain(&arguments) {
            Cow::Owned(plain) => (plain, Some(arguments)),
            Cow::Borrowed(_) => (arguments, None),
        };
        Self {
            callee,
            bytes: size_of(&arguments),
            arguments,
            is_malformed: false,
            folder: None,
            exact,
            effect: Arc::default(),
            doubt: None,
        }
    }

    /// The call for arguments as a model wrote them.
    pub fn parse(callee: Arc<Callee>, arguments: &str) -> Self {
        match strict::parse_arguments(arguments) {
            Some(parsed) => Self::new(callee, parsed),
            None => Self { is_malformed: true, ..Self::new(callee, arguments.into()) },
        }
    }

    pub fn made_in(self, folder: PathBuf) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    pub fn folder_or<'a>(&'a self, servers: &'a Path) -> &'a Path {
        self.folder.as_deref().unwrap_or(servers)
    }

    pub fn tool(&self) -> &str {
        &self.callee.name
    }

    pub fn effect(&self, machine: Machine) -> &Effect {
        let machine = Machine { folder: self.folder_or(machine.folder), ..machine };
        self.effect.get_or_init(|| Effect::of(&self.callee, &self.arguments, machine))
    }

    /// The arguments for [`exact::to_text`].
    pub fn as_sent(&self) -> &Value {
        self.exact.as_ref().unwrap_or(&self.arguments)
    }

    /// An id that only the same call to the same server has, for the same purpose.
    pub fn id(&self, server: &str, purpose: &str) -> String {
        let mut arguments = self.as_sent().clone();
        arguments.sort_all_objects();
        ids::digest(exact::to_text(&json!([server, self.tool(), arguments, purpose])))[..16].to_owned()
    }
}
