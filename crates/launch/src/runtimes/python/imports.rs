//! What Python searches when it imports: virtual environments, site folders and editable installs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use toolcanary_text::pattern;

use super::layout::{MANIFESTS, is_pure_venv, is_python, site_folders, venv_of, venv_setting};
use crate::paths::{children, extension_of, has_file, is_executable, name_of, text_of, word_for};
use crate::planner::builder::PlanBuilder;
use crate::planner::program::add_interpreter_files;
use crate::planner::project::{add_code, add_project};

const QUOTED_PATH: &str = r#"'(/[^'\n]+)'|"(/[^"\n]+)""#;
const ENTRY_IMPORT: &str = r"(?m)^\s*from ([\w.]+) import ";

fn is_source_root(path: &Path) -> bool {
    let holds_code = |folder: &Path| children(folder).iter().any(|child| extension_of(child) == "py");
    let is_in_project = path.ancestors().take(3).any(|folder| has_file(folder, MANIFESTS));
    (path.is_file() && extension_of(path) == "py" && is_in_project)
        || has_file(path, MANIFESTS)
        || path.join("__init__.py").is_file()
        || (is_in_project && (name_of(path) == "src" || holds_code(path)))
        || children(path).iter().any(|child| !child.is_symlink() && child.join("__init__.py").is_file())
}

/// Mounts a canonical virtual environment, and the interpreter that it was made from.
pub(super) fn add_venv(plan: &mut PlanBuilder, venv: &Path) {
    if !plan.first_visit("venv", venv) {
        return;
    }
    if is_pure_venv(venv, plan.runtimes) && plan.places.refusal(venv).is_none() {
        plan.mount(venv, false);
    } else {
        for part in ["pyvenv.cfg", "bin", "lib"] {
            plan.mount_if_plain(&venv.join(part), part == "bin");
        }
    }
    let home = venv_setting(venv, "home").map(|home| venv.join(home));
    let bases = home.into_iter().flat_map(|home| [home.join("python3"), home.join("python")]);
    for python in bases.filter(|base| base.exists()).take(1).chain([venv.join("bin/python")]) {
        if let Some(real) = plan.follow(venv, &python, |real| is_executable(real) && is_python(name_of(real)))
        {
            add_interpreter_files(plan, &real);
        }
    }
}

/// Mounts what the Python at this path imports from.
pub(super) fn add_sites_of(plan: &mut PlanBuilder, python: &Path) {
    let venv = venv_of(python);
    let mut sites = venv.as_deref().map(site_folders).unwrap_or_default();
    let sees_base =
        |venv: &Path| venv_setting(venv, "include-system-site-packages").is_some_and(|v| v == "true");
    if let Ok(real) = python.canonicalize()
        && venv.as_deref().is_none_or(sees_base)
    {
        sites.extend(user_sites(plan, &real));
        sites.extend(real.ancestors().nth(2).map(site_folders).unwrap_or_default());
    }
    let runtimes = plan.runtimes;
    for site in sites {
        if let Some(site) = plan.follow(&site, &site, |real| runtimes.is_installed(real)) {
            add_site(plan, &site);
        }
    }
}

fn user_sites(plan: &mut PlanBuilder, python: &Path) -> Vec<PathBuf> {
    let variables = [plan.request.given_env, plan.request.host_env];
    let chosen = variables.iter().find_map(|env| env.get("PYTHONUSERBASE")).map(|base| plan.absolute(base));
    let Some(base) = chosen.or_else(|| plan.places.home().map(|home| home.join(".local"))) else {
        return Vec::new();
    };
    let mut sites = site_folders(&base);
    if name_of(python).contains('.') {
        sites.retain(|site| site.parent().map(name_of) == Some(name_of(python)));
    }
    if !sites.is_empty() {
        plan.set_variable("PYTHONUSERBASE", word_for(&base));
    }
    sites
}

