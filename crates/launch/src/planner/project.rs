//! Finds the project that a file belongs to, and mounts it with what it links to.

use std::collections::VecDeque;
use std::path::Path;

use super::builder::PlanBuilder;
use super::runtime::{Runtimes, has_manifest};
use crate::paths::{children, extension_of, has_file, is_listed, name_of};
use crate::places::{has_private_name, is_system};

/// Ends the search of a huge project, which goes breadth first so that it misses only the deepest links.
const MAX_ENTRIES_SEARCHED_FOR_LINKS: usize = 5_000;

/// The nearest package root at or above a canonical path, in the language of that path.
pub(super) fn package_root<'p>(plan: &PlanBuilder, path: &'p Path) -> Option<&'p Path> {
    let runtimes = plan.runtimes;
    if let Some(package) = runtimes.iter().find_map(|runtime| runtime.installed_package(path)) {
        return Some(package);
    }
    let is_root = |folder: &Path| match runtimes.of_source(path) {
        Some(runtime) => has_manifest(runtime, folder),
        None => runtimes.is_package(folder),
    };
    // Build tools leave a manifest in their output, only to set the module type.
    let is_output = |folder: &Path| {
        is_listed(name_of(folder), "dist build out esm cjs")
            && folder.ancestors().skip(1).take(2).any(|above| runtimes.is_package(above))
    };
    path.ancestors().take_while(|it| !plan.is_broad(it)).find(|it| is_root(it) && !is_output(it))
}

/// Mounts a canonical script or folder of the server's code, with its project.
pub(crate) fn add_code(plan: &mut PlanBuilder, path: &Path) {
    let runtimes = plan.runtimes;
    if runtimes.iter().any(|runtime| runtime.add_installed_code(plan, path)) {
        return;
    }
    let root = package_root(plan, path);
    if root.is_none() && is_system(path) && !path.starts_with("/usr/src") {
        return plan.add_own_code(path);
    }
    let is_outside_modules =
        |folder: &&Path| folder.is_dir() && !runtimes.iter().any(|it| it.is_module_folder(folder));
    let own_folder = path.ancestors().find(is_outside_modules).filter(|folder| !plan.is_broad(folder));
    let module = path.ancestors().take_while(|p| !is_outside_modules(p)).filter(|p| p.is_dir()).last();
    match root.or(own_folder).or(module.filter(|module| !plan.is_broad(module))) {
        Some(root) => add_project(plan, root),
        None if path.is_file() => add_loose_script(plan, path),
        None => plan.warn_not_followed(path, path),
    }
}

/// A script in a home, /tmp or the like comes with the source files beside it, and nothing else.
fn add_loose_script(plan: &mut PlanBuilder, script: &Path) {
    let Some(folder) = script.parent() else { return };
    let runtimes = plan.runtimes;
    let runtime = runtimes.of_source(script);
    let extensions = runtime.map_or("", |runtime| runtime.conventions().extensions);
    let is_same_language = |other: &Path| {
        is_listed(extension_of(other), extensions) || extension_of(other) == extension_of(script)
    };
    plan.mount(script, true);
    plan.add_own_code(script);
    if name_of(folder) != "bin" {
        for sibling in children(folder) {
            if is_source_file(runtimes, &sibling) && !sibling.is_symlink() && is_same_language(&sibling) {
                plan.mount(&sibling, true);
                plan.add_own_code(&sibling);
            }
        }
    }
    if let Some(runtime) = runtime {
        runtime.add_loose_script(plan, folder);
    }
}

/// Hidden files are left out, since they tend to be settings.
fn is_source_file(runtimes: Runtimes, path: &Path) -> bool {
    path.is_file() && runtimes.is_source(path) && !name_of(path).starts_with('.')
}

/// Mounts a canonical project folder as the server's own code.
pub(crate) fn add_project(plan: &mut PlanBuilder, root: &Path) {
    plan.add_own_code(root);
    add_dependency(plan, root);
}

/// Mounts a canonical package, with what it imports and links to.
pub(crate) fn add_dependency(plan: &mut PlanBuilder, root: &Path) {
    if !plan.first_visit("package", root) {
        return;
    }
    plan.mount(root, !plan.runtimes.is_installed(root));
    if plan.is_off_limits(root) {
        return;
    }
    for runtime in plan.runtimes.iter() {
        runtime.add_package_imports(plan, root);
    }
    if !plan.runtimes.is_installed(root) {
        for runtime in plan.runtimes.iter() {
            runtime.add_environments_in(plan, root);
        }
        follow_links_in(plan, root);
    }
}

fn follow_links_in(plan: &mut PlanBuilder, root: &Path) {
    let mut pending = VecDeque::from(children(root));
    for _ in 0..MAX_ENTRIES_SEARCHED_FOR_LINKS {
        let Some(entry) = pending.pop_front() else { break };
        if name_of(&entry) == ".git" || has_private_name(&entry) || plan.request.workspace == Some(&entry) {
            continue;
        }
        if entry.is_symlink() {
            follow_project_link(plan, root, &entry);
        } else if entry.is_dir() && !plan.runtimes.is_generated(&entry) {
            pending.extend(children(&entry));
        }
    }
}

fn follow_project_link(plan: &mut PlanBuilder, root: &Path, link: &Path) {
    let runtimes = plan.runtimes;
    let is_code = |real: &Path| {
        runtimes.is_package(real)
            || runtimes.all(|it| it.index_files).any(|name| has_file(real, name))
            || is_source_file(runtimes, real)
    };
    let Ok(real) = link.canonicalize() else { return };
    if real.starts_with(root) || is_system(&real) {
        return;
    }
    let is_narrow = !plan.is_broad(&real);
    match plan.follow(link, link, |real| is_narrow && is_code(real)) {
        Some(file) if file.is_file() => plan.mount(&file, true),
        Some(folder) => add_project(plan, &folder),
        None => {}
    }
}
