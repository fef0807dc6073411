//! Resolves the shims of pyenv, nodenv, rbenv and asdf the way those tools would, without running them.

use std::path::{Path, PathBuf};

use super::builder::PlanBuilder;
use crate::paths::{children, is_executable, name_of, text_of};

pub(super) fn is_shim(program: &Path) -> bool {
    program.parent().map(name_of) == Some("shims")
}

/// The program behind a shim, or `None` when the choice falls to the rest of `PATH`.
pub(super) fn behind_shim(plan: &PlanBuilder, shim: &Path) -> Option<PathBuf> {
    let root = shim.parent()?.parent()?;
    let text = text_of(shim);
    let program_in = |folder: PathBuf, versions: Vec<String>| {
        let versions = versions.into_iter().take_while(|version| version != "system");
        let installs = versions.filter_map(|version| installed_version(&folder, &version));
        installs.map(|install| install.join("bin").join(name_of(shim))).find(|path| is_executable(path))
    };
    let mut plugins = text.lines().filter_map(|line| line.strip_prefix("# asdf-plugin: ")?.split(' ').next());
    let from_asdf = plugins
        .find_map(|plugin| program_in(root.join("installs").join(plugin), asdf_versions(plan, plugin)));
    from_asdf.or_else(|| {
        let mut managers = plan.runtimes.iter().filter_map(|runtime| runtime.conventions().version_manager);
        let manager = managers.find(|manager| text.contains(manager.name))?;
        let files = plan.request.typed_in.ancestors().map(|folder| folder.join(manager.file));
        let variable = format!("{}_VERSION", manager.name.to_uppercase());
        let chosen = plan.request.host_env.get(&variable).filter(|it| !it.is_empty()).cloned();
        let chosen = chosen.or_else(|| {
            files.chain([root.join("version")]).find(|file| file.is_file()).map(|file| text_of(&file))
        })?;
        program_in(root.join("versions"), words(&chosen.replace(':', " ")))
    })
}

fn asdf_versions(plan: &PlanBuilder, plugin: &str) -> Vec<String> {
    let variable = format!("ASDF_{}_VERSION", plugin.to_uppercase().replace('-', "_"));
    let mut folders = plan.request.typed_in.ancestors().chain(plan.places.home());
    let listed_in = |folder: &Path| {
        let text = text_of(&folder.join(".tool-versions"));
        text.lines().find_map(|line| line.strip_prefix(plugin)?.strip_prefix([' ', '\t']).map(words))
    };
    let chosen = plan.request.host_env.get(&variable).map(|chosen| words(chosen));
    chosen.or_else(|| folders.find_map(listed_in)).unwrap_or_default()
}

fn words(text: &str) -> Vec<String> {
    let uncommented = text.lines().filter_map(|line| line.split('#').next());
    uncommented.flat_map(str::split_whitespace).map(str::to_owned).collect()
}

/// The newest install that a version names. Only listed names match, since a project chooses the version.
fn installed_version(folder: &Path, version: &str) -> Option<PathBuf> {
    let version = version.strip_prefix("python-").unwrap_or(version);
    let matches = |name: &str| {
        [version, version.trim_start_matches('v')].iter().any(|version| {
            name.strip_prefix(version).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        })
    };
    let numbers =
        |path: &PathBuf| name_of(path).split('.').map(|part| part.parse().ok()).collect::<Vec<Option<u32>>>();
    children(folder).into_iter().filter(|install| matches(name_of(install))).max_by_key(numbers)
}
