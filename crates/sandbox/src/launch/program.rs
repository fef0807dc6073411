//! Finds a program, and mounts it with the interpreter behind it.

use std::path::{Path, PathBuf};

use super::LaunchError;
use super::package::has_marker;
use super::places::{is_executable, is_installed, is_listed, is_system, name_of, read_regular, word_for};
use super::plan::{Plan, Resolved};
use super::python::{is_python, library_folders, venv_of};
use super::shims::is_shim;

pub(super) const SHELLS: &str = "sh bash dash zsh ksh";

fn is_interpreter(name: &str) -> bool {
    is_python(name) || is_listed(name, SHELLS) || is_listed(name, "node nodejs bun deno ruby perl php java")
}

fn first_lines(path: &Path) -> String {
    String::from_utf8_lossy(&read_regular(path, 2048).unwrap_or_default()).into_owned()
}

/// Whether a file holds a program. The mode alone says little: some file systems set it on everything.
pub(super) fn is_program(path: &Path) -> bool {
    let start = first_lines(path);
    is_executable(path) && (start.starts_with("#!") || start.starts_with("\x7fELF"))
}

/// The interpreter that a script asks for: a path, or a name to look up.
fn interpreter_of(script: &Path) -> Option<String> {
    let text = first_lines(script);
    let mut lines = text.strip_prefix("#!")?.lines();
    let mut words = lines.next()?.split_whitespace();
    let first = words.next()?;
    // pip and uv write this second line when the path is too long for the first, or has a space.
    if let Some(rest) = lines.next().and_then(|line| line.strip_prefix("'''exec' ")) {
        let python = rest.rsplit_once(" \"$0\"")?.0.replace(['"', '\''], "");
        return Some(match python.rsplit_once(")/") {
            Some((_, beside)) if python.starts_with("$(") => word_for(&script.with_file_name(beside)),
            _ => python,
        });
    }
    if name_of(Path::new(first)) != "env" {
        return Some(first.to_owned());
    }
    let mut words = words.map(|word| word.strip_prefix("-S").unwrap_or(word));
    words.find(|word| !word.is_empty() && !word.starts_with('-') && !word.contains('=')).map(str::to_owned)
}

