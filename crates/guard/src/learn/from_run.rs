//! Rules from a fuzz run: its findings are denied, and its contract is held to.

use std::path::{Path, PathBuf};

use serde_json::Value;
use toolcanary_contract::schema::any_item;
use toolcanary_contract::{Role, TestedTool};
use toolcanary_report::{Finding, Report, Severity};
use toolcanary_text::toml_string;

use super::sheet::{Sheet, list};
use crate::values::{path, texts_at};

/// `tools` is empty where there is only a report.
pub(super) fn add_run(sheet: &mut Sheet, report: &Report, tools: &[TestedTool]) {
    let workspace = report.target.workspace.as_deref().map(Path::new);
    let is_proven = |finding: &&Finding| {
        finding.severity >= Severity::Medium && finding.status != toolcanary_report::FindingStatus::Suppressed
    };
    for finding in report.findings.iter().filter(is_proven) {
        let pointer = any_item(&finding.argument);
        let tested = tools.iter().find(|it| it.name == finding.tool);
        let looks_like = |hazard| Some(("looks-like", list([hazard])));
        let condition = match finding.check.as_str() {
            _ if !pointer.starts_with('/') || finding.tool.starts_with("resource:") => None,
            "path-escape" | "path-expansion" | "symlink-escape" => folders_for(&pointer, tested, workspace)
                .or_else(|| {
                    workspace
                        .filter(|_| takes_whole_paths(&pointer, tested))
                        .map(|it| list([it.to_string_lossy()]))
                })
                .map_or_else(|| looks_like("climbing-path"), |it| Some(("outside", it))),
            "argument-injection" => looks_like("option"),
            "shell-injection" | "blocklist-bypass" => looks_like("shell"),
            "sql-injection" => looks_like("sql"),
            "ssrf" => looks_like("internal-address"),
            _ => None,
        };
        // The guard sees a prompt's arguments under the method's name.
        let (tool, pointer) = if finding.tool.starts_with("prompt:") {
            ("prompts/get", format!("/arguments{pointer}"))
        } else {
            (finding.tool.as_str(), pointer)
        };
        if let Some(condition) = condition {
            sheet.add_rule("deny", tool, &pointer, condition, &format!("fuzz found {} here", finding.check));
        } else {
            sheet.remarks.insert(format!(
                "No rule can tell {} in {} from its arguments. Fix the server, or deny the tool.",
                finding.check, finding.tool
            ));
        }
    }
    for tested in
        tools.iter().filter(|it| !it.name.starts_with("prompt:") && !it.name.starts_with("resource:"))
    {
        add_contract(sheet, tested, workspace);
    }
}

fn add_contract(sheet: &mut Sheet, tested: &TestedTool, workspace: Option<&Path>) {
    let TestedTool { name, contract, .. } = tested;
    sheet.pins.insert(name.clone(), tested.digest.clone());
    if !tested.after.is_empty() {
        sheet.after.entry(name.clone()).or_default().extend(tested.after.iter().cloned());
    }
    // A path in a tool that talks to a service is that service's.
    for (position, _) in contract.roles.iter().filter(|(_, role)| role.is_path() && tested.uses_files) {
        let pointer = any_item(&position.to_string());
        if let Some(folders) = folders_for(&pointer, Some(tested), workspace) {
            sheet.add_rule("ask", name, &pointer, ("outside", folders), "its contract keeps it there");
        }
    }
    for rule in contract.forbidden.iter().filter(|rule| rule.because.is_empty()) {
        let text_of = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let texts: Vec<String> = rule.values.iter().map(|it| regex::escape(&text_of(it))).collect();
        let listed =
            (!texts.is_empty()).then(|| ("matches", toml_string(&format!("^({})$", texts.join("|")))));
        let when = rule.when.as_ref().map(|when| ("when", toml_string(&when.to_string())));
        for condition in listed.into_iter().chain(when) {
            sheet.add_rule("deny", name, &any_item(&rule.argument), condition, "its contract refuses it");
        }
    }
}

/// To deny every absolute path would leave nothing of such an argument, even if its benign call has left the workspace.
fn takes_whole_paths(pointer: &str, tested: Option<&TestedTool>) -> bool {
    tested.is_some_and(|it| texts_at(&it.sample, pointer).iter().any(|text| text.starts_with('/')))
}

/// Where the argument may lead, if it is a path from the working folder. Otherwise it is a name that is
/// joined onto some other folder.
fn folders_for(pointer: &str, tested: Option<&TestedTool>, workspace: Option<&Path>) -> Option<String> {
    let workspace = workspace?;
    let Some(TestedTool { contract, sample, .. }) = tested else {
        return Some(list([workspace.to_string_lossy()]));
    };
    let benign = texts_at(sample, pointer);
    let role = contract.roles.iter().find(|(position, _)| any_item(&position.to_string()) == pointer);
    let role = role.map_or(Role::Text, |(_, role)| *role);
    let is_absolute = benign.iter().any(|text| text.starts_with('/'));
    let own_folders = &contract.boundary.own_folders;
    let is_from_workspace = own_folders.is_empty() && (role.is_path() || role == Role::Text);
    let used = own_folders.iter().filter(|own| benign.iter().any(|text| Path::new(&**text).starts_with(own)));
    let folders: Vec<&Path> = [workspace].into_iter().chain(used.map(PathBuf::as_path)).collect();
    let is_held = |text: &str| folders.iter().any(|it| path::resolved(&workspace.join(text)).starts_with(it));
    let fits = (is_absolute || is_from_workspace) && benign.iter().all(|text| is_held(text));
    fits.then(|| list(folders.iter().map(|it| it.to_string_lossy())))
}
