//! The files in which users script chains of calls.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;
use toolcanary_fuzz::{Script, ScriptedCall};

use crate::exit::Failure;
use crate::files::user_file::{self, line_at, problem};
use crate::settings::contracts::{inline, settings};

const VERSION: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default, rename = "version")]
    _version: Option<u32>,
    #[serde(default)]
    chain: Vec<Chain>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Chain {
    name: Spanned<String>,
    #[serde(default)]
    call: Vec<ScriptedCall>,
}

pub fn load(paths: &[PathBuf]) -> Result<Vec<Script>, Failure> {
    let mut files = HashSet::new();
    let mut names = HashSet::new();
    let mut scripts = Vec::new();
    for path in paths {
        // A file may be named by both a flag and the settings.
        if files.insert(path.canonicalize().unwrap_or_else(|_| path.into())) {
            scripts.extend(read(path, &mut names)?);
        }
    }
    Ok(scripts)
}

fn read(path: &Path, names: &mut HashSet<String>) -> Result<Vec<Script>, Failure> {
    let text = user_file::text_of(path)?;
    let chains = user_file::parse::<File>(path, &text, VERSION)?.chain;
    if chains.is_empty() {
        return Err(problem(path, "it has no [[chain]]"));
    }
    let script = |Chain { name, call }| {
        let line = line_at(&text, name.span().start);
        // A failed chain is known by its name.
        if !names.insert(name.get_ref().clone()) {
            return Err(problem(path, format!("line {line}: two chains are named {:?}", name.get_ref())));
        }
        Script::new(name.get_ref(), call).map_err(|error| problem(path, format!("line {line}: {error}")))
    };
    chains.into_iter().map(script).collect()
}

/// The text of a file with these chains.
pub fn to_toml(chains: &[(String, Vec<ScriptedCall>)]) -> String {
    let chain = |(name, calls): &(String, Vec<ScriptedCall>)| {
        let calls: String =
            calls.iter().map(|call| format!("\n[[chain.call]]\n{}", settings(call))).collect();
        format!("\n[[chain]]\nname = {}\n{calls}", inline(name))
    };
    format!("version = {VERSION}\n{}", chains.iter().map(chain).collect::<String>())
}
