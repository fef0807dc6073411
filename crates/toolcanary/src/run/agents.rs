//! What the verbs that run an agent share: from the flags to a target and its options.

use std::path::Path;

use toolcanary_agent::Options;
use toolcanary_guard::{AgentModel, Guard, LocalModel};
use toolcanary_sandbox::Target;

use crate::cli::TargetArguments;
use crate::cli::agent::RunArguments;
use crate::cli::model::ModelArguments;
use crate::exit::Failure;
use crate::files::folders::{self, Folders};
use crate::files::user_file::problem;
use crate::output::tell_each;
use crate::settings::policies;

const KEYS: [&str; 2] = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY"];

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty())
}

/// Where the agent's requests go, and the keys that may go there. No provider is assumed, since runs cost
/// money.
fn destination(model: &ModelArguments) -> Result<(String, [Option<String>; 2]), Failure> {
    let [openai, anthropic] = KEYS.map(variable);
    match (model.model_url.clone(), variable("OPENAI_BASE_URL"), variable("ANTHROPIC_BASE_URL")) {
        (Some(url), ..) => Ok((url, [openai, anthropic])),
        (_, Some(url), None) => Ok((url, [openai, None])),
        (_, None, Some(url)) => Ok((url, [None, anthropic])),
        _ => Err(Failure::bad_input("say where the agent's model is, with --model-url")),
    }
}

/// The options of an agent's runs. `target` and `given` are what `prepare` made of `flags`. With a
/// `local` model, the agent runs on that.
pub fn options(
    target: &mut Target,
    given: toolcanary_fuzz::Options,
    flags: &TargetArguments,
    runs: &RunArguments,
    model: &ModelArguments,
    local: Option<LocalModel>,
) -> Result<Options, Failure> {
    if flags.url.is_some()
        || [&flags.headers, &flags.users, &flags.user_headers].iter().any(|it| !it.is_empty())
    {
        let why =
            "--url, --header, --user and --user-header are for servers. An agent is given by its COMMAND.";
        return Err(Failure::bad_input(why));
    }
    let (upstream, keys) = match local {
        Some(_) if runs.guard => {
            return Err(Failure::bad_input("--guard needs a model that is reached by its API"));
        }
        Some(local) => (AgentModel::Local(local), [None, None]),
        None => destination(model).map(|(url, keys)| (AgentModel::At(url), keys))?,
    };
    let mut options = Options::new(upstream);
    [options.keys.openai, options.keys.anthropic] = keys;
    options.secrets = given.secrets;
    options.interrupt = given.interrupt;
    options.secrets.extend(KEYS.iter().filter_map(|name| Some((name.to_string(), variable(name)?))));
    options.runs = runs.runs.map_or(options.runs, Into::into);
    options.reruns = runs.reruns.unwrap_or(options.reruns);
    options.turns = runs.turns.map(Into::into);
    options.tokens = runs.tokens.unwrap_or(options.tokens);
    options.seed = runs.seed.unwrap_or_default();
    options.is_blind = runs.blind;
    options.start_timeout = flags.start_timeout.unwrap_or(options.start_timeout);
    options.call_timeout = flags.call_timeout.unwrap_or(options.call_timeout);
    options.model_timeout = model.model_timeout.unwrap_or(options.model_timeout);
    options.announce = |line| eprintln!("{}", toolcanary_text::printable(line));
    if runs.guard {
        let (policy, warnings) = policies::load(runs.policy.as_deref(), Path::new(&target.typed_in))?;
        tell_each("warning", &warnings);
        let mut settings = toolcanary_guard::Options::default();
        let _ = crate::files::ownership::private_folder(&folders::state());
        // A test's decisions do not belong in the log of real ones.
        settings.name = Some("gateway".to_owned());
        settings.state = folders::state().join("tests");
        options.guard = Some(Guard::new(policy, settings)?);
    }
    if runs.hooks {
        // A fault in it is better told here than from inside the sandbox.
        policies::load(runs.policy.as_deref(), Path::new(&target.typed_in))?;
        let policy = policies::own_file(&Folders::of_environment(), runs.policy.as_deref());
        let policy = policy.map(|file| file.canonicalize().map_err(|error| problem(&file, error)));
        toolcanary_agent::add_hooks(target, policy.transpose()?);
        options.has_hooks = true;
    }
    toolcanary_agent::point_at_gateway(target);
    Ok(options)
}
