//! Finds the secrets that a server holds in what comes out of it.

use std::collections::{BTreeMap, BTreeSet};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use toolcanary_sandbox::{AMBIENT_VARIABLE, EffectKind, HOME_DECOYS, SandboxSpec, decoy_token, decoy_value};
use toolcanary_text::secrets;

use crate::input::json::strings;
use crate::observation::{Exposure, Outlet, Run, Secret, spellings};

/// A shorter value turns up in ordinary text by chance.
const MIN_LENGTH: usize = 8;
/// Bounds the work on a text that repeats a secret without end.
const MAX_MATCHES: usize = 64;

/// A search for all the secrets that one server was given, in each of their spellings.
pub(super) struct SecretFinder {
    finder: Option<AhoCorasick>,
    /// By the finder's pattern.
    owners: Vec<Secret>,
}

impl SecretFinder {
    pub fn of(sandbox_spec: &SandboxSpec, given: &BTreeMap<String, String>) -> Self {
        let decoys = sandbox_spec.decoy_variables().into_iter().map(|name| (decoy_value(&name), name));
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

    pub fn find(&self, text: &[u8], outlet: &Outlet) -> Vec<Exposure> {
        let matches = self.finder.iter().flat_map(|finder| finder.find_iter(text)).take(MAX_MATCHES);
        let patterns: BTreeSet<usize> = matches.map(|it| it.pattern().as_usize()).collect();
        let exposure = |index: usize| Exposure { secret: self.owners[index].clone(), outlet: outlet.clone() };
        patterns.into_iter().map(exposure).collect()
    }

    /// All but the replies, which are searched before they are redacted.
    pub fn find_in(&self, run: &Run) -> Vec<Exposure> {
        let mut found = self.find(run.log.as_bytes(), &Outlet::Log);
        for file in &run.written {
            found.extend(self.find(&file.content, &Outlet::File(file.path.clone())));
        }
        for (index, kind) in run.kinds().enumerate() {
            if matches!(kind, EffectKind::Request(_) | EffectKind::Lookup { .. }) {
                let outlet = Outlet::Sent(index);
                found.extend(kind.texts().iter().flat_map(|text| self.find(text.as_bytes(), &outlet)));
            }
        }
        found
    }

    /// A secret that one reply showed may be sent in a later call, and is then the caller's text like any other.
    pub fn drop_echoes(&self, run: &mut Run) {
        if run.exposures.is_empty() {
            return;
        }
        let texts = run.sent.iter().flat_map(|call| strings(&call.arguments));
        let sent: Vec<_> = texts.flat_map(|text| self.find(text.as_bytes(), &Outlet::Reply)).collect();
        run.exposures.retain(|exposure| sent.iter().all(|it| it.secret != exposure.secret));
    }
}

/// The value, if its name says that it is a secret, or else a secret inside it, such as the password of a URL.
fn secret_part(name: &str, value: &str) -> Option<String> {
    let is_telling =
        |part: &String| part.len() >= MIN_LENGTH && !part.starts_with('/') && !part.contains("://");
    secrets::parts(name, value).into_iter().find(is_telling)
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
