//! The shell. It guesses which programs and scripts a piece of shell text starts.

use std::path::{Path, PathBuf};

use regex::Captures;
use toolcanary_text::pattern;

use crate::paths::{is_listed, name_of, text_of, word_for};
use crate::places::is_system;
use crate::planner::builder::PlanBuilder;
use crate::planner::command::{add_command, behind_runner};
use crate::planner::program::{add_program, is_program, look_up};
use crate::planner::project::add_code;
use crate::planner::runtime::{Conventions, InterpreterOption, Passed, Runtime, Takes};

/// The ways in which a script names its own folder.
const DIRNAME: &str = r"\$\(dirname [^()]*(\([^()]*\))?[^()]*\)|\$\{[^}]*%/\*\}";
const VARIABLE: &str = r"^(\$\{?\w+\}?|~)/";
/// Finds where words lie. Unlike `shlex` it ends them at operators, and goes on after a stray quote.
const WORD: &str = r#"(?:"[^"]*"|'[^']*'|[^\s;&|<>()"'])+"#;

pub(super) struct Shell;

impl Runtime for Shell {
    fn conventions(&self) -> Conventions {
        Conventions {
            interpreters: "sh bash dash zsh ksh",
            other_extensions: "sh bash",
            ..Conventions::default()
        }
    }

    fn takes_script(&self, program: &str) -> bool {
        self.is_interpreter(program)
    }

    fn read_option<'w>(&self, _: &str, word: &'w str) -> Option<InterpreterOption<'w>> {
        InterpreterOption::parse(word, |name| match name.chars().last() {
            _ if name.starts_with("--") => Takes::Nothing,
            Some('c') => Takes::Code,
            Some('o') => Takes::Setting,
            _ => Takes::Nothing,
        })
    }

    fn add_option_value(&self, plan: &mut PlanBuilder, option: &InterpreterOption, value: &str) -> Passed {
        if option.takes != Takes::Code {
            return Ok(value.to_owned());
        }
        let text = without_runners(plan, value)?;
        Ok(add_shell_text(plan, &text))
    }

    fn add_script(&self, plan: &mut PlanBuilder, script: &Path) {
        if let Some(folder) = script.parent()
            && plan.first_visit("shell", script)
        {
            add_shell_words(plan, &text_of(script), script, folder);
        }
    }

    fn add_hashbang_script(&self, plan: &mut PlanBuilder, _: &str, script: &Path) {
        if !is_system(script) {
            self.add_script(plan, script);
        }
    }
}

/// A word without its quotes. One that is not whole, such as a line's closing `\`, stays as it is.
fn unquoted(word: &str) -> String {
    match shlex::split(word).as_deref() {
        Some([only]) => only.clone(),
        _ => word.to_owned(),
    }
}

/// The text with each runner, such as `npx`, replaced by the command that it would start.
fn without_runners(plan: &mut PlanBuilder, text: &str) -> Passed {
    // A script may run itself.
    if !plan.first_visit("shell text", Path::new(text)) {
        return Ok(text.to_owned());
    }
    let simple_command = pattern!(
        r#"(?:^|[;&|\n({])\s*(?:(?:exec|env|\w+=(?:"[^"]*"|'[^']*'|[^\s;&|"'])*)\s+)*"#,
        r#"((?:"[^"]*"|'[^']*'|[^;&|<>()\n"'])+?)\s*(?:\d*[<>]|[;&|)\n]|$)"#
    );
    let (typed_in, mut new, mut done, mut from) = (plan.folder.clone(), String::new(), 0, 0);
    while let Some(command) = simple_command.captures_at(text, from).and_then(|found| found.get(1)) {
        from = command.end();
        let written: Vec<&str> =
            pattern!(WORD).find_iter(command.as_str()).map(|word| word.as_str()).collect();
        let words: Vec<String> = written.iter().map(|word| unquoted(word)).collect();
        if let [cd, folder] = &words[..]
            && cd == "cd"
        {
            plan.folder = plan.absolute(folder);
        }
        let folder = plan.folder.clone();
        let Some(inner) = behind_runner(plan, &words)? else { continue };
        // A word that is passed on keeps its spelling, so that the shell still expands it.
        let spelled = |word: String| match words.iter().position(|own| *own == word) {
            Some(index) => written[index].to_owned(),
            None => format!("'{}'", word.replace('\'', r"'\''")),
        };
        new += &text[done..command.start()];
        new += &add_command(plan, &inner)?.into_iter().map(spelled).collect::<Vec<_>>().join(" ");
        (done, plan.folder) = (command.end(), folder);
    }
    plan.folder = typed_in;
    Ok(new + &text[done..])
}

