//! What Node searches when it loads a module.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::paths::{Resolved, children, extension_of, is_listed, name_of, text_of, word_for};
use crate::places::is_system;
use crate::planner::builder::PlanBuilder;
use crate::planner::project::{add_dependency, add_project};

const MONOREPO_FILES: &str = "package.json pnpm-workspace.yaml .pnp.cjs .pnp.loader.mjs .pnp.data.json";

/// Mounts every `node_modules` at or above a folder, with the settings of the monorepo around it.
pub(super) fn add_node_modules(plan: &mut PlanBuilder, start: &Path) {
    for folder in start.ancestors() {
        if !plan.first_visit("node_modules", folder) {
            break;
        }
        let modules = folder.join("node_modules");
        if let Some(real) = plan.follow(&modules, &modules, |real| name_of(real) == "node_modules") {
            add_module_folder(plan, &real);
        }
        if !plan.is_broad(folder) && !is_system(folder) && !plan.runtimes.is_installed(folder) {
            add_monorepo_settings(plan, folder);
        }
    }
}

fn add_monorepo_settings(plan: &mut PlanBuilder, folder: &Path) {
    for file in children(folder) {
        let is_tsconfig = name_of(&file).starts_with("tsconfig") && extension_of(&file) == "json";
        if (is_tsconfig || is_listed(name_of(&file), MONOREPO_FILES)) && file.is_file() {
            plan.mount_if_plain(&file, true);
        }
    }
    if folder.join(".pnp.cjs").is_file() {
        plan.mount_if_plain(&folder.join(".yarn"), false);
        if let Some(home) = plan.places.home() {
            plan.mount_if_plain(&home.join(".yarn/berry/cache"), false);
        }
    }
}

/// Mounts a canonical folder of packages, and the packages that it links to.
pub(super) fn add_module_folder(plan: &mut PlanBuilder, modules: &Path) {
    plan.mount(modules, !plan.runtimes.is_installed(modules));
    let packages = children(modules).into_iter().flat_map(|entry| {
        if name_of(&entry).starts_with('@') && !entry.is_symlink() { children(&entry) } else { vec![entry] }
    });
    for link in packages.filter(|package| package.is_symlink()) {
        let Ok(real) = link.canonicalize() else { continue };
        let is_narrow = !plan.is_broad(&real);
        if real.starts_with(modules) {
            continue;
        }
        match plan.follow(&link, &link, |real| is_narrow && real.join("package.json").is_file()) {
            Some(package) if plan.runtimes.is_installed(&package) => add_dependency(plan, &package),
            Some(package) => add_project(plan, &package),
            None => {}
        }
    }
}

/// The file that a preload such as `--import tsx` means. Node would look from the workspace instead.
pub(super) fn add_preload(plan: &mut PlanBuilder, specifier: &str, condition: &str) -> Option<String> {
    let typed_in = &plan.folder.clone();
    let name_length = if specifier.starts_with('@') { 2 } else { 1 };
    let parts: Vec<_> = specifier.split('/').collect();
    let (name, subpath) = parts.split_at_checked(name_length)?;
    let mut candidates = typed_in.ancestors().map(|folder| folder.join("node_modules").join(name.join("/")));
    let package = candidates.find(|package| package.join("package.json").is_file())?;
    let entry = Resolved::of(&entry_point(&package, &subpath.join("/"), condition)?)?;
    add_node_modules(plan, typed_in);
    point_at_tsconfig(plan, specifier);
    plan.shows(&entry.real).then(|| word_for(&entry.real))
}

/// TypeScript runners look for their settings in the working folder, which is the workspace.
pub(super) fn point_at_tsconfig(plan: &mut PlanBuilder, runner: &str) {
    let variable = match runner.split('/').next() {
        Some("tsx") => "TSX_TSCONFIG_PATH",
        Some("ts-node") => "TS_NODE_PROJECT",
        _ => return,
    };
    let folders = plan.folder.ancestors().take_while(|folder| !plan.is_broad(folder));
    let found = folders.map(|folder| folder.join("tsconfig.json")).find(|file| file.is_file());
    if let Some(file) = found
        && !plan.request.given_env.contains_key(variable)
    {
        plan.mount_if_plain(&file, true);
        plan.set_variable(variable, word_for(&file));
    }
}

/// The file that Node loads for a path that may lack its extension.
pub(super) fn with_extension(path: &Path) -> Option<PathBuf> {
    let endings = ["", ".js", ".cjs", ".mjs", ".ts", "/index.js"];
    let files = endings.map(|ending| PathBuf::from(format!("{}{ending}", path.display())));
    files.into_iter().find(|file| file.is_file())
}

fn entry_point(package: &Path, subpath: &str, condition: &str) -> Option<PathBuf> {
    let manifest: Value = serde_json::from_str(&text_of(&package.join("package.json"))).ok()?;
    let exports = &manifest["exports"];
    let exported = match subpath {
        "" => exports.get(".").or(Some(exports)),
        _ => exports.get(format!("./{subpath}")),
    };
    let unexported = if subpath.is_empty() { manifest["main"].as_str().unwrap_or("index") } else { subpath };
    with_extension(&package.join(exported.and_then(|e| choose_export(e, condition)).unwrap_or(unexported)))
}

fn choose_export<'v>(export: &'v Value, condition: &str) -> Option<&'v str> {
    match export {
        Value::String(file) => Some(file),
        Value::Array(choices) => choices.iter().find_map(|choice| choose_export(choice, condition)),
        Value::Object(choices) => choices
            .iter()
            .filter(|(key, _)| [condition, "node", "default"].contains(&key.as_str()))
            .find_map(|(_, choice)| choose_export(choice, condition)),
        _ => None,
    }
}
