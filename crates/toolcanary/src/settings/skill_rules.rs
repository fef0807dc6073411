//! The file in which users correct how their skills' rules were read.

use std::path::Path;

use serde::Deserialize;
use toml::Spanned;
use toolcanary_agent::skills::Rule;

use crate::exit::Failure;
use crate::files::trust::lies_in;
use crate::files::user_file::{self, line_at, problem, shown};
use crate::output;
use crate::settings::contracts;

const FILE_NAME: &str = "toolcanary-skills.toml";
const VERSION: u32 = 1;
const INTRODUCTION: &str =
    "# Each skill's rules, as toolcanary read them. For a skill that is named here, only these are tested.\n";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default, rename = "version")]
    _version: Option<u32>,
    #[serde(default)]
    rule: Vec<Spanned<Rule>>,
}

/// The rules that the user has written or corrected.
pub fn load(given: Option<&Path>, writes: bool) -> Result<Vec<Rule>, Failure> {
    let path = given.unwrap_or(Path::new(FILE_NAME));
    let is_there = path.symlink_metadata().is_ok() || given.is_some() && !writes;
    if given.is_none() && is_there && !lies_in(path, &std::env::current_dir().unwrap_or_default()) {
        return Err(problem(path, "it is a link that leads elsewhere. To use it, pass --rules."));
    }
    if is_there { parse(path, &user_file::text_of(path)?) } else { Ok(Vec::new()) }
}

fn parse(path: &Path, text: &str) -> Result<Vec<Rule>, Failure> {
    let rules = user_file::parse::<File>(path, text, VERSION)?.rule;
    for rule in &rules {
        let line = line_at(text, rule.span().start);
        rule.get_ref().validate().map_err(|error| problem(path, format!("line {line}: {error}")))?;
    }
    Ok(rules.into_iter().map(Spanned::into_inner).collect())
}

/// Adds the rules of each skill that the file does not name by now.
pub fn write(given: Option<&Path>, rules: &[Vec<Rule>]) -> Result<(), Failure> {
    let path = given.unwrap_or(Path::new(FILE_NAME));
    user_file::append(path, |old| {
        let (own, mut text) = match old {
            Some(old) => (parse(path, old)?, String::new()),
            None => (Vec::new(), format!("{INTRODUCTION}version = {VERSION}\n")),
        };
        for rule in rules.iter().flatten().filter(|rule| own.iter().all(|it| it.skill != rule.skill)) {
            text += &format!("\n[[rule]]\n{}", contracts::settings(rule));
        }
        Ok(text)
    })?;
    output::tell("wrote", &shown(path));
    Ok(())
}
