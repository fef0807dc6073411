//! A tool as the guard knows it: its definition, how that was judged, and its contract.

use std::sync::OnceLock;

use serde_json::json;
use toolcanary_contract::ToolContract;
use toolcanary_contract::schema::Schema;
use toolcanary_protocol::Tool;

use crate::poison::Poison;
use crate::policy::{Labels, Policy, ToolKind};
use crate::prefix;

/// The tool that a call is for, whether or not the server has listed it.
#[derive(Default)]
pub(crate) struct Callee {
    pub name: String,
    /// `None` for a tool that has not been listed.
    pub definition: Option<Tool>,
    pub digest: String,
    /// What speaks against its definition, unless the user has approved that.
    pub poison: Option<Poison>,
    /// If it is not as it was pinned or first listed: the diff, which is empty if only a digest was pinned.
    pub change: Option<String>,
    pub labels: Labels,
    /// What the user's policy says that it is.
    kind: Option<ToolKind>,
    /// It takes a while to infer, and most tools are never called.
    contract: OnceLock<ToolContract>,
}

impl Callee {
    pub fn new(name: &str, definition: Option<Tool>, policy: &Policy) -> Self {
        Self {
            name: name.to_owned(),
            definition,
            kind: policy.kind(name),
            labels: policy.labels(name),
            ..Self::default()
        }
    }

    /// One that does nothing itself, whatever its name suggests.
    pub fn reading(name: &str) -> Self {
        Self { name: name.to_owned(), kind: Some(ToolKind::Read), ..Self::default() }
    }

    pub fn contract(&self) -> &ToolContract {
        self.contract.get_or_init(|| {
            let unlisted = || Tool::parse(json!({"name": self.name})).ok();
            // A server's name says nothing of what its tool does.
            let unprefixed = |tool| Tool { name: prefix::bare(&self.name).to_owned(), ..tool };
            let mut contract = match self.definition.clone().or_else(unlisted).map(unprefixed) {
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
                contract.set_only_reads(kind == ToolKind::Read);
            }
            for pointer in &self.labels.links {
                contract.saw_host_chosen(pointer);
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
}
