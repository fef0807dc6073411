//! The variables that a confined server gets.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rustix::fs::{StatVfsMountFlags, statvfs};
use toolcanary_launch::Plan;
use url::Url;

use crate::confinement::{is_routine_variable, is_variable_among};
use crate::network::trust;

/// This process's variables, and the names that the user allows.
pub(super) struct Environment<'a> {
    variables: BTreeMap<String, OsString>,
    allowed: &'a [String],
}

impl<'a> Environment<'a> {
    pub fn of_process(allowed: &'a [String]) -> Self {
        let named = |(name, value): (OsString, OsString)| Some((name.into_string().ok()?, value));
        Self { variables: std::env::vars_os().filter_map(named).collect(), allowed }
    }

    pub fn all(&self) -> BTreeMap<String, String> {
        let as_text = |(name, value): (&String, &OsString)| Some((name.clone(), value.to_str()?.to_owned()));
        self.variables.iter().filter_map(as_text).collect()
    }

    /// Those that the user allows by name. A planner would open every folder of a given `PATH`.
    pub fn listed(&self) -> BTreeMap<String, String> {
        let mut listed = self.all();
        listed.retain(|name, _| name != "PATH" && is_variable_among(name, self.allowed));
        listed
    }

    pub fn withheld(&self) -> Vec<String> {
        self.variables.keys().filter(|name| !self.passes(name)).cloned().collect()
    }

    fn passes(&self, name: &str) -> bool {
        is_routine_variable(name) || is_variable_among(name, self.allowed)
    }

    /// The files and folders of certificates that the variables name.
    pub fn authorities(&self) -> impl Iterator<Item = PathBuf> {
        trust::VARIABLES
            .iter()
            .chain(&["SSL_CERT_DIR"])
            .filter_map(|name| self.variables.get(*name))
            .map(Into::into)
    }

    /// The host and the port of each HTTP proxy that the variables name.
    pub fn proxies(&self) -> Vec<(String, u16)> {
        let is_a_proxy =
            |name: &str| ["http_proxy", "https_proxy", "all_proxy"].contains(&&*name.to_ascii_lowercase());
        let address = |value: &str| {
            let url = if value.contains("://") { value.to_owned() } else { format!("http://{value}") };
            let url = Url::parse(&url).ok().filter(|url| url.scheme() == "http")?;
            Some((url.host_str()?.trim_matches(['[', ']']).to_owned(), url.port_or_known_default()?))
        };
        let values = self.variables.iter().filter(|(name, _)| is_a_proxy(name));
        values.filter_map(|(_, value)| address(value.to_str()?)).collect()
    }

    pub fn for_server(&self, plan: &Plan, scratch: &Path, library: &Path) -> BTreeMap<String, OsString> {
        let mut variables = self.variables.clone();
        variables.retain(|name, _| self.passes(name));
        variables.extend(plan.env.iter().map(|(name, value)| (name.clone(), value.into())));
        // The rest of the path stays, so that a program there is refused with a reason and does not seem missing.
        let own = self.variables.get("PATH").into_iter().flat_map(std::env::split_paths);
        let rest = own.filter(|folder| !plan.search_path.contains(folder));
        let path = std::env::join_paths(plan.search_path.iter().cloned().chain(rest));
        variables.insert("PATH".to_owned(), path.unwrap_or_default());
        variables.insert("TMPDIR".to_owned(), scratch.into());
        // c-ares takes no datagram from another address than it asked, and the resolver has none.
        variables.insert("RES_OPTIONS".to_owned(), "use-vc".into());
        // The loader would complain at the start of each program.
        if statvfs(library).is_ok_and(|it| !it.f_flag.contains(StatVfsMountFlags::NOEXEC)) {
            let preloaded = variables.entry("LD_PRELOAD".to_owned()).or_default();
            preloaded.push(if preloaded.is_empty() { "" } else { ":" });
            preloaded.push(library);
        }
        variables
    }
}
