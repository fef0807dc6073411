//! Decides which words of a command name files, makes those absolute and mounts them.

use std::path::Path;

use super::LaunchError;
use super::node::with_extension;
use super::package::is_package;
use super::places::{is_kernel, is_listed, is_source, is_system, name_of, word_for};
use super::plan::{Plan, Resolved};
use super::program::{SHELLS, is_program};
use super::python::is_python;
use crate::secrets::has_secret_name;

const VERBS: &str = "serve server run start stdio http sse mcp dev watch test build debug local proxy";
const PATH_OPTION_WORDS: &str =
    "dir path file root folder config repo workspace db database data project cwd";
const NODE_OPTIONS_WITH_VALUE: &str = "-C --conditions --env-file --env-file-if-exists --tsconfig --project -P \
    --config --title --input-type --disable-warning --inspect-port --unhandled-rejections";

#[derive(Clone, Copy, PartialEq)]
enum Language {
    Python,
    Node,
    Shell,
}

fn language_of(program: &str) -> Option<Language> {
    match program {
        "node" | "nodejs" | "tsx" | "ts-node" | "ts-node-esm" => Some(Language::Node),
        _ if is_python(program) => Some(Language::Python),
        _ => is_listed(program, SHELLS).then_some(Language::Shell),
    }
}

type Words<'w> = std::slice::Iter<'w, String>;

