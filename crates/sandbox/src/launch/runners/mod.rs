//! Commands that only fetch or start another: `npx`, `uv run`, `uvx` and container engines.
//!
//! A runner is never run. Its words are read, what it needs is installed into the cache without running any
//! of it, and the command becomes the one that the runner would have started.

mod cache;
mod error;
mod installer;
mod npm;
mod npx;
mod options;
pub(crate) mod uv;

use std::path::Path;

pub use error::RunnerError;

use super::LaunchError;
use super::places::{is_listed, name_of, text_of, word_for};
use super::plan::Plan;
use options::{Grammar, Options};

/// How the packages that a command names are fetched.
#[derive(Clone, Copy, Debug, Default)]
pub struct Downloads {
    /// Called with a sentence for the user before each step that waits for the network.
    pub announce: Option<fn(&str)>,
    /// Whether the command may name registries and URLs: true if the user gave it, false if it was found.
    pub may_name_hosts: bool,
}

/// The options and words of `PROGRAM [OPTIONS] VERB [OPTIONS] WORDS`, if the verb is one of those given.
fn after_verb<'w>(
    grammar: &Grammar,
    mut words: &'w [String],
    verbs: &[&str],
) -> Result<Option<(Options, &'w [String])>, RunnerError> {
    let mut options = Options::default();
    for spellings in verbs {
        if !words.iter().any(|word| is_listed(word, spellings)) {
            return Ok(None);
        }
        match options.read(grammar, words)? {
            [verb, rest @ ..] if is_listed(verb, spellings) => words = rest,
            _ => return Ok(None),
        }
    }
    let words = options.read(grammar, words)?;
    Ok(Some((options, words)))
}

impl Plan<'_> {
    /// The command that a runner would start, or `None` if this is no runner.
    pub(super) fn behind_runner(&mut self, command: &[String]) -> Result<Option<Vec<String>>, LaunchError> {
        let Some((first, rest)) = command.split_first() else { return Ok(None) };
        let runner = name_of(Path::new(first));
        let (grammar, verbs): (_, &[&str]) = match runner {
            "docker" | "podman" | "nerdctl" | "docker-compose" => {
                return Err(LaunchError::Container(runner.to_owned()));
            }
            "npx" | "bunx" | "pnpx" => (&npx::GRAMMAR, &[]),
            "npm" | "pnpm" | "yarn" => (&npx::GRAMMAR, &["exec x dlx"]),
            "uvx" => (&uv::GRAMMAR, &[]),
            "pipx" => (&uv::GRAMMAR, &["run"]),
            "uv" => match after_verb(&uv::GRAMMAR, rest, &["run"])? {
                Some((options, words)) => return Ok(Some(self.behind_uv_run(&options, words)?)),
                None => (&uv::GRAMMAR, &["tool", "run uvx"]),
            },
            _ => return Ok(None),
        };
        let Some((options, words)) = after_verb(grammar, rest, verbs)? else { return Ok(None) };
        let mut words = words.to_vec();
        if runner == "npm"
            && let Some(separator) = words.iter().position(|word| word == "--")
        {
            words.remove(separator);
        }
        let is_python = is_listed(runner, "uv uvx pipx");
        Ok(Some(if is_python {
            self.behind_uvx(&options, &words)
        } else {
            self.behind_npx(&options, &words)
        }?))
    }

    /// Puts a folder of programs first on the `PATH`, as runners do.
    fn prefer_programs_in(&mut self, folder: &Path) {
        self.host_path.insert(0, folder.to_owned());
    }

    fn allow_host(&self, named: &str) -> Result<(), RunnerError> {
        if self.request.downloads.may_name_hosts { Ok(()) } else { Err(RunnerError::Host(named.to_owned())) }
    }

    /// A package of the same name from the default registry may be someone else's, so the user has to know.
    fn warn_of_settings(&mut self, file: &Path, setting: &str, option: &str) {
        let is_users_own = file.parent() == self.places.home.as_deref();
        if !is_users_own && text_of(file).contains(setting) {
            self.warn(format!(
                "the {setting} in {} was ignored; to use it, add {option} to the command",
                file.display()
            ));
        }
    }

    /// The typed options that the installer is given too. Those in `naming_hosts` need the user's word.
    fn passed_on(
        &self,
        options: &Options,
        plain: &str,
        naming_hosts: &str,
    ) -> Result<Vec<String>, RunnerError> {
        let mut passed = Vec::new();
        for (name, value) in options.among(naming_hosts) {
            let value = value.unwrap_or_default();
            // The installer runs elsewhere, so a folder needs its full path.
            let folder = Some(self.absolute(value)).filter(|path| path.is_dir());
            if folder.is_none() || name != "--find-links" {
                self.allow_host(name)?;
            }
            passed.push(format!("{name}={}", folder.map_or(value.to_owned(), |folder| word_for(&folder))));
        }
        let word =
            |(name, value): (&str, Option<&str>)| value.map_or(name.to_owned(), |it| format!("{name}={it}"));
        passed.extend(options.among(plain).map(word));
        Ok(passed)
    }
}