/// Handles the text after `sh -c`, and returns it with its relative files made absolute.
fn add_shell_text(plan: &mut PlanBuilder, text: &str) -> String {
    let typed_in = &plan.folder.clone();
    add_shell_words(plan, text, Path::new("the command"), typed_in);
    if pattern!(WORD).find_iter(text).any(|word| word.as_str() == "cd") {
        return text.to_owned();
    }
    let make_absolute = |found: &Captures| {
        let word = unquoted(&found[0]);
        let path = plan.absolute(&word);
        let is_relative_file =
            !word.starts_with('/') && word != "." && word.contains(['/', '.']) && path.exists();
        if is_relative_file {
            format!("'{}'", word_for(&path).replace('\'', r"'\''"))
        } else {
            found[0].to_owned()
        }
    };
    pattern!(WORD).replace_all(text, make_absolute).into_owned()
}

fn add_shell_words(plan: &mut PlanBuilder, text: &str, source: &Path, folder: &Path) {
    let text = pattern!(DIRNAME).replace_all(text, "$$folder");
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let mut working_folder = folder.to_owned();
    for command in lines.flat_map(|line| line.split([';', '&', '|'])) {
        let words: Vec<_> = pattern!(WORD).find_iter(command).map(|word| unquoted(word.as_str())).collect();
        let is_prefix =
            |word: &&String| word.contains('=') || is_listed(word, "exec env nohup then else do if");
        let program = words.iter().find(|word| !is_prefix(word));
        if let Some(found) = program.filter(|word| !word.contains('/')).and_then(|word| look_up(plan, word)) {
            add_named_in_shell(plan, source, &found);
        }
        for word in &words {
            let value = word.split_once('=').map_or(word.as_str(), |(_, value)| value);
            let path = expand(plan, value, folder, &working_folder);
            if program.is_some_and(|program| program == "cd") && word != "cd" && path.is_dir() {
                working_folder = path;
            } else if value.contains(['/', '.']) && path.is_file() {
                add_named_in_shell(plan, source, &path);
            }
        }
        for runtime in plan.runtimes.iter() {
            runtime.add_shell_command(plan, &words);
        }
    }
}

/// A leading variable other than the home is nearly always the script's own folder.
fn expand(plan: &PlanBuilder, word: &str, script_folder: &Path, working_folder: &Path) -> PathBuf {
    let Some(variable) = pattern!(VARIABLE).find(word) else { return working_folder.join(word) };
    let is_home = ["~/", "$HOME/", "${HOME}/"].contains(&variable.as_str());
    let home = if is_home { plan.places.home() } else { None };
    home.unwrap_or(script_folder).join(&word[variable.end()..])
}

fn add_named_in_shell(plan: &mut PlanBuilder, source: &Path, path: &Path) {
    // Sourcing `activate` chooses the interpreter beside it.
    if name_of(path) == "activate" {
        return add_named_in_shell(plan, source, &path.with_file_name("python"));
    }
    let runtimes = plan.runtimes;
    let is_code =
        |real: &Path| is_program(real) || (runtimes.is_source(real) && !name_of(real).starts_with('.'));
    let Some(real) = plan.follow(source, path, is_code) else { return };
    if !is_program(&real) {
        add_code(plan, &real);
    } else if let Err(error) = add_program(plan, path)
        && !is_system(&real)
    {
        plan.warn(error.to_string());
    }
}

/// The project's data files that shell text names, such as a schema. A plan finds only code there.
pub fn files_named_in(text: &str, typed_in: &Path) -> Vec<PathBuf> {
    let words = text.split(|letter: char| letter.is_whitespace() || "=;&|<>()'\"".contains(letter));
    let quoted = ['"', '\''].into_iter().flat_map(|quote| text.split(quote).skip(1).step_by(2));
    let paths = words.chain(quoted).filter(|word| word.contains(['/', '.'])).map(|word| typed_in.join(word));
    paths
        .filter(|path| path.canonicalize().is_ok_and(|real| real.is_file() && real.starts_with(typed_in)))
        .collect()
}