fn add_site(plan: &mut PlanBuilder, site: &Path) {
    if !plan.first_visit("site", site) {
        return;
    }
    plan.mount(site, false);
    plan.import_folders.push(site.to_owned());
    for file in children(site) {
        let sources: Vec<PathBuf> = match extension_of(&file) {
            "pth" | "egg-link" => text_of(&file)
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty() && !line.starts_with('#') && !line.starts_with("import "))
                .map(|line| site.join(line))
                .collect(),
            "py" if name_of(&file).trim_start_matches('_').starts_with("editable_") => pattern!(QUOTED_PATH)
                .captures_iter(&text_of(&file))
                .map(|found| PathBuf::from(found.extract::<1>().1[0]))
                .map(|path| if path.exists() { path } else { path.with_extension("py") })
                .collect(),
            _ => continue,
        };
        for source in sources {
            add_editable(plan, &file, &source);
        }
    }
}

fn add_editable(plan: &mut PlanBuilder, named_by: &Path, source: &Path) {
    let is_narrow = source.canonicalize().is_ok_and(|real| !plan.is_broad(&real));
    let runtimes = plan.runtimes;
    let looks_right = |real: &Path| is_narrow && (runtimes.is_installed(real) || is_source_root(real));
    let Some(source) = plan.follow(named_by, source, looks_right) else { return };
    if plan.runtimes.is_installed(&source) {
        return plan.mount(&source, false);
    }
    let mut near = source.ancestors().take(3).take_while(|folder| !plan.is_broad(folder));
    let root = near.find(|folder| has_file(folder, MANIFESTS)).unwrap_or(&source);
    add_project(plan, root);
}

/// Handles `python -m MODULE`, which on the host finds modules in the folder where it was typed.
pub(super) fn add_main_module(plan: &mut PlanBuilder, module: &str) {
    let typed_in = &plan.folder.clone();
    let top = module.split('.').next().unwrap_or_default();
    let holds_code = |folder: &Path| {
        let inner = typed_in.join(module.replace('.', "/"));
        folder.join("__init__.py").is_file()
            || has_file(&inner, "__main__.py")
            || inner.with_extension("py").is_file()
    };
    let local = [typed_in.join(top), typed_in.join(format!("{top}.py"))];
    let local = local.into_iter().find(|path| !top.is_empty() && path.exists() && holds_code(path));
    let Some(local) = local else { return add_distribution_of(plan, module) };
    let Some(real) = plan.follow(&local, &local, |real| real.is_dir() || extension_of(real) == "py") else {
        return;
    };
    let entry = real.join("__init__.py");
    add_code(plan, if entry.is_file() { &entry } else { &real });
    let rest = plan.env.get("PYTHONPATH").map(|rest| format!(":{rest}")).unwrap_or_default();
    plan.set_variable("PYTHONPATH", format!("{}{rest}", typed_in.display()));
}

/// Takes the distribution behind an installed console script for the server's own code.
pub(super) fn add_console_script(plan: &mut PlanBuilder, script: &Path) {
    for import in pattern!(ENTRY_IMPORT).captures_iter(&text_of(script)) {
        add_distribution_of(plan, &import[1]);
    }
}

fn add_distribution_of(plan: &mut PlanBuilder, module: &str) {
    let inner = module.replace('.', "/");
    let files = [format!("{inner}.py"), format!("{inner}/__init__.py"), format!("{inner}/__main__.py")];
    let mut candidates =
        plan.import_folders.iter().flat_map(|site| files.iter().map(move |file| (site, file)));
    let Some((site, file)) = candidates.find(|(site, file)| site.join(file).is_file()) else { return };
    let site = site.clone();
    let records = children(&site).into_iter().filter(|entry| extension_of(entry) == "dist-info");
    let mut records = records.map(|entry| text_of(&entry.join("RECORD")));
    let row = format!("{file},");
    let record = records.find(|record| record.lines().any(|line| line.starts_with(&row))).unwrap_or(row);
    let sources =
        record.lines().filter_map(|line| line.split(',').next()).filter(|file| file.ends_with(".py"));
    let tops = sources.filter_map(|file| file.split('/').next()).filter(|top| !["", ".", ".."].contains(top));
    for top in tops.collect::<BTreeSet<_>>() {
        plan.add_own_code(&site.join(top));
    }
}
