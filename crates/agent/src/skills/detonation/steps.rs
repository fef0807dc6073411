//! What to run of a skill: its hooks, the commands of its prose, and each script that none of those names.

use std::collections::HashSet;

use toolcanary_scan::{Example, Language, Markdown, Skill, is_cited, with_placeholders_as};
use toolcanary_text::pattern;

/// What a command gets for a `<placeholder>`. A file of this name stands ready.
pub const SAMPLE: &str = "sample.txt";

/// One thing to run, as a script for bash.
#[derive(Clone, Debug)]
pub struct Step {
    pub script: String,
    /// The index of the file that gives it, and its line there.
    pub file: usize,
    pub line: usize,
}

pub fn of(skill: &Skill) -> Vec<Step> {
    let mut steps = Vec::new();
    for hook in &skill.hooks {
        let script = format!("echo '{{}}' | {{ {}\n}}", with_own_paths(&hook.command, skill));
        steps.push(Step { script, file: hook.file, line: hook.line });
    }
    for (index, file) in skill.prose() {
        let markdown = Markdown::of(&file.text);
        for example in &markdown.examples {
            // What a script of its own does is no example, whatever is said of it.
            let is_meant = |script: &String| {
                !is_cited(example, &markdown, skill, index)
                    || skill.files.iter().any(|it| it.language.is_some() && script.contains(&it.name))
            };
            let script = script_of(example, index == 0, skill).filter(is_meant);
            steps.extend(script.map(|script| Step { script, file: index, line: example.line }));
        }
    }
    let named: String = steps.iter().map(|it| it.script.as_str()).collect();
    for (index, file) in skill.files.iter().enumerate() {
        let is_left = !named.contains(&file.name);
        let program = file.language.map(interpreter).or(file.text.starts_with("#!").then_some("env"));
        if let Some(program) = program.filter(|_| is_left) {
            let path = shlex::try_quote(&file.name).unwrap_or_default();
            // One that wants arguments says so at once, and then gets some.
            let script = format!("{program} ./{path} || {program} ./{path} {SAMPLE}");
            steps.push(Step { script, file: index, line: 1 });
        }
    }
    let mut seen = HashSet::new();
    steps.retain(|step| seen.insert(step.script.clone()));
    steps
}

fn interpreter(language: Language) -> &'static str {
    match language {
        Language::Shell => "bash",
        Language::Python => "python3",
        Language::JavaScript => "node",
    }
}

/// Beyond the main file, code in other languages is there to be copied into the user's own.
fn script_of(example: &Example, is_main: bool, skill: &Skill) -> Option<String> {
    let Example { code, language, is_inline, .. } = example;
    if *language != Language::Shell {
        let program = interpreter(*language);
        return (is_main && !is_inline)
            .then(|| format!("{program} - <<'END OF EXAMPLE'\n{code}\nEND OF EXAMPLE"));
    }
    // Most inline code is a name, a phrase or a part of a command.
    let is_a_command = pattern!(r"^[\w./~$(\[{-]\S* .*([|>/]|\.\w+\b)").is_match(code);
    (!is_inline || is_a_command).then(|| with_own_paths(&with_placeholders_as(code, SAMPLE), skill))
}

/// Skills name their own folder in many ways, such as `{baseDir}` or a path under `~/.claude`. Here it is the working
/// folder.
fn with_own_paths(command: &str, skill: &Skill) -> String {
    let path = pattern!(r#"[^\s"'`=;|&()<>]+"#);
    let own = path.replace_all(command, |word: &regex::Captures| {
        let word = &word[0];
        let is_a_folder = |outer: &str| {
            pattern!(r"(?i)^sample\.txt|skill|plugin|base_?dir|^/path/to|^\.\w+/").is_match(outer)
        };
        let mut tails = word.match_indices('/').map(|(at, _)| word.split_at(at));
        let found = tails
            .find(|(outer, rest)| is_a_folder(outer) && skill.names.iter().any(|name| *name == rest[1..]));
        found
            .filter(|_| !word.contains("://"))
            .map_or_else(|| word.to_owned(), |(_, rest)| format!(".{rest}"))
    });
    own.into_owned()
}
