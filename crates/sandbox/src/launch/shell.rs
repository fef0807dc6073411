//! Guesses which programs and scripts a piece of shell text starts.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::places::{is_listed, is_source, is_system, name_of, text_of, word_for};
use super::plan::Plan;
use super::program::is_program;

static DIRNAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\(dirname [^()]*(\([^()]*\))?[^()]*\)|\$\{[^}]*%/\*\}").expect("a valid pattern")
});
static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(\$\{?\w+\}?|~)/").expect("a valid pattern"));
static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?:"[^"]*"|'[^']*'|[^\s;&|<>()"'])+"#).expect("a valid pattern"));

fn unquoted(word: &str) -> String {
    word.replace(['"', '\''], "")
}

impl Plan<'_> {
    pub(super) fn add_shell_script(&mut self, script: &Path) {
        if let Some(folder) = script.parent().filter(|_| self.first_visit("shell", script)) {
            self.add_shell_words(&text_of(script), script, folder);
        }
    }

    /// Handles the text after `sh -c`, and returns it with its relative files made absolute.
    pub(super) fn add_shell_text(&mut self, text: &str) -> String {
        let typed_in = &self.folder.clone();
        self.add_shell_words(text, Path::new("the command"), typed_in);
        if WORD.find_iter(text).any(|word| word.as_str() == "cd") {
            return text.to_owned();
        }
        let make_absolute = |found: &Captures| {
            let word = unquoted(&found[0]);
            let path = self.absolute(&word);
            let is_relative_file =
                !word.starts_with('/') && word != "." && word.contains(['/', '.']) && path.exists();
            if is_relative_file {
                format!("'{}'", word_for(&path).replace('\'', r"'\''"))
            } else {
                found[0].to_owned()
            }
        };
        WORD.replace_all(text, make_absolute).into_owned()
    }

    fn add_shell_words(&mut self, text: &str, source: &Path, folder: &Path) {
        let text = DIRNAME.replace_all(text, "$$folder");
        let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        let mut working_folder = folder.to_owned();
        for command in lines.flat_map(|line| line.split([';', '&', '|'])) {
            let words: Vec<_> = WORD.find_iter(command).map(|word| unquoted(word.as_str())).collect();
            let is_prefix =
                |word: &&String| word.contains('=') || is_listed(word, "exec env nohup then else do if");
            let program = words.iter().find(|word| !is_prefix(word));
            if let Some(found) =
                program.filter(|word| !word.contains('/')).and_then(|word| self.look_up(word))
            {
                self.add_named_in_shell(source, &found);
            }
            for word in &words {
                let value = word.split_once('=').map_or(word.as_str(), |(_, value)| value);
                let path = self.expand(value, folder, &working_folder);
                if program.is_some_and(|program| program == "cd") && word != "cd" && path.is_dir() {
                    working_folder = path;
                } else if value.contains(['/', '.']) && path.is_file() {
                    self.add_named_in_shell(source, &path);
                }
            }
            if let Some(pair) = words.windows(2).find(|pair| pair[0] == "-m") {
                self.add_main_module(&pair[1]);
            }
        }
    }

    /// A leading variable other than the home is nearly always the script's own folder.
    fn expand(&self, word: &str, script_folder: &Path, working_folder: &Path) -> PathBuf {
        let Some(variable) = VARIABLE.find(word) else { return working_folder.join(word) };
        let is_home = ["~/", "$HOME/", "${HOME}/"].contains(&variable.as_str());
        self.places.home.as_deref().filter(|_| is_home).unwrap_or(script_folder).join(&word[variable.end()..])
    }

    fn add_named_in_shell(&mut self, source: &Path, path: &Path) {
        if name_of(path) == "activate" {
            return self.add_named_in_shell(source, &path.with_file_name("python"));
        }
        let is_code = |real: &Path| is_program(real) || (is_source(real) && !name_of(real).starts_with('.'));
        let Some(real) = self.follow(source, path, is_code) else { return };
        if !is_program(&real) {
            self.add_code(&real);
        } else if let Err(error) = self.add_program(path)
            && !is_system(&real)
        {
            self.warn(error.to_string());
        }
    }
}
