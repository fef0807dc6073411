//! What `npm run` would start. The script is run without npm, whose banner would be taken for the server's output.

use serde_json::Value;

use crate::error::RunnerError;
use crate::packages::options::{Grammar, Options};
use crate::paths::text_of;
use crate::planner::builder::PlanBuilder;
use crate::planner::project::add_code;
use crate::planner::runtime::Unwrapped;

const GRAMMAR: Grammar = Grammar {
    runner: "npm run",
    switches: "--silent --quiet --if-present --ignore-scripts --no-progress --no-color --no-update-notifier",
    with_value: "--prefix --loglevel",
    aliases: "-s=--silent -q=--quiet -C=--prefix --dir=--prefix --cwd=--prefix",
};

pub(super) fn unwrap(plan: &mut PlanBuilder, program: &str, words: &[String]) -> Unwrapped {
    if !["npm", "pnpm", "yarn"].contains(&program) {
        return Ok(None);
    }
    let Some((mut options, mut words)) = Options::after_verbs(&GRAMMAR, words, &[])? else { return Ok(None) };
    let is_named_so = words.first().is_some_and(|verb| ["run", "run-script"].contains(&verb.as_str()));
    if is_named_so {
        words = options.read(&GRAMMAR, &words[1..])?;
    }
    let Some((name, mut arguments)) = words.split_first() else { return Ok(None) };
    if program == "npm" {
        arguments = options.read(&GRAMMAR, arguments)?;
    }
    let start = plan.absolute(options.value("--prefix").unwrap_or("."));
    let Some(root) =
        start.ancestors().find(|it| it.join("package.json").is_file()).and_then(|it| it.canonicalize().ok())
    else {
        return Err(RunnerError::bad_file(&start.join("package.json"), "there is no such file"));
    };
    let file = root.join("package.json");
    let manifest: Value =
        serde_json::from_str(&text_of(&file)).map_err(|error| RunnerError::bad_file(&file, error))?;
    let script = |name: &str| manifest["scripts"][name].as_str();
    let Some(main) =
        script(name).or((name == "start" && root.join("server.js").is_file()).then_some("node server.js"))
    else {
        let no_script = RunnerError::bad_file(&file, format!("it has no script {name:?}"));
        return if is_named_so || name == "start" { Err(no_script) } else { Ok(None) };
    };
    let bins: Vec<_> =
        root.ancestors().map(|above| above.join("node_modules/.bin")).filter(|it| it.is_dir()).collect();
    for bin in bins.iter().rev() {
        plan.prefer_programs_in(bin);
    }
    add_code(plan, &root);
    plan.folder = root;
    let quoted = arguments.iter().filter(|word| *word != "--").filter_map(|word| shlex::try_quote(word).ok());
    let mut text = quoted.fold(main.to_owned(), |text, word| format!("{text} {word}"));
    if let Some(before) = script(&format!("pre{name}")).filter(|_| !options.has("--ignore-scripts")) {
        text = format!("{{ {before}\n}} </dev/null >&2 && {text}");
    }
    Ok(Some(vec!["sh".to_owned(), "-c".to_owned(), text]))
}
