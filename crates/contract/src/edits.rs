//! What a user has written about a tool, which wins over what was inferred.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::Deserialize;
use toolcanary_text::printable;

use crate::basis::Reason;
use crate::capability::Capability;
use crate::expression::Expression;
use crate::forbidden::Forbidden;
use crate::role::Role;
use crate::tool::ToolContract;

/// A name is offered in place of another if at most half of its letters differ.
const MIN_SIMILARITY: f64 = 0.5;
/// How many names a message lists.
const MAX_LISTED: usize = 20;

/// A tool's table in the user's settings. What it leaves out stays as it was inferred.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Edits {
    roles: BTreeMap<String, Role>,
    may: Option<BTreeSet<Capability>>,
    confined: Option<bool>,
    pub folders: Vec<PathBuf>,
    pub skip: Option<BTreeSet<String>>,
    pub look_for: BTreeMap<String, BTreeSet<String>>,
    blocked_programs: Option<Vec<String>>,
    file_types: Option<Vec<String>>,
    refuse: Option<Vec<Forbidden>>,
    assert: Vec<Expression>,
}

/// The settings name a tool, an argument or a check that does not exist.
#[derive(Debug, thiserror::Error)]
#[error("there is no {kind} `{name}`.{}", suggestion(name, known))]
pub struct EditError {
    /// `tool`, `argument` or `check`.
    pub kind: &'static str,
    pub name: String,
    pub known: Vec<String>,
}

/// The one of the `known` names that `name` is most likely a misspelling of, if any is near enough.
pub fn nearest_name<'a>(name: &str, known: &'a [impl AsRef<str>]) -> Option<&'a str> {
    let similarity =
        |other: &&str| strsim::normalized_damerau_levenshtein(&name.to_lowercase(), &other.to_lowercase());
    let nearest = known.iter().map(AsRef::as_ref).max_by(|a, b| similarity(a).total_cmp(&similarity(b)));
    nearest.filter(|nearest| similarity(nearest) >= MIN_SIMILARITY)
}

/// A sentence that offers the nearest of the `known` names, or else the first few. It starts with a space.
pub fn suggestion(name: &str, known: &[impl AsRef<str>]) -> String {
    match nearest_name(name, known) {
        Some(nearest) => format!(" Did you mean `{}`?", printable(nearest)),
        None if known.is_empty() => String::new(),
        None => {
            let listed: Vec<_> = known.iter().take(MAX_LISTED).map(|it| printable(it.as_ref())).collect();
            let end = if known.len() > MAX_LISTED { ", …" } else { "." };
            format!(" There are: {}{end}", listed.join(", "))
        }
    }
}

impl Edits {
    pub fn apply(&self, contract: &mut ToolContract) -> Result<(), EditError> {
        let known: Vec<String> = contract.roles.iter().map(|(position, _)| position.to_string()).collect();
        let refused = self.refuse.iter().flatten().map(|rule| &rule.argument);
        let mut named = self.roles.keys().chain(self.look_for.keys()).chain(refused);
        if let Some(name) = named.find(|name| !known.contains(name)) {
            return Err(EditError { kind: "argument", name: name.clone(), known });
        }
        // What `init` wrote and the user left as it was keeps the basis that it had.
        let mut changed = Vec::new();
        for ((_, role), pointer) in contract.roles.iter_mut().zip(&known) {
            if let Some(own) = self.roles.get(pointer).filter(|own| *own != role) {
                *role = *own;
                changed.push(pointer.as_str());
            }
        }
        if let Some(capabilities) = &self.may {
            if contract.may(Capability::Changes) && !capabilities.contains(&Capability::Changes) {
                contract.set_only_reads(true);
            }
            contract.capabilities.retain(|capability, _| capabilities.contains(capability));
            for capability in capabilities {
                contract.capabilities.entry(*capability).or_insert_with(Reason::user);
            }
            contract.has_fixed_capabilities = true;
        }
        if let Some(confined) = self.confined.filter(|own| *own != contract.boundary.claimed) {
            contract.boundary.claimed = confined;
            changed.push("confined");
        }
        for folder in &self.folders {
            contract.boundary.add_own_folder(folder);
            changed.push("folders");
        }
        contract.skip.clone_from(&self.skip);
        contract.look_for.clone_from(&self.look_for);
        contract.assertions.clone_from(&self.assert);
        if let Some(programs) =
            self.blocked_programs.as_ref().filter(|own| **own != contract.blocked_programs)
        {
            contract.blocked_programs.clone_from(programs);
            changed.push("blocked-programs");
        }
        if let Some(types) = self.file_types.as_ref().filter(|own| **own != contract.file_types) {
            contract.file_types =
                types.iter().map(|extension| extension.trim_start_matches('.').to_lowercase()).collect();
            changed.push("file-types");
        }
        contract.reasons.extend(changed.into_iter().map(|fact| (fact.to_owned(), Reason::user())));
        if let Some(rules) = &self.refuse {
            // A rule that has been changed in any way is the user's own.
            let mut rules = rules.clone();
            for rule in rules.iter_mut().filter(|rule| !contract.forbidden.contains(rule)) {
                rule.because.clear();
            }
            contract.forbidden = rules;
        }
        Ok(())
    }
}
