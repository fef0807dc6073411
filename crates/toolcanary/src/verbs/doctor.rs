//! `doctor`: says what works on this machine.

use toolcanary_sandbox::Health;
use toolcanary_text::printable_lines;

use crate::exit::{Failure, Status};
use crate::output;

pub fn run() -> Result<Status, Failure> {
    let diagnoses = toolcanary_sandbox::diagnose();
    let mut text = String::new();
    for diagnosis in &diagnoses {
        tracing::debug!(subject = %diagnosis.subject, detail = %diagnosis.detail, "the machine was tried");
        let health = match diagnosis.health {
            Health::Works => "ok",
            Health::Limited => "limited",
            Health::Broken => "BROKEN",
        };
        let detail =
            [&diagnosis.detail].into_iter().chain(&diagnosis.remedy).cloned().collect::<Vec<_>>().join("\n");
        text += &format!("{health:8} {:11} {}\n", diagnosis.subject, printable_lines(&detail, 21));
    }
    let is_broken = diagnoses.iter().any(|diagnosis| diagnosis.health == Health::Broken);
    text += if is_broken {
        "\nNothing can be launched until that is mended.\n"
    } else {
        "\nThis machine can run `toolcanary fuzz`.\n"
    };
    output::print(&text)?;
    Ok(if is_broken { Status::Untested } else { Status::Clean })
}
