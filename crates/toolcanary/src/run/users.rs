//! Reads `--user` and `--user-header`.

use std::collections::BTreeMap;

use toolcanary_fuzz::User;
use toolcanary_text::{pattern, secrets};

use super::target::{header, variable, without_scheme};
use crate::cli::TargetArguments;
use crate::exit::Failure;

/// The users of one run, in the order in which they were first named.
#[derive(Default)]
pub struct Users {
    pub users: Vec<User>,
    /// Those of each user, unless none has any.
    pub variables: Vec<BTreeMap<String, String>>,
    /// The values that must reach no report, each under a name. An id or a name is none.
    pub secrets: Vec<(String, String)>,
}

impl Users {
    pub fn of(arguments: &TargetArguments) -> Result<Self, Failure> {
        if !arguments.users.is_empty() && !arguments.user_headers.is_empty() {
            let why = "give --user for a server on standard input and output, or --user-header for one on HTTP, not both";
            return Err(Failure::bad_input(why));
        }
        let mut all = Self::default();
        for flag in &arguments.users {
            let (index, setting) = all.named_by(flag, "--user must be of the form NAME:VARIABLE=VALUE")?;
            let (name, value) = variable("--user", setting)?;
            all.note_secret(index, &name, &value);
            all.variables.resize(all.users.len(), BTreeMap::new());
            all.variables[index].insert(name, value);
        }
        for flag in &arguments.user_headers {
            let form = "--user-header must be one line of the form \"NAME:Header: value\"";
            let (index, line) = all.named_by(flag, form)?;
            let (name, value) = header(line).map_err(|_| Failure::bad_input(form))?;
            all.note_secret(index, &name, without_scheme(&value));
            all.users[index].headers.push((name, value));
        }
        if let [only] = &all.users[..] {
            let why = format!(
                "{} is the only user. Name another, who will try to get at what the first keeps",
                only.name
            );
            return Err(Failure::bad_input(why));
        }
        Ok(all)
    }

    /// The index of the user that a flag's value starts with, and the rest. An error does not quote it.
    fn named_by<'a>(&mut self, flag: &'a str, form: &str) -> Result<(usize, &'a str), Failure> {
        let parts = flag.trim().split_once(':').map(|(name, rest)| (name.trim(), rest.trim_start()));
        let is_whole =
            |(name, rest): &(&str, &str)| pattern!(r"^[\w.@-]{1,40}$").is_match(name) && !rest.is_empty();
        let (name, rest) = parts.filter(is_whole).ok_or_else(|| Failure::bad_input(form))?;
        if self.users.iter().all(|user| user.name != name) {
            self.users.push(User { name: name.to_owned(), headers: Vec::new() });
        }
        Ok((self.users.iter().position(|user| user.name == name).unwrap_or_default(), rest))
    }

    fn note_secret(&mut self, user: usize, name: &str, value: &str) {
        let is_secret =
            secrets::naming(name) != secrets::Naming::Ordinary || !secrets::parts(name, value).is_empty();
        if is_secret {
            self.secrets.push((format!("{}:{name}", self.users[user].name), value.to_owned()));
        }
    }
}
