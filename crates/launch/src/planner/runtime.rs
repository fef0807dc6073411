//! The interface behind which each language stands.

use std::path::{Path, PathBuf};

use super::builder::PlanBuilder;
use crate::error::{LaunchError, RunnerError};
use crate::paths::{extension_of, has_file, is_listed, name_of};

/// The names that a runtime gives to things. Each text is a list, separated by white space.
#[derive(Default)]
pub(crate) struct Conventions {
    pub interpreters: &'static str,
    /// Programs that servers call by name, so that every sandbox gets them.
    pub default_programs: &'static str,
    /// Of source files that belong to a project with one of this runtime's manifests.
    pub extensions: &'static str,
    /// Of source files that may belong to any project.
    pub other_extensions: &'static str,
    /// The usual file at a project's root.
    pub manifest: &'static str,
    pub other_manifests: &'static str,
    /// Files that make a folder importable.
    pub index_files: &'static str,
    /// Folders that a package manager fills.
    pub install_folders: &'static str,
    /// Folders that hold nothing of the user's, and so are not searched for secrets.
    pub generated_folders: &'static str,
    /// Folders that the interpreter tries to write beside any source, and can do without.
    pub bytecode_folders: &'static str,
    /// Paths that show a folder to be one installation of the runtime.
    pub installation_signs: &'static str,
    /// How the entries of `/etc` start that Debian links the runtime's settings into.
    pub settings_in_etc: &'static str,
    /// Installed packages that run someone else's code, which is then the code of interest.
    pub code_runners: &'static str,
    /// The variable that lists folders to import from.
    pub import_variable: Option<&'static str>,
    /// Variables that would lead an installer back to a project, or to its interpreter.
    pub project_variables: &'static str,
    /// Variables that every sandbox sets.
    pub fixed_variables: &'static [(&'static str, &'static str)],
    pub version_manager: Option<VersionManager>,
}

/// A tool such as pyenv, which chooses a version by the variable `NAME_VERSION`, or else by a file.
pub(crate) struct VersionManager {
    pub name: &'static str,
    pub file: &'static str,
}

/// One word among an interpreter's own options.
pub(crate) struct InterpreterOption<'w> {
    pub name: &'w str,
    /// The value, if the same word holds it.
    pub attached: Option<&'w str>,
    pub takes: Takes,
}

/// What an option's value is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Takes {
    Nothing,
    Setting,
    /// The code to run, after which the words are the server's.
    Code,
}

/// A language's interpreter and package layout.
///
/// The planner calls each `add_` method at the step that its comment names, and the method adds to the plan
/// what this runtime needs there. Only `conventions` is required. Paths are canonical unless they name a
/// program.
pub(crate) trait Runtime: Sync {
    fn conventions(&self) -> Conventions;

    fn is_interpreter(&self, program: &str) -> bool {
        is_listed(program, self.conventions().interpreters)
    }

    /// Whether a program's words are options that `read_option` knows, and then a script.
    fn takes_script(&self, _program: &str) -> bool {
        false
    }

    /// Whether a folder holds installed packages and nothing of the user's.
    fn is_environment(&self, _folder: &Path, _all: Runtimes) -> bool {
        false
    }

    /// Whether a folder is imported by its name, so that it needs the folder above it.
    fn is_module_folder(&self, _folder: &Path) -> bool {
        false
    }

    /// The installed package that holds a path, if it counts as a project of its own.
    fn installed_package<'p>(&self, _path: &'p Path) -> Option<&'p Path> {
        None
    }

    /// The folders below an installation's prefix that packages are installed in.
    fn library_folders(&self, _prefix: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Those of them that hold the standard library.
    fn standard_libraries(&self, _prefix: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The command that one of this runtime's runners would start, or `None` if `program` is not one.
    fn unwrap_runner(&self, _: &mut PlanBuilder, _program: &str, _words: &[String]) -> Unwrapped {
        Ok(None)
    }

    /// Reads a word after `program`. `None` means that it is the script.
    fn read_option<'w>(&self, _program: &str, _word: &'w str) -> Option<InterpreterOption<'w>> {
        None
    }

    /// The script that is meant by a path which does not exist.
    fn complete_script(&self, _typed: &Path) -> Option<PathBuf> {
        None
    }

    /// Splits an argument that names a source file and something in it.
    fn split_entry_point<'w>(&self, _word: &'w str) -> Option<(&'w str, &'w str)> {
        None
    }

    /// For a command that starts with a program which `takes_script`.
    fn add_command_settings(&self, _: &mut PlanBuilder, _program: &str) {}

    /// For an option's value. Returns the value as it is passed inside.
    fn add_option_value(&self, _: &mut PlanBuilder, _option: &InterpreterOption, value: &str) -> Passed {
        Ok(value.to_owned())
    }

    /// For a script that this runtime's interpreter is given.
    fn add_script(&self, _: &mut PlanBuilder, _script: &Path) {}

    /// For a script whose `#!` line names this runtime's interpreter.
    fn add_hashbang_script(&self, plan: &mut PlanBuilder, _interpreter: &str, script: &Path) {
        self.add_script(plan, script);
    }

    /// For a source file of this runtime that has no project around it.
    fn add_loose_script(&self, _: &mut PlanBuilder, _folder: &Path) {}

    /// For any of the server's code. Returns true if it lies in an environment, and so needs no project.
    fn add_installed_code(&self, _: &mut PlanBuilder, _path: &Path) -> bool {
        false
    }

    /// For any program, which may lie in an environment.
    fn add_environment_of(&self, _: &mut PlanBuilder, _program: &Path) {}

    /// For this runtime's interpreter, when the server is started by it.
    fn add_interpreter_imports(&self, _: &mut PlanBuilder, _program: &Path) {}

    /// For any package that is mounted.
    fn add_package_imports(&self, _: &mut PlanBuilder, _root: &Path) {}

    /// For any of those that is the user's own, and may hold environments.
    fn add_environments_in(&self, _: &mut PlanBuilder, _root: &Path) {}

    /// For each folder that the user lists in the `import_variable`.
    fn add_import_folder(&self, _: &mut PlanBuilder, _folder: &Path) {}

    /// For each simple command in shell text.
    fn add_shell_command(&self, _: &mut PlanBuilder, _words: &[String]) {}
}

