//! What `--like` names: saved findings, and advisories.

use std::path::Path;

use toolcanary_fuzz::KnownBug;

use crate::exit::Failure;
use crate::files::user_file::{lossy_text_of, problem};
use crate::state::findings;

pub fn load(names: &[String], has_model: bool, warnings: &mut Vec<String>) -> Result<Vec<KnownBug>, Failure> {
    let bugs = names.iter().map(|name| read(name)).collect::<Result<Vec<_>, _>>()?;
    for (name, bug) in names.iter().zip(&bugs) {
        if !has_model && bug.needs_a_model() {
            warnings.push(format!("--like {name} names no flaw that has probes, so it needs --model."));
        }
    }
    Ok(bugs)
}

fn read(name: &str) -> Result<KnownBug, Failure> {
    let path = Path::new(name);
    let is_an_id = !path.exists() && name.chars().all(|letter| letter.is_ascii_hexdigit());
    if !is_an_id && !path.exists() {
        return Err(Failure::bad_input(format!(
            "--like {name}: there is no such file. Nothing is looked up online, \
             so save an advisory's text or JSON and name that."
        )));
    }
    let text = if is_an_id { String::new() } else { lossy_text_of(path)? };
    if is_an_id || serde_json::from_str::<serde_json::Value>(&text).is_ok_and(|it| it.get("proof").is_some())
    {
        let saved = findings::load(name, Path::new("."))?;
        let proof = saved.proof.of_fuzz().ok_or_else(|| problem(path, "it is not a finding of `fuzz`"))?;
        return Ok(KnownBug::from_finding(&saved.finding, proof.clone()));
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    KnownBug::from_advisory(&name, &text).ok_or_else(|| problem(path, "it describes no flaw"))
}
