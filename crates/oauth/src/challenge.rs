//! What a server asks for in `WWW-Authenticate`.

use serde::{Deserialize, Serialize};
use toolcanary_http::Head;
use toolcanary_text::pattern;

/// The scope that asks for a refresh token.
pub(crate) const OFFLINE_ACCESS: &str = "offline_access";
/// A server must not make a stored sign-in grow without end.
const MAX_SCOPES: usize = 256;

/// The OAuth challenges of one response, taken together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Challenge {
    pub resource_metadata: Option<String>,
    pub scopes: Vec<String>,
    pub error: Option<String>,
    /// It takes only tokens that are bound to a key by DPoP.
    pub needs_proof: bool,
}

impl Challenge {
    /// `None` if no challenge is OAuth's. A value that lacks its quotes is read too, as servers send such.
    pub fn of(head: &Head) -> Option<Self> {
        let part = pattern!(r#"([^\s,="]+)(?:\s*=\s*(?:"((?:\\.|[^"\\])*)"|([^\s,]*)))?"#);
        let values = head.headers.iter().filter(|(name, _)| name == "www-authenticate");
        let mut schemes: Vec<String> = Vec::new();
        let mut challenge = Self::default();
        let is_oauth = |scheme: &String| scheme == "bearer" || scheme == "dpop";
        for found in values.flat_map(|(_, value)| part.captures_iter(value)) {
            let name = found[1].to_ascii_lowercase();
            let Some(value) = found.get(2).or(found.get(3)) else {
                schemes.push(name);
                continue;
            };
            let value = pattern!(r"\\(.)").replace_all(value.as_str(), "$1").into_owned();
            match name.as_str() {
                _ if !schemes.last().is_some_and(is_oauth) => {}
                "resource_metadata" => _ = challenge.resource_metadata.get_or_insert(value),
                "error" => _ = challenge.error.get_or_insert(value),
                "scope" => add_scopes(&mut challenge.scopes, &[value]),
                _ => {}
            }
        }
        challenge.needs_proof = !schemes.iter().any(|scheme| scheme == "bearer");
        schemes.iter().any(is_oauth).then_some(challenge)
    }

    pub fn has_error(&self, code: &str) -> bool {
        self.error.as_deref() == Some(code)
    }
}

/// Adds those that are new. Each of `more` may hold several, a space apart.
pub(crate) fn add_scopes(scopes: &mut Vec<String>, more: &[String]) {
    for scope in more.iter().flat_map(|it| it.split_whitespace()) {
        if scopes.len() < MAX_SCOPES && scopes.iter().all(|known| known != scope) {
            scopes.push(scope.to_owned());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(values: &[&str]) -> Option<Challenge> {
        let headers = values.iter().map(|it| ("www-authenticate".to_owned(), (*it).to_owned())).collect();
        Challenge::of(&Head { status: 401, headers })
    }

    #[test]
    fn a_challenge_is_read_among_others_in_any_spelling() {
        let expected = Challenge {
            resource_metadata: Some("https://a.test/m?x=1".to_owned()),
            scopes: vec!["a:b".to_owned(), "c".to_owned()],
            ..Challenge::default()
        };
        for values in [
            &[r#"Bearer resource_metadata="https://a.test/m?x=1", scope="a:b c""#][..],
            &[r#"bearer Scope = "a:b  c c",resource_metadata=https://a.test/m?x=1"#],
            &[
                r#"Basic scope="no", Bearer realm="\", scope=no", scope="a:b c" resource_metadata="https:\/\/a.test/m?x=1""#,
            ],
            &[
                "Negotiate abc==",
                r#"DPoP scope="a:b""#,
                r#"Bearer scope=c, resource_metadata="https://a.test/m?x=1""#,
            ],
        ] {
            assert_eq!(read(values).as_ref(), Some(&expected), "{values:?}");
        }
        assert_eq!(read(&[r#"Basic realm="Bearer""#]), None);
        assert!(read(&["DPoP"]).unwrap().needs_proof);
    }
}