impl Plan<'_> {
    /// Finds a name as the user's shell would, and keeps its folder on the `PATH` inside.
    pub(super) fn look_up(&mut self, name: &str) -> Option<PathBuf> {
        let (entry, program) = self.host_path.iter().find_map(|entry| {
            let program = Some(entry.join(name)).filter(|program| is_executable(program))?;
            Some((entry.clone(), if is_shim(&program) { self.behind_shim(&program)? } else { program }))
        })?;
        self.path_inside.entry(entry).or_default().extend(program.parent().map(Path::to_owned));
        Some(program)
    }

    pub(super) fn find_program(&mut self, word: &str) -> Result<PathBuf, LaunchError> {
        let local = self.absolute(word);
        let not_found = |searched: String| {
            let hint = if word.contains(' ') {
                "; give the program and each argument as separate words".to_owned()
            } else if local.is_file() {
                format!("; for the file in this folder, write ./{word}")
            } else {
                String::new()
            };
            LaunchError::NotFound { program: word.to_owned(), searched, hint }
        };
        if !word.contains('/') {
            let searched = self.host_path.iter().map(|entry| word_for(entry)).collect::<Vec<_>>().join(", ");
            self.look_up(word).ok_or_else(|| not_found(searched))
        } else if !local.exists() {
            Err(not_found(word_for(local.parent().unwrap_or(&local))))
        } else if !is_executable(&local) {
            Err(LaunchError::NotExecutable(local))
        } else if is_shim(&local) {
            self.behind_shim(&local)
                .or_else(|| self.look_up(name_of(&local)))
                .ok_or_else(|| not_found(word.into()))
        } else {
            Ok(local)
        }
    }

    /// Servers and their tools call these by name.
    pub(super) fn add_default_interpreters(&mut self) {
        for name in ["python3", "python", "node"] {
            if let Some(program) = self.look_up(name)
                && let Some(real) = self.follow(&program, &program, is_program)
            {
                self.add_interpreter_files(&real);
                if let Some(venv) = venv_of(&program) {
                    self.add_venv(&venv);
                }
            }
        }
    }

    /// Mounts a canonical interpreter with its prefix, if it has one to itself.
    pub(super) fn add_interpreter_files(&mut self, real: &Path) {
        self.mount(real, false);
        if let Some(homebrew) = real.ancestors().find(|above| name_of(above) == ".linuxbrew") {
            return self.mount(homebrew, false);
        }
        let Some(prefix) = real.parent().filter(|folder| name_of(folder) == "bin").and_then(Path::parent)
        else {
            return;
        };
        let libraries: Vec<_> =
            library_folders(prefix).into_iter().filter(|lib| lib.join("os.py").is_file()).collect();
        let signs = ["conda-meta", "include/node", "lib/node_modules", "lib/ruby", "lib/jvm.cfg", "lib/php"];
        if self.places.is_broad(prefix) {
            for library in libraries.iter().filter(|_| is_python(name_of(real))) {
                self.mount_if_plain(library, false);
            }
        } else if !libraries.is_empty() || signs.iter().any(|sign| prefix.join(sign).exists()) {
            self.mount(
                prefix,
                prefix.join(".env").is_file() || has_marker(prefix, "package.json pyproject.toml"),
            );
        }
    }

    /// Mounts a program that the server is, or is started by.
    pub(super) fn add_program(&mut self, program: &Path) -> Result<(), LaunchError> {
        let Some(resolved) = Resolved::of(program).filter(|_| self.first_visit("program", program)) else {
            return Ok(());
        };
        let real = resolved.real.clone();
        if self.is_off_limits(&real) {
            return Err(LaunchError::Refused {
                path: real,
                reason: "it lies in a private or special folder",
            });
        }
        if !resolved.links.is_empty() && !is_program(&real) {
            return Err(LaunchError::NotExecutable(real));
        }
        self.keep_links(&resolved);
        if let Some(venv) = venv_of(program) {
            self.add_venv(&venv);
        }
        if is_interpreter(name_of(&real)) || is_interpreter(name_of(program)) {
            self.add_interpreter_files(&real);
            if is_python(name_of(program)) || is_python(name_of(&real)) {
                self.add_python(program);
            }
            return Ok(());
        }
        match interpreter_of(&real) {
            Some(interpreter) => self.add_script_program(&real, &interpreter),
            None => {
                self.add_binary(&real);
                Ok(())
            }
        }
    }

    fn add_binary(&mut self, binary: &Path) {
        if is_system(binary) {
            return;
        }
        self.add_interpreter_files(binary);
        let Some(folder) = binary.parent().filter(|folder| !self.places.is_broad(folder)) else { return };
        match self.package_root(binary) {
            _ if self.shows(folder) => {}
            Some(root) => self.add_dependency(&root),
            None if name_of(folder) != "bin" => self.mount(folder, true),
            None if folder.parent().is_some_and(|prefix| !self.places.is_broad(prefix)) => {
                self.mount_if_plain(&folder.with_file_name("lib"), true);
            }
            None => {}
        }
    }

    fn add_script_program(&mut self, script: &Path, interpreter: &str) -> Result<(), LaunchError> {
        let found = if interpreter.contains('/') {
            Some(self.absolute(interpreter))
        } else {
            self.look_up(interpreter)
        };
        let found = found.filter(|found| is_program(found)).ok_or_else(|| {
            LaunchError::MissingInterpreter { script: script.to_owned(), interpreter: interpreter.to_owned() }
        })?;
        if is_interpreter(name_of(&found)) || !interpreter.contains('/') {
            self.add_program(&found)?;
        } else if let Some(real) = self.follow(script, &found, is_program) {
            self.add_interpreter_files(&real);
        }
        let folder = script.parent().unwrap_or(script);
        let is_of_prefix = folder.parent().is_some_and(|prefix| !library_folders(prefix).is_empty());
        if name_of(folder) == "bin"
            && !is_installed(script)
            && (is_of_prefix || self.package_root(script).is_none())
        {
            self.mount(script, !is_of_prefix && !is_system(script));
        } else {
            self.add_code(script);
        }
        let name = name_of(&found);
        if is_python(name) && name_of(folder) == "bin" {
            self.add_console_script(script);
        } else if is_listed(name, SHELLS) && !is_system(script) {
            self.add_shell_script(script);
        } else if name == "node" {
            self.add_node_modules(folder);
        }
        Ok(())
    }
}
