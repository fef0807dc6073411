//! A tool as the guard knows it: its definition, how that was judged, and its contract.

use std::path::Path;
use std::sync::OnceLock;

use serde_json::{Value, json};
use toolcanary_contract::ToolContract;
use toolcanary_contract::schema::Schema;
use toolcanary_protocol::Tool;
use toolcanary_text::Action;

use crate::policy::{Kind, Policy};
use crate::values::{leaves, path};

pub(crate) struct Callee {
    pub name: String,
    /// `None` for a tool that has not been listed.
    pub definition: Option<Tool>,
    /// Why its definition is poisoned.
    pub poison: Option<String>,
    /// Its digest, if it is not as it was pinned or first listed.
    pub changed_to: Option<String>,
    /// What the user's policy says that it is.
    kind: Option<Kind>,
    /// It takes a while to infer, and most tools are never called.
    contract: OnceLock<ToolContract>,
}

impl Callee {
    pub fn new(name: &str, definition: Option<Tool>, policy: &Policy) -> Self {
        let kind = policy.settings(name).and_then(|it| it.kind);
        Self {
            name: name.to_owned(),
            definition,
            poison: None,
            changed_to: None,
            kind,
            contract: OnceLock::new(),
        }
    }

    pub fn contract(&self) -> &ToolContract {
        self.contract.get_or_init(|| {
            let unlisted = || Tool::parse(json!({"name": self.name})).ok();
            let mut contract = match self.definition.clone().or_else(unlisted) {
                Some(tool) => match Schema::compile(&tool.input_schema) {
                    Ok(schema) => ToolContract::infer(&tool, &schema, None),
                    Err(_) => ToolContract::infer_without_schema(&tool),
                },
                None => {
                    let mut nameless = ToolContract::default();
                    nameless.set_only_reads(false);
                    nameless
                }
            };
            if let Some(kind) = self.kind {
                contract.set_only_reads(kind == Kind::Read);
            }
            contract
        })
    }

    pub fn only_reads(&self) -> bool {
        self.contract().only_reads().is_some()
    }

    /// Whether the guard may call it again of its own accord. That takes its own `readOnlyHint`, with nothing
    /// that speaks against it. No name or description is enough.
    pub fn is_repeatable(&self) -> bool {
        let hints = self.definition.as_ref().map(|it| it.annotations).unwrap_or_default();
        hints.read_only == Some(true) && hints.destructive != Some(true) && self.only_reads()
    }

    /// Whether nothing that it is given leaves this machine: it says that it is closed-world, or it is given
    /// paths that all lead into folders here. Relative ones start from `folder`. Words only ever speak against it.
    pub fn stays_local(&self, arguments: &Value, folder: &Path) -> bool {
        let (contract, given) = (self.contract(), leaves(arguments));
        let sends = contract.actions.iter().any(|it| matches!(it, Action::Send | Action::Pay));
        if sends || given.iter().any(|leaf| contract.may_lead_outside(leaf.name)) {
            return false;
        }
        if let Some(is_open) = self.definition.as_ref().and_then(|it| it.annotations.open_world) {
            return !is_open;
        }
        // Every machine has a root, and so has every API.
        let is_in_a_folder =
            |place: &Path| place.parent().is_some_and(|it| it.parent().is_some() && it.is_dir());
        let mut paths = given.iter().filter(|leaf| contract.is_path(leaf.name)).peekable();
        paths.peek().is_some()
            && paths.all(|leaf| path::places(&leaf.text, folder).iter().any(|it| is_in_a_folder(it)))
    }
}
