//! Commands that only fetch or start another: `npx`, `uv run`, `uvx` and container engines.

use std::path::{Path, PathBuf};

use super::LaunchError;
use super::places::{extension_of, is_executable, is_listed, name_of, text_of, word_for};
use super::plan::Plan;

const OPTIONS_WITH_VALUE: &str = "-p --package --from --with --python --directory --project --extra --group \
    --env-file --index --index-url --spec --prefix --registry";

/// The words after a runner's own options, and the folder that those options name.
fn skip_options(mut words: &[String]) -> (&[String], Option<&str>) {
    let mut folder = None;
    while let [option, rest @ ..] = words
        && option.starts_with('-')
        && option != "-m"
    {
        let (name, attached) = option.split_once('=').map_or((option.as_str(), None), |(n, v)| (n, Some(v)));
        let takes_next = attached.is_none() && is_listed(name, OPTIONS_WITH_VALUE) && !rest.is_empty();
        if is_listed(name, "--directory --project --prefix") {
            folder = attached.or(rest.first().map(String::as_str));
        }
        words = &rest[usize::from(takes_next)..];
    }
    (words, folder)
}

/// The program that `npx NAME` means: one of that name, or the first of the package of that name.
fn node_program(modules: &Path, name: &str) -> Option<PathBuf> {
    let (name, version) = name.rsplit_once('@').filter(|(name, _)| !name.is_empty()).unwrap_or((name, ""));
    let manifest = text_of(&modules.join(name).join("package.json"));
    let manifest: serde_json::Value = serde_json::from_str(&manifest).unwrap_or_default();
    if !version.is_empty() && manifest["version"] != version {
        return None;
    }
    let unscoped = name.rsplit('/').next().filter(|_| !name.contains('/') || !manifest.is_null());
    let declared =
        manifest["bin"].as_object().and_then(|programs| programs.keys().next()).map(String::as_str);
    unscoped
        .into_iter()
        .chain(declared)
        .map(|name| modules.join(".bin").join(name))
        .find(|path| is_executable(path))
}

impl Plan<'_> {
    /// The command that a runner would start, or `None` if this is no runner.
    pub(super) fn behind_runner(&mut self, command: &[String]) -> Result<Option<Vec<String>>, LaunchError> {
        let Some((first, rest)) = command.split_first() else { return Ok(None) };
        let runner = name_of(Path::new(first));
        if is_listed(runner, "docker podman nerdctl docker-compose") {
            return Err(LaunchError::Container(runner.to_owned()));
        }
        let (rest, outer_folder) = skip_options(rest);
        let (is_node, is_local, verbs) = match (runner, rest.first().map(String::as_str)) {
            ("npx" | "bunx" | "pnpx", _) => (true, true, 0),
            ("npm" | "pnpm" | "yarn", Some("exec" | "dlx")) => (true, true, 1),
            ("uv", Some("run")) => (false, true, 1),
            ("uvx", _) => (false, false, 0),
            ("pipx", Some("run")) => (false, false, 1),
            ("uv", Some("tool")) => (false, false, rest.len().min(2)),
            _ => return Ok(None),
        };
        let (words, folder) = skip_options(&rest[verbs..]);
        let (name, arguments) = words.split_first().ok_or(LaunchError::EmptyCommand)?;
        let folder = self.absolute(folder.or(outer_folder).unwrap_or("."));
        let found = if is_node {
            let found = folder.ancestors().find_map(|above| node_program(&above.join("node_modules"), name));
            found.map(|program| (program, None))
        } else {
            let programs = folder.ancestors().map(|above| above.join(".venv/bin")).find(|bin| bin.is_dir());
            programs.filter(|_| is_local).map(|bin| match name.as_str() {
                "-m" => (bin.join("python"), Some(name.clone())),
                _ if extension_of(Path::new(name)) == "py" => {
                    (bin.join("python"), Some(word_for(&folder.join(name))))
                }
                _ => (bin.join(name), None),
            })
        };
        let (program, script) = found.filter(|(program, _)| is_executable(program)).ok_or_else(|| {
            let install = match (is_node, is_local) {
                (true, _) => "`npm install PACKAGE` puts it in node_modules/.bin",
                (false, true) => "`uv sync` puts it in .venv/bin",
                (false, false) => "`uv tool install PACKAGE` or `pip install PACKAGE`",
            };
            LaunchError::NotInstalled { runner: runner.to_owned(), package: name.clone(), install }
        })?;
        self.host_path.splice(..0, program.parent().map(Path::to_owned));
        // `uv run --directory` also moves the folder that relative scripts are found in.
        let relocated = arguments.iter().map(|word| match folder.join(word) {
            script if extension_of(&script) == "py" && script.is_file() => word_for(&script),
            _ => word.clone(),
        });
        Ok(Some([word_for(&program)].into_iter().chain(script).chain(relocated).collect()))
    }
}
