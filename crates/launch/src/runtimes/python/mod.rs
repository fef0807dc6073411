//! Python, with its virtual environments and `uv`.

mod imports;
mod layout;
pub(crate) mod uv;

use std::path::{Path, PathBuf};

use crate::paths::{children, has_file, name_of};
use crate::planner::builder::PlanBuilder;
use crate::planner::project::add_dependency;
use crate::planner::runtime::{
    Conventions, InterpreterOption, Passed, Runtime, Runtimes, Takes, Unwrapped, VersionManager,
};

pub(super) struct Python;

impl Runtime for Python {
    fn conventions(&self) -> Conventions {
        Conventions {
            interpreters: "",
            default_programs: "python3 python",
            extensions: "py",
            other_extensions: "pyz",
            manifest: "pyproject.toml",
            other_manifests: layout::MANIFESTS,
            index_files: "__init__.py",
            install_folders: "site-packages dist-packages",
            generated_folders: "site-packages __pycache__ .mypy_cache .ruff_cache .pytest_cache .tox",
            bytecode_folders: "__pycache__",
            installation_signs: "conda-meta",
            settings_in_etc: "python3",
            code_runners: "mcp fastmcp uvicorn",
            import_variable: Some("PYTHONPATH"),
            project_variables: "VIRTUAL_ENV CONDA_PREFIX PYTHONPATH PYTHONHOME UV_PROJECT UV_PYTHON \
                UV_PROJECT_ENVIRONMENT UV_WORKING_DIR UV_WORKING_DIRECTORY UV_NO_BINARY UV_COMPILE_BYTECODE \
                UV_VENV_SEED",
            // A repeatable run needs sets to keep their order.
            fixed_variables: &[("PYTHONHASHSEED", "0"), ("PYTHONDONTWRITEBYTECODE", "1")],
            version_manager: Some(VersionManager { name: "pyenv", file: ".python-version" }),
        }
    }

    fn is_interpreter(&self, program: &str) -> bool {
        layout::is_python(program)
    }

    fn takes_script(&self, program: &str) -> bool {
        layout::is_python(program)
    }

    fn is_environment(&self, folder: &Path, all: Runtimes) -> bool {
        layout::is_pure_venv(folder, all)
    }

    fn is_module_folder(&self, folder: &Path) -> bool {
        has_file(folder, "__init__.py")
    }

    fn library_folders(&self, prefix: &Path) -> Vec<PathBuf> {
        layout::library_folders(prefix)
    }

    fn standard_libraries(&self, prefix: &Path) -> Vec<PathBuf> {
        layout::library_folders(prefix).into_iter().filter(|folder| has_file(folder, "os.py")).collect()
    }

    fn unwrap_runner(&self, plan: &mut PlanBuilder, program: &str, words: &[String]) -> Unwrapped {
        uv::command::unwrap(plan, program, words)
    }

    fn read_option<'w>(&self, _: &str, word: &'w str) -> Option<InterpreterOption<'w>> {
        if let Some(module) = word.strip_prefix("-m")
            && !module.is_empty()
        {
            return Some(InterpreterOption { name: "-m", attached: Some(module), takes: Takes::Code });
        }
        InterpreterOption::parse(word, |name| match name.get(..2) {
            Some("-W" | "-X") if name.len() == 2 => Takes::Setting,
            Some("-W" | "-X" | "--") => Takes::Nothing,
            _ if name.ends_with(['m', 'c']) => Takes::Code,
            _ => Takes::Nothing,
        })
    }

    /// Its server runners take `FILE:OBJECT`.
    fn split_entry_point<'w>(&self, word: &'w str) -> Option<(&'w str, &'w str)> {
        let (file, _) = word.rsplit_once(':')?;
        file.ends_with(".py").then(|| word.split_at(file.len()))
    }

    fn add_option_value(&self, plan: &mut PlanBuilder, option: &InterpreterOption, value: &str) -> Passed {
        if option.takes == Takes::Code && option.name.ends_with('m') {
            imports::add_main_module(plan, value);
        }
        Ok(value.to_owned())
    }

    fn add_script(&self, plan: &mut PlanBuilder, script: &Path) {
        if script.parent().map(name_of) == Some("bin") {
            imports::add_console_script(plan, script);
        }
    }

    fn add_installed_code(&self, plan: &mut PlanBuilder, path: &Path) -> bool {
        let Some(venv) = path.ancestors().find(|above| layout::is_pure_venv(above, plan.runtimes)) else {
            return false;
        };
        imports::add_venv(plan, venv);
        if let Some(package) = path.ancestors().find(|it| it.parent().map(name_of) == Some("site-packages")) {
            plan.add_own_code(package);
        }
        true
    }

    fn add_environment_of(&self, plan: &mut PlanBuilder, program: &Path) {
        if let Some(venv) = layout::venv_of(program) {
            imports::add_venv(plan, &venv);
        }
    }

    fn add_interpreter_imports(&self, plan: &mut PlanBuilder, program: &Path) {
        imports::add_sites_of(plan, program);
    }

    fn add_environments_in(&self, plan: &mut PlanBuilder, root: &Path) {
        let all = plan.runtimes;
        for venv in children(root).iter().filter(|entry| has_file(entry, "pyvenv.cfg")) {
            if let Some(venv) = plan.follow(venv, venv, |real| layout::is_pure_venv(real, all)) {
                imports::add_venv(plan, &venv);
                imports::add_sites_of(plan, &venv.join("bin/python"));
            }
        }
    }

    fn add_import_folder(&self, plan: &mut PlanBuilder, folder: &Path) {
        add_dependency(plan, folder);
        plan.import_folders.push(folder.to_owned());
    }

    fn add_shell_command(&self, plan: &mut PlanBuilder, words: &[String]) {
        if let Some(pair) = words.windows(2).find(|pair| pair[0] == "-m") {
            imports::add_main_module(plan, &pair[1]);
        }
    }
}
