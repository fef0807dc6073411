//! What the listeners of all the sandboxes of one run share.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use super::authority::Authority;
use super::recordings::Recordings;
use super::trust;
use crate::files::node::{self, Node, Tree};
use crate::secrets::{Replacement, Survey};

/// The certificate authorities and the recorded replies of one run.
pub(crate) struct Services {
    pub(super) trusted: Authority,
    pub(super) untrusted: Authority,
    pub(super) recordings: Recordings,
    recording_files: Vec<PathBuf>,
}

impl Services {
    /// `recordings` were loaded from `files`.
    pub fn new(recordings: Recordings, files: &[PathBuf]) -> io::Result<Self> {
        Ok(Self {
            recordings,
            recording_files: files.iter().filter_map(|file| file.canonicalize().ok()).collect(),
            trusted: Authority::new("toolcanary sandbox authority").map_err(io::Error::other)?,
            untrusted: Authority::new("toolcanary unknown authority").map_err(io::Error::other)?,
        })
    }

    /// Puts the authority's certificate where clients look, and blanks the recordings' own files,
    /// which may lie in the workspace or a mount with their cookies in them.
    pub fn furnish(&self, mounts: &[PathBuf], furniture: &mut Tree, survey: &mut Survey) {
        let certificate = self.trusted.certificate.as_str();
        node::insert(furniture, Path::new(trust::BUNDLE), Node::file(certificate));
        node::insert(
            furniture,
            Path::new(trust::JAVA_STORE),
            Node::file(trust::java_store(&self.trusted.der)),
        );
        for policy in trust::BROWSER_POLICIES {
            node::insert(furniture, Path::new(policy), Node::file(trust::browser_policy(&self.trusted.der)));
        }
        let bundles = trust::fixed_bundles(mounts).into_iter().map(|path| (path, certificate));
        let blanks = self.recording_files.iter().map(|path| (path.clone(), r#"{"log": {"entries": []}}"#));
        for (path, content) in bundles.chain(blanks) {
            if let Some(copy) = furniture.get_mut(&path) {
                *copy = Node::file(content);
            }
            survey.replacements.retain(|other| other.path != path);
            survey.replacements.push(Replacement { path, content: content.into(), names: Vec::new() });
        }
    }

    /// Leaves alone the variables that the user has set.
    pub fn extend_environment(env: &mut BTreeMap<String, String>, argv: &[String]) {
        // With its own variable, Node parses all its built-in authorities at every start, which takes 60 ms.
        let is_node = argv.first().is_some_and(|program| Path::new(program).ends_with("node"));
        if is_node {
            let options = env.entry("NODE_OPTIONS".to_owned()).or_default();
            *options = format!("--use-openssl-ca {options}").trim_end().to_owned();
        }
        let java = env.entry("JAVA_TOOL_OPTIONS".to_owned()).or_default();
        *java = format!("-Djavax.net.ssl.trustStore={} {java}", trust::JAVA_STORE).trim_end().to_owned();
        for name in trust::VARIABLES.iter().filter(|name| !is_node || **name != "NODE_EXTRA_CA_CERTS") {
            env.entry((*name).to_owned()).or_insert_with(|| trust::BUNDLE.to_owned());
        }
    }
}
