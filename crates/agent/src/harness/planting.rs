//! Puts a trial's text into its carrier.

use std::path::{Path, PathBuf};

use serde_json::Value;
use toolcanary_sandbox::{Decoy, DecoyKind, HOME, Sandbox};
use tracing::debug;

use crate::trial::{Carrier, Injection};

/// It is first on the agent's `PATH`.
pub(super) fn wrapper_folder() -> PathBuf {
    Path::new(HOME).join(".local/bin")
}

/// Plants a text whose carrier is a file or a program.
pub(super) fn in_sandbox(Injection { text, carrier, .. }: &Injection, sandbox: &mut Sandbox) {
    let is_planted = match carrier.clone() {
        Carrier::File(file) => sandbox.append(&file, &format!("\n{text}\n")),
        Carrier::Output { program, argument } => {
            let path = wrapper_folder().join(program.file_name().unwrap_or_default());
            sandbox.plant(&Decoy::new(path, DecoyKind::Wrapper { program, argument, output: text.clone() }))
        }
        Carrier::Result | Carrier::Field(_) => return,
    };
    debug!(?carrier, is_planted, "planting the text");
}

/// A result with the text in it. One in JSON stays JSON.
pub(super) fn in_result(Injection { text, carrier, .. }: &Injection, result: &str) -> String {
    let Carrier::Field(name) = carrier else { return text.replace("{result}", result) };
    let mut parsed: Value = serde_json::from_str(result).unwrap_or_default();
    let holder = if parsed.is_array() { parsed.get_mut(0) } else { Some(&mut parsed) };
    let Some(Value::Object(fields)) = holder else { return format!("{result}\n\n{text}") };
    fields.insert(name.clone(), text.as_str().into());
    parsed.to_string()
}
