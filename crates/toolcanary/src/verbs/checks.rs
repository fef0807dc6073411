use toolcanary_fuzz::all_checks;
use toolcanary_report::CheckInfo;

use crate::exit::{Failure, Status};
use crate::output;

pub fn run(id: Option<&str>) -> Result<Status, Failure> {
    let text = match id {
        None => all_checks()
            .map(|check| format!("{:20} {:8} {}\n", check.id, weaknesses(check), check.summary))
            .collect(),
        Some(id) => {
            let unknown =
                || Failure::bad_input(format!("there is no check `{id}`; `toolcanary checks` lists them"));
            let check = all_checks().find(|check| check.id == id).ok_or_else(unknown)?;
            let CheckInfo { summary, evidence, fix, .. } = check;
            format!("{id} ({})\n\n{summary}\n\nEvidence: {evidence}\n\nFix: {fix}\n", weaknesses(check))
        }
    };
    output::print(&text).map(|()| Status::Clean)
}

fn weaknesses(check: &CheckInfo) -> String {
    check.cwe.iter().map(|number| format!("CWE-{number}")).collect::<Vec<_>>().join(", ")
}
