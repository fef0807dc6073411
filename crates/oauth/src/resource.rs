//! A server's URL, and which addresses belong to the same protected resource.

use toolcanary_http::Origin;
use url::{Position, Url};

use crate::error::Error;

/// The URL of an MCP server.
#[derive(Clone)]
pub struct ServerUrl(pub(crate) Url);

impl ServerUrl {
    pub fn parse(url: &str) -> Result<Self, Error> {
        let (origin, target) = Origin::split(url)?;
        let url = Url::parse(&format!("{origin}{target}"));
        url.map(Self).map_err(|_| Error::Input("the URL is malformed"))
    }

    /// What tells this server from every other. It has the query, which may choose a tenant or hold a key.
    pub fn identity(&self) -> String {
        format!("{}{}", self.canonical(), &self.0[Position::AfterPath..])
    }

    /// Its name as a resource, if it gives itself none.
    pub(crate) fn canonical(&self) -> String {
        self.0[..Position::AfterPath].trim_end_matches('/').to_owned()
    }

    pub(crate) fn is_within(&self, resource: &str) -> bool {
        self.has_within(resource, self.0.path())
    }

    /// Whether a path on this server's origin is the resource's own, or below it.
    pub(crate) fn has_within(&self, resource: &str, path: &str) -> bool {
        let Ok(resource) = Url::parse(resource) else { return false };
        let Some(rest) = path.strip_prefix(resource.path().trim_end_matches('/')) else { return false };
        // Whatever routes the request may resolve these, and arrive outside.
        let may_climb = toolcanary_text::pattern!(r"(?i)\.\.|\\|%(?:2e|2f|5c|25)").is_match(rest);
        resource.origin() == self.0.origin()
            && resource.fragment().is_none()
            && (rest.is_empty() || rest.starts_with('/'))
            && (!may_climb || path == self.0.path())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_holds_its_own_paths_alone() {
        let server = ServerUrl::parse("https://Notes.test:443/ann/mcp/?team=1").unwrap();
        assert_eq!(server.identity(), "https://notes.test/ann/mcp?team=1");
        for own in ["https://notes.test", "https://notes.test/ann/", "https://notes.test/ann/mcp"] {
            assert!(server.is_within(own), "{own}");
        }
        for other in ["http://notes.test", "https://notes.test:1", "https://notes.test/an", "notes.test", ""]
        {
            assert!(!server.is_within(other), "{other}");
        }
        for path in ["/bob", "/annex", "/ann/../bob", "/ann/%2E%2e/bob", "/ann/..;/bob", "//ann"] {
            assert!(!server.has_within("https://notes.test/ann", path), "{path}");
        }
    }
}
