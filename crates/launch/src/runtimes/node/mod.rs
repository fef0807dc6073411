//! Node, with `npx` and the TypeScript runners.

mod modules;
mod npm;
mod npx;
mod npx_options;
mod scripts;

use std::path::{Path, PathBuf};

use crate::paths::{children, extension_of, is_listed, name_of};
use crate::planner::builder::PlanBuilder;
use crate::planner::command::{add_path_word, add_script_word};
use crate::planner::runtime::{
    Conventions, InterpreterOption, Passed, Runtime, Runtimes, Takes, Unwrapped, VersionManager, has_manifest,
};

const PRELOAD_OPTIONS: &str = "--import --require -r --loader --experimental-loader";
const OTHER_OPTIONS_WITH_VALUE: &str = "-C --conditions --env-file --env-file-if-exists --tsconfig --project \
    -P --config --title --input-type --disable-warning --inspect-port --unhandled-rejections";
const EXTENSIONS: &str = "js mjs cjs jsx ts mts cts tsx";

pub(super) struct Node;

impl Runtime for Node {
    fn conventions(&self) -> Conventions {
        Conventions {
            interpreters: "node nodejs",
            default_programs: "node",
            extensions: EXTENSIONS,
            manifest: "package.json",
            other_manifests: "deno.json deno.jsonc",
            index_files: "index.js index.ts",
            install_folders: "node_modules",
            generated_folders: ".next .turbo",
            installation_signs: "include/node lib/node_modules",
            code_runners: "tsx ts-node vite-node jiti npm pnpm yarn",
            import_variable: Some("NODE_PATH"),
            project_variables: "NODE_PATH npm_config_local_prefix",
            version_manager: Some(VersionManager { name: "nodenv", file: ".node-version" }),
            ..Conventions::default()
        }
    }

    fn takes_script(&self, program: &str) -> bool {
        self.is_interpreter(program) || is_listed(program, "tsx ts-node ts-node-esm")
    }

    fn is_environment(&self, folder: &Path, _: Runtimes) -> bool {
        name_of(folder) == "node_modules"
    }

    /// `node_modules/NAME` or `node_modules/@SCOPE/NAME`.
    fn installed_package<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        path.ancestors().find(|candidate| {
            let above = |levels| candidate.ancestors().nth(levels).map_or("", name_of);
            candidate.is_dir()
                && (above(1) == "node_modules" || (above(1).starts_with('@') && above(2) == "node_modules"))
        })
    }

    fn unwrap_runner(&self, plan: &mut PlanBuilder, program: &str, words: &[String]) -> Unwrapped {
        npx::unwrap(plan, program, words)?
            .map_or_else(|| scripts::unwrap(plan, program, words), |it| Ok(Some(it)))
    }

    fn read_option<'w>(&self, program: &str, word: &'w str) -> Option<InterpreterOption<'w>> {
        if program == "tsx" && word == "watch" {
            return Some(InterpreterOption { name: word, attached: None, takes: Takes::Nothing });
        }
        InterpreterOption::parse(word, |name| match name {
            "-e" | "-p" | "--eval" | "--print" => Takes::Code,
            _ if is_listed(name, PRELOAD_OPTIONS) || is_listed(name, OTHER_OPTIONS_WITH_VALUE) => {
                Takes::Setting
            }
            _ => Takes::Nothing,
        })
    }

    fn complete_script(&self, typed: &Path) -> Option<PathBuf> {
        modules::with_extension(typed)
    }

    fn add_command_settings(&self, plan: &mut PlanBuilder, program: &str) {
        modules::point_at_tsconfig(plan, program);
    }

    fn add_option_value(&self, plan: &mut PlanBuilder, option: &InterpreterOption, value: &str) -> Passed {
        if option.takes == Takes::Code {
            Ok(value.to_owned())
        } else if !is_listed(option.name, PRELOAD_OPTIONS) {
            Ok(add_path_word(plan, value, Some(option.name)))
        } else if value.starts_with(['.', '/']) {
            add_script_word(plan, self, value)
        } else {
            let condition = if is_listed(option.name, "--require -r") { "require" } else { "import" };
            Ok(modules::add_preload(plan, value, condition).unwrap_or_else(|| value.to_owned()))
        }
    }

    fn add_script(&self, plan: &mut PlanBuilder, script: &Path) {
        modules::add_node_modules(plan, script.parent().unwrap_or(script));
    }

    fn add_hashbang_script(&self, plan: &mut PlanBuilder, interpreter: &str, script: &Path) {
        if interpreter == "node" {
            self.add_script(plan, script);
        }
    }

    fn add_loose_script(&self, plan: &mut PlanBuilder, folder: &Path) {
        plan.mount_if_plain(&folder.join("package.json"), true);
        modules::add_node_modules(plan, folder);
    }

    fn add_package_imports(&self, plan: &mut PlanBuilder, root: &Path) {
        if has_manifest(self, root) || children(root).iter().any(|entry| is_javascript(entry)) {
            modules::add_node_modules(plan, root);
        }
    }

    fn add_import_folder(&self, plan: &mut PlanBuilder, folder: &Path) {
        modules::add_module_folder(plan, folder);
    }
}

pub(super) fn is_javascript(path: &Path) -> bool {
    is_listed(extension_of(path), EXTENSIONS)
}