/// A word as it is passed inside.
pub(crate) type Passed = Result<String, LaunchError>;
/// The command behind a runner, or `None` if the program is not one.
pub(crate) type Unwrapped = Result<Option<Vec<String>>, RunnerError>;

impl<'w> InterpreterOption<'w> {
    /// Reads a word that starts with `-`. `takes` is asked about its name.
    pub fn parse(word: &'w str, takes: impl Fn(&str) -> Takes) -> Option<Self> {
        let (name, attached) = match word.split_once('=') {
            _ if !word.starts_with('-') => return None,
            Some((name, value)) if word.starts_with("--") => (name, Some(value)),
            _ => (word, None),
        };
        Some(Self { name, attached, takes: takes(name) })
    }
}

/// A list of runtimes, which answers questions about files for all of them at once.
#[derive(Clone, Copy)]
pub struct Runtimes(pub(crate) &'static [&'static dyn Runtime]);

impl Runtimes {
    pub(crate) fn iter(self) -> impl Iterator<Item = &'static dyn Runtime> {
        self.0.iter().copied()
    }

    /// The words of one list of the conventions, from all runtimes.
    pub(crate) fn all(self, list: fn(Conventions) -> &'static str) -> impl Iterator<Item = &'static str> {
        self.iter().flat_map(move |runtime| list(runtime.conventions()).split_whitespace())
    }

    pub(crate) fn lists(self, word: &str, list: fn(Conventions) -> &'static str) -> bool {
        self.all(list).any(|listed| listed == word)
    }

    pub(crate) fn of_source(self, file: &Path) -> Option<&'static dyn Runtime> {
        self.iter().find(|runtime| is_listed(extension_of(file), runtime.conventions().extensions))
    }

    pub(crate) fn of_interpreter(self, program: &Path) -> Option<&'static dyn Runtime> {
        self.iter().find(|runtime| runtime.is_interpreter(name_of(program)))
    }

    pub(crate) fn is_package(self, folder: &Path) -> bool {
        self.iter().any(|runtime| has_manifest(runtime, folder))
    }

    /// Whether a package manager, not the user, put this path there.
    pub(crate) fn is_installed(self, path: &Path) -> bool {
        path.ancestors().any(|above| self.lists(name_of(above), |it| it.install_folders))
    }

    pub fn is_source(self, file: &Path) -> bool {
        self.of_source(file).is_some() || self.lists(extension_of(file), |it| it.other_extensions)
    }

    /// Whether a folder holds installed packages and nothing of the user's.
    pub fn is_environment(self, folder: &Path) -> bool {
        self.iter().any(|runtime| runtime.is_environment(folder, self))
    }

    /// Whether a folder holds only what tools installed or built.
    pub fn is_generated(self, folder: &Path) -> bool {
        self.lists(name_of(folder), |it| it.generated_folders)
            || (name_of(folder) == "target" && folder.join("CACHEDIR.TAG").is_file())
            || self.is_environment(folder)
    }

    /// Whether an interpreter can do without writing this path.
    pub fn is_bytecode(self, path: &Path) -> bool {
        path.ancestors().any(|above| self.lists(name_of(above), |it| it.bytecode_folders))
    }

    /// Whether an entry of `/etc` holds a runtime's settings.
    pub fn is_settings_entry(self, entry: &Path) -> bool {
        self.all(|it| it.settings_in_etc).any(|start| name_of(entry).starts_with(start))
    }

    /// The variables that every sandbox sets, with their values.
    pub fn fixed_variables(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.iter().flat_map(|runtime| runtime.conventions().fixed_variables).copied()
    }
}

pub(crate) fn has_manifest(runtime: &dyn Runtime, folder: &Path) -> bool {
    let Conventions { manifest, other_manifests, .. } = runtime.conventions();
    has_file(folder, manifest) || has_file(folder, other_manifests)
}
