//! The parts of a URL, a `Location` or a request's target.

pub(super) struct Url<'a> {
    pub scheme: &'a str,
    /// In lower case, with no user or port. Empty if the text is relative.
    pub host: String,
    pub path: &'a str,
    /// With its `?`.
    pub query: &'a str,
}

impl<'a> Url<'a> {
    /// As lenient as a browser, which takes `http:host` and `\\host` to name a host too.
    pub fn split(text: &'a str) -> Self {
        const SLASHES: [char; 2] = ['/', '\\'];
        let text = text.trim().split('#').next().unwrap_or_default();
        let (text, query) = text.split_at(text.find('?').unwrap_or(text.len()));
        let has_scheme = |(scheme, _): &(&str, &str)| !scheme.contains(SLASHES);
        let (scheme, rest) = text.split_once(':').filter(has_scheme).unwrap_or(("", text));
        let bare = rest.trim_start_matches(SLASHES);
        if scheme.is_empty() && rest.len() - bare.len() < 2 {
            return Self { scheme, host: String::new(), path: rest, query };
        }
        let (authority, path) = bare.split_at(bare.find(SLASHES).unwrap_or(bare.len()));
        Self { scheme, host: host_in(authority), path: if path.is_empty() { "/" } else { path }, query }
    }
}

pub(super) fn host_in(authority: &str) -> String {
    let host = authority.rsplit('@').next().unwrap_or_default();
    let end = if host.starts_with('[') { host.find(']').map(|at| at + 1) } else { host.find(':') };
    host[..end.unwrap_or(host.len())].trim_end_matches('.').to_lowercase()
}
