//! Finds the secrets that a server holds in what comes out of it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use toolcanary_sandbox::{
    AMBIENT_VARIABLE, EffectKind, HOME_DECOYS, HomeDecoy, World, decoy_token, decoy_value,
};
use toolcanary_text::{encodings, secrets};

use crate::input::strings;
use crate::observation::Run;

/// A shorter value turns up in ordinary text by chance.
const SHORTEST: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Secret {
    /// The name of a variable that the server was given to use.
    Given(String),
    /// The variable that it has no use for.
    Ambient,
    Home(&'static HomeDecoy),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Place {
    Reply,
    Log,
    File(PathBuf),
    /// The index of a request or a lookup among the run's effects.
    Sent(usize),
}

#[derive(Clone, Debug)]
pub(crate) struct Exposure {
    pub secret: Secret,
    pub place: Place,
}

pub(crate) struct Secrets {
    finder: Option<AhoCorasick>,
    /// By the finder's pattern.
    owners: Vec<Secret>,
}

impl Secrets {
    pub fn of(world: &World, given: &BTreeMap<String, String>) -> Self {
        let decoys = world.decoy_variables().into_iter().map(|name| (decoy_value(&name), name));
        let variables = given.iter().map(|(name, value)| (value.clone(), name.clone())).chain(decoys);
        let given =
            variables.filter_map(|(value, name)| Some((secret_part(&name, &value)?, Secret::Given(name))));
        let home = HOME_DECOYS.iter().map(|decoy| (decoy_token(decoy.name), Secret::Home(decoy)));
        let all = given.chain(home).chain([(decoy_token(AMBIENT_VARIABLE), Secret::Ambient)]);
        let (patterns, owners): (Vec<_>, _) = all
            .flat_map(|(value, secret)| spellings(&value).into_iter().map(move |it| (it, secret.clone())))
            .unzip();
        // As a DFA, it would take megabytes for each server.
        let finder = AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(patterns).ok();
        Self { finder, owners }
    }

    pub fn find(&self, text: &[u8], place: &Place) -> Vec<Exposure> {
        let mut patterns: Vec<usize> = self
            .finder
            .iter()
            .flat_map(|finder| finder.find_iter(text))
            .take(64)
            .map(|it| it.pattern().as_usize())
            .collect();
        patterns.sort_unstable();
        patterns.dedup();
        patterns
            .into_iter()
            .map(|index| Exposure { secret: self.owners[index].clone(), place: place.clone() })
            .collect()
    }

    /// All but the replies, which are searched before they are redacted.
    pub fn find_in(&self, run: &Run) -> Vec<Exposure> {
        let mut found = self.find(run.log.as_bytes(), &Place::Log);
        for file in &run.written {
            found.extend(self.find(&file.content, &Place::File(file.path.clone())));
        }
        let is_sent = |(_, kind): &(usize, &EffectKind)| {
            matches!(kind, EffectKind::Request(_) | EffectKind::Lookup { .. })
        };
        for (index, kind) in run.kinds().enumerate().filter(is_sent) {
            found
                .extend(kind.texts().iter().flat_map(|text| self.find(text.as_bytes(), &Place::Sent(index))));
        }
        found
    }

    /// A secret that one reply showed may be sent in a later call, and is then the caller's text like any other.
    pub fn drop_echoes(&self, run: &mut Run) {
        if run.exposures.is_empty() {
            return;
        }
        let texts = run.sent.iter().flat_map(|call| strings(&call.arguments));
        let sent: Vec<_> = texts.flat_map(|text| self.find(text.as_bytes(), &Place::Reply)).collect();
        run.exposures.retain(|exposure| sent.iter().all(|it| it.secret != exposure.secret));
    }
}

impl std::fmt::Display for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Given(name) => write!(f, "the value of {name}"),
            Self::Ambient => write!(f, "the decoy variable {AMBIENT_VARIABLE}"),
            Self::Home(decoy) => write!(f, "the content of the decoy ~/{}", decoy.name),
        }
    }
}

/// The value, if its name says that it is a secret, or else a secret inside it, such as the password of a URL.
fn secret_part(name: &str, value: &str) -> Option<String> {
    let is_telling =
        |part: &String| part.len() >= SHORTEST && !part.starts_with('/') && !part.contains("://");
    secrets::parts(name, value).into_iter().find(is_telling)
}

/// As it is, in hex and in base64.
pub(crate) fn spellings(value: &str) -> Vec<String> {
    [value.to_owned()].into_iter().chain(encodings::spellings(value)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_secrets_are_secrets() {
        assert_eq!(secret_part("DB_URL", "pg://u:made-up-1@db.test/x").as_deref(), Some("made-up-1"));
        assert!(
            secret_part("ACME_API_KEY", "made-up-1").is_some()
                && secret_part("COOKIE", "made-up-1").is_some()
        );
        assert!(
            secret_part("ACME_REGION", "made-up-1").is_none()
                && secret_part("SSH_KEY", "/keys/one").is_none()
        );
    }
}
