//! Reads a runner's own options, which end at its first other word.

use crate::error::{Result, RunnerError};
use crate::paths::{is_listed, word_for};
use crate::planner::builder::PlanBuilder;

/// The options that a runner has, in lists that are separated by white space.
///
/// An unlisted option is refused: it may or may not take the next word.
pub(crate) struct Grammar {
    pub runner: &'static str,
    pub switches: &'static str,
    pub with_value: &'static str,
    /// Other spellings, as `-s=--spelling`.
    pub aliases: &'static str,
}

impl Grammar {
    fn long_name<'n>(&self, name: &'n str) -> &'n str {
        let mut aliases = self.aliases.split_whitespace().filter_map(|pair| pair.split_once('='));
        aliases.find(|(alias, _)| *alias == name).map_or(name, |(_, long)| long)
    }
}

/// The options that were typed, by their long names and with their values.
#[derive(Default)]
pub(crate) struct Options(Vec<(String, Option<String>)>);

impl Options {
    /// Reads `[OPTIONS] VERB [OPTIONS] WORDS`. Each of `verbs` lists the spellings of one that must be there.
    pub fn after_verbs<'w>(
        grammar: &Grammar,
        mut words: &'w [String],
        verbs: &[&str],
    ) -> Result<Option<(Self, &'w [String])>> {
        let mut options = Self::default();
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

    /// Takes in the leading options, and returns the words after them.
    pub fn read<'w>(&mut self, grammar: &Grammar, mut words: &'w [String]) -> Result<&'w [String]> {
        while let [word, rest @ ..] = words
            && word.starts_with('-')
        {
            words = rest;
            if word == "--" {
                break;
            }
            self.read_one(grammar, word, &mut words)?;
        }
        Ok(words)
    }

    /// Takes in one word of options, and the first of `rest` if that is a value.
    fn read_one(&mut self, grammar: &Grammar, word: &str, rest: &mut &[String]) -> Result<()> {
        let mut word = word.to_owned();
        // Short switches may be run together, as in `-qy` and `-yp PACKAGE`.
        while let Some((short, more)) = word.split_at_checked(2)
            && more.starts_with(char::is_alphabetic)
            && is_listed(grammar.long_name(short), grammar.switches)
        {
            self.0.push((grammar.long_name(short).to_owned(), None));
            word = format!("-{more}");
        }
        let (typed, attached) = match word.split_at_checked(2) {
            Some((short, value)) if short != "--" && !value.is_empty() => {
                (short, Some(value.strip_prefix('=').unwrap_or(value)))
            }
            _ => word.split_once('=').map_or((word.as_str(), None), |(name, value)| (name, Some(value))),
        };
        let name = grammar.long_name(typed);
        let is_scoped_registry = name.starts_with("--@") && name.ends_with(":registry");
        if is_listed(name, grammar.with_value) || is_scoped_registry {
            let value = attached.or_else(|| rest.split_off_first().map(String::as_str));
            let value = value.ok_or_else(|| RunnerError::MissingValue(typed.to_owned()))?;
            self.0.push((name.to_owned(), Some(value.to_owned())));
        } else if !is_listed(name, grammar.switches) {
            return Err(RunnerError::UnknownOption { runner: grammar.runner, option: typed.to_owned() });
        } else if attached == Some("false") {
            self.0.push((name.replacen("--", "--no-", 1), None));
        } else {
            self.0.push((name.to_owned(), None));
        }
        Ok(())
    }

    /// The given options of these names, in order. `--registry` stands for `--@SCOPE:registry` too.
    fn among<'o>(&'o self, names: &'o str) -> impl Iterator<Item = (&'o str, Option<&'o str>)> {
        let given = self.0.iter().map(|(name, value)| (name.as_str(), value.as_deref()));
        given.filter(|(name, _)| is_listed(if name.starts_with("--@") { "--registry" } else { name }, names))
    }

    pub fn has(&self, names: &str) -> bool {
        self.among(names).next().is_some()
    }

    pub fn values<'o>(&'o self, names: &'o str) -> impl Iterator<Item = &'o str> {
        self.among(names).filter_map(|(_, value)| value)
    }

    pub fn value<'o>(&'o self, names: &'o str) -> Option<&'o str> {
        self.values(names).last()
    }

    /// Fails if an option of one of the lists was typed. Each comes with the reason against it.
    pub fn refuse(&self, refused: &[(&str, &'static str)]) -> Result<()> {
        let typed = |&(names, because): &(&str, &'static str)| {
            Some(RunnerError::RefusedOption { option: self.among(names).next()?.0.to_owned(), because })
        };
        refused.iter().find_map(typed).map_or(Ok(()), Err)
    }

    /// Follows the option that moves the command into a folder, and says that a file of variables is not read.
    pub fn enter_folder(&self, plan: &mut PlanBuilder, option: &str) -> Result<()> {
        if let Some(folder) = self.value(option).map(|word| plan.absolute(word)) {
            plan.folder =
                folder.join(".").canonicalize().map_err(|error| RunnerError::bad_file(&folder, error))?;
        }
        if let Some(file) = self.value("--env-file") {
            plan.warn(format!(
                "--env-file {file} was not read, to keep its secrets out; give values with --env"
            ));
        }
        Ok(())
    }

    /// The typed options that the installer is given too. Those in `naming_hosts` need the user's word.
    pub fn passed_on(&self, plan: &PlanBuilder, plain: &str, naming_hosts: &str) -> Result<Vec<String>> {
        let mut passed = Vec::new();
        for (name, value) in self.among(naming_hosts) {
            let value = value.unwrap_or_default();
            // The installer runs elsewhere, so a folder needs its full path.
            let path = plan.absolute(value);
            if !path.is_dir() || name != "--find-links" {
                plan.request.downloads.allow_host(name)?;
            }
            passed.push(format!("{name}={}", if path.is_dir() { word_for(&path) } else { value.to_owned() }));
        }
        for (name, value) in self.among(plain) {
            passed.push(value.map_or(name.to_owned(), |value| format!("{name}={value}")));
        }
        Ok(passed)
    }
}