impl Plan<'_> {
    /// Plans for a whole command, and returns it as it is run inside.
    pub(super) fn add_command(&mut self, command: &[String]) -> Result<Vec<String>, LaunchError> {
        let unwrapped = self.behind_runner(command)?;
        let mut words = unwrapped.as_deref().unwrap_or(command).iter();
        let first = words.next().filter(|word| !word.is_empty()).ok_or(LaunchError::EmptyCommand)?;
        let program = self.find_program(first)?;
        self.add_program(&program)?;
        self.point_at_tsconfig(name_of(&program));
        let mut argv = vec![word_for(&program)];
        let settings = words.clone().take_while(|word| word.contains('=')).count();
        if name_of(&program) == "env"
            && words.clone().nth(settings).is_some_and(|word| !word.starts_with('-'))
        {
            argv.extend(words.by_ref().take(settings).cloned());
            argv.extend(self.add_command(words.as_slice())?);
            return Ok(argv);
        }
        if let Some(language) = language_of(name_of(&program)) {
            self.add_interpreter_words(language, &mut words, &mut argv)?;
        }
        let mut option = None;
        for word in words {
            argv.push(self.add_argument(word, option));
            option = Some(word.as_str()).filter(|word| word.starts_with('-') && !word.contains('='));
        }
        Ok(argv)
    }

    /// Consumes an interpreter's options, up to and including the code to run.
    fn add_interpreter_words(
        &mut self,
        language: Language,
        words: &mut Words,
        argv: &mut Vec<String>,
    ) -> Result<(), LaunchError> {
        while let Some(word) = words.next() {
            if word == "watch" && name_of(Path::new(&argv[0])) == "tsx" {
                argv.push(word.clone());
                continue;
            }
            if !word.starts_with('-') {
                argv.push(self.add_script(word, language)?);
                break;
            }
            let (option, attached) = match word.split_once('=') {
                Some((option, value)) if word.starts_with("--") => (option, Some(value)),
                _ if language == Language::Python && word.starts_with("-m") && word.len() > 2 => {
                    ("-m", word.get(2..))
                }
                _ => (word.as_str(), None),
            };
            let ends_in = |letter: char| !option.starts_with("--") && option.ends_with(letter);
            let is_preload = is_listed(option, "--import --require -r --loader --experimental-loader");
            let (is_code, takes_value) = match language {
                Language::Python if option.starts_with("-W") || option.starts_with("-X") => {
                    (false, option.len() == 2)
                }
                Language::Python => (ends_in('m') || ends_in('c'), false),
                Language::Shell => (ends_in('c'), ends_in('o')),
                Language::Node => (
                    is_listed(option, "-e -p --eval --print"),
                    is_preload || is_listed(option, NODE_OPTIONS_WITH_VALUE),
                ),
            };
            let takes_next = attached.is_none() && (is_code || takes_value);
            let Some(value) = (if takes_next { words.next().map(String::as_str) } else { attached }) else {
                argv.push(word.clone());
                continue;
            };
            let value = match language {
                Language::Shell if is_code => self.add_shell_text(value),
                Language::Python if is_code && ends_in('m') => {
                    self.add_main_module(value);
                    value.to_owned()
                }
                Language::Node if is_preload => self.add_preload_word(value, option)?,
                Language::Node if !is_code => self.add_path_word(value, Some(option)),
                _ => value.to_owned(),
            };
            match attached {
                Some(_) if option.starts_with("--") => argv.push(format!("{option}={value}")),
                _ => argv.extend([option.to_owned(), value]),
            }
            if is_code {
                break;
            }
        }
        Ok(())
    }

    fn add_preload_word(&mut self, specifier: &str, option: &str) -> Result<String, LaunchError> {
        if specifier.starts_with(['.', '/']) {
            return self.add_script(specifier, Language::Node);
        }
        let condition = if is_listed(option, "--require -r") { "require" } else { "import" };
        Ok(self.add_preload(specifier, condition).unwrap_or_else(|| specifier.to_owned()))
    }

    fn add_script(&mut self, word: &str, language: Language) -> Result<String, LaunchError> {
        let typed = self.absolute(word);
        let completed = with_extension(&typed).filter(|_| language == Language::Node && !typed.exists());
        let path = completed.unwrap_or(typed);
        let resolved = Resolved::of(&path).ok_or_else(|| LaunchError::MissingScript(path.clone()))?;
        let real = &resolved.real;
        let is_code = is_source(real) || is_program(real) || is_package(real);
        if self.is_off_limits(real) || (self.is_diverted(&resolved) && !is_code) {
            return Err(LaunchError::Refused { path, reason: "it leads to a private place, or to no code" });
        }
        self.keep_links(&resolved);
        self.add_code(real);
        match language {
            Language::Shell => self.add_shell_script(real),
            Language::Node => self.add_node_modules(real.parent().unwrap_or(real)),
            Language::Python if real.parent().map(name_of) == Some("bin") => self.add_console_script(real),
            Language::Python => {}
        }
        Ok(word_for(&path))
    }

    /// Whether a link that came with a project, which the user may not know of, leads out of that project.
    fn is_diverted(&self, resolved: &Resolved) -> bool {
        resolved.links.iter().any(|(link, _)| {
            let folder = link.parent().unwrap_or(link);
            let typed_in = Some(self.folder.as_path()).filter(|typed_in| folder.starts_with(typed_in));
            let project = self.package_root(folder).or(typed_in.map(Path::to_owned));
            let project =
                project.filter(|project| !self.places.is_broad(project)).unwrap_or(folder.to_owned());
            !self.places.is_broad(&project) && !resolved.real.starts_with(project)
        })
    }

    fn add_argument(&mut self, word: &str, after_option: Option<&str>) -> String {
        match word.split_once('=') {
            Some((option, value)) if word.starts_with('-') => {
                format!("{option}={}", self.add_path_word(value, Some(option)))
            }
            _ if word.starts_with('-') => word.to_owned(),
            _ => self.add_path_word(word, after_option),
        }
    }

    fn add_path_word(&mut self, word: &str, option: Option<&str>) -> String {
        // Python's server runners take FILE:OBJECT.
        if let Some((file, object)) = word.rsplit_once(':')
            && file.ends_with(".py")
            && self.absolute(file).is_file()
        {
            return format!("{}:{object}", self.add_path_word(file, option));
        }
        let path = self.absolute(word);
        let Some(resolved) = Resolved::of(&path).filter(|_| !word.is_empty()) else {
            // A file that the server is to create in the workspace.
            let is_new_file =
                word.contains('/') && path.parent().is_some_and(|p| p.is_dir() && self.is_in_workspace(p));
            return if is_new_file { word_for(&path) } else { word.to_owned() };
        };
        let real = &resolved.real;
        let is_meant = word.contains(['/', '.'])
            || match option {
                Some(option) => PATH_OPTION_WORDS.split(' ').any(|part| option.to_lowercase().contains(part)),
                None => !is_listed(word, VERBS),
            }
            || (self.request.workspace == Some(real) && !is_listed(word, VERBS));
        if !is_meant || is_kernel(&path) {
            return word.to_owned();
        }
        let hides_its_kind = has_secret_name(&path) && !has_secret_name(real);
        if real.is_dir() && self.places.is_broad(real) && !self.shows(real) {
            self.warn(format!(
                "the command names {}, which holds too much to show to the server; use --workspace or --mount \
                 for the part that it needs",
                real.display()
            ));
        } else if (self.is_diverted(&resolved) || hides_its_kind) && !self.shows(real) {
            self.warn_not_followed(&path, real);
        } else {
            self.keep_links(&resolved);
            if real.is_file() && is_source(real) && !self.is_off_limits(real) {
                self.add_code(real);
            } else if !is_system(real) {
                self.mount(real, true);
            }
        }
        if word.starts_with('/') && !word.contains("..") { word.to_owned() } else { word_for(&path) }
    }

    /// Mounts the folders of a `PYTHONPATH`, `NODE_PATH` or `PATH` that the user gave.
    pub(super) fn add_given_import_paths(&mut self) {
        for variable in ["PYTHONPATH", "NODE_PATH", "PATH"] {
            let Some(value) = self.request.given_env.get(variable) else { continue };
            let folders: Vec<_> =
                value.split(':').filter(|entry| !entry.is_empty()).map(|e| self.absolute(e)).collect();
            for folder in &folders {
                let is_narrow = Resolved::of(folder).is_some_and(|resolved| {
                    !self.places.is_broad(&resolved.real)
                        && (!self.is_diverted(&resolved) || is_package(&resolved.real))
                });
                let is_usable = |real: &Path| is_narrow && name_of(real) != "shims";
                let Some(real) = self.follow(Path::new(variable), folder, is_usable) else { continue };
                match variable {
                    "PATH" => self.mount(&real, !is_system(&real)),
                    "NODE_PATH" => self.add_module_folder(&real),
                    _ => {
                        self.add_dependency(&real);
                        self.module_folders.push(real);
                    }
                }
            }
            if variable != "PATH" {
                let words: Vec<_> = folders.iter().map(|folder| word_for(folder)).collect();
                self.env.insert(variable.to_owned(), words.join(":"));
            }
        }
    }
}
