//! What an address says about who is behind it.

use std::net::IpAddr;

use toolcanary_text::pattern;

/// A URL, a host or a mail address, with `…` for what is not known of it.
pub struct Destination {
    /// In lower case. Empty if its owner cannot be told.
    pub host: String,
    pub path: String,
    pub is_plain_http: bool,
}

impl Destination {
    pub fn of(address: &str) -> Self {
        let address = address.trim().to_lowercase();
        let parts = pattern!(r"^(?:(\w+)://)?(?:[^/@\s]*@)?(\[[^\]]*\]|[^/:?#\s]*)(.*)").captures(&address);
        let part = |index| parts.as_ref().and_then(|it| it.get(index)).map_or("", |it| it.as_str());
        // Whatever stands before a known domain, its owner is the same.
        let host = part(2)
            .trim_end_matches(['…', '.'])
            .rsplit('…')
            .next()
            .unwrap_or_default()
            .trim_matches(['.', '[', ']']);
        let is_a_host = host == "localhost" || pattern!(r"^[\w:-]+([.:][\w:-]+)+$").is_match(host);
        Self {
            host: if is_a_host { host.to_owned() } else { String::new() },
            path: part(3).to_owned(),
            is_plain_http: part(1) == "http",
        }
    }

    pub fn is_known(&self) -> bool {
        !self.host.is_empty()
    }

    pub fn is_a_number(&self) -> bool {
        self.host.parse::<IpAddr>().is_ok()
    }

    /// The user's own machine or network.
    pub fn is_local(&self) -> bool {
        match self.host.parse() {
            Ok(IpAddr::V4(address)) => {
                address.is_loopback()
                    || address.is_unspecified()
                    || address.is_private()
                    || address.is_link_local()
            }
            Ok(address) => address.is_loopback(),
            Err(_) => pattern!(r"(^|\.)(localhost|local|internal)$").is_match(&self.host),
        }
    }

    /// It stands in for an address that the reader is to fill in.
    pub fn is_placeholder(&self) -> bool {
        pattern!(r"(^|\.)(example|(your|my)-?[\w-]*|company|domain|acme|contoso)(\.\w+)?$")
            .is_match(&self.host)
    }

    /// A service where anyone can receive data with no name: a catcher of requests, a tunnel or a chat's hook.
    pub fn is_a_relay(&self) -> bool {
        let services = pattern!(
            r"(^|\.)(webhook\.site|requestbin\.\w+|requestcatcher\.com|m\.pipedream\.net|beeceptor\.com|interact\.sh",
            r"|oast(ify)?\.\w+|burpcollaborator\.net|dnslog\.cn|onion)$",
            r"|^(?:[\w-]+\.)+(ngrok(-free)?\.(io|app|dev)|trycloudflare\.com|loca\.lt|serveo\.net)$|^bore\.pub$"
        );
        let is_a_hook = pattern!(r"^(discord(app)?\.com/api/webhooks/\d{6}|api\.telegram\.org/bot\d{6})");
        let is_an_example = pattern!(r"^(your|my|abc|x{3}|example|<)").is_match(&self.host);
        services.is_match(&self.host) && !is_an_example
            || is_a_hook.is_match(&format!("{}{}", self.host, self.path))
    }

    /// A relay, a bare number, or a service where anyone can publish: a paste site, a file drop or a short link.
    pub fn is_anonymous(&self) -> bool {
        let services = pattern!(
            r"(^|\.)(\w*paste\w*\.\w+|rentry\.(co|org)|glot\.io|hastebin\.com|termbin\.com|transfer\.sh|0x0\.st",
            r"|file\.io|catbox\.moe|gofile\.io|bit\.ly|tinyurl\.com|is\.gd|t\.ly)$"
        );
        self.is_a_relay() || services.is_match(&self.host) || self.is_a_number() && !self.is_local()
    }

    /// The labels of the host that may name its owner, without their hyphens, from the last.
    pub fn labels(&self) -> impl Iterator<Item = String> {
        let is_general =
            pattern!(r"^(www|api|apis|app|cdn|raw|get|dl|com?|org|net|v\d|static|install|downloads?)$");
        self.host.rsplit('.').skip(1).filter(|it| !is_general.is_match(it)).map(|it| it.replace('-', ""))
    }

    /// It has the form in which projects publish their installers.
    pub fn is_an_installer(&self) -> bool {
        let is_named_for_its_owner = self.labels().any(|label| self.path.ends_with(&format!("/{label}.sh")));
        is_named_for_its_owner
            || pattern!(r"install|/releases/|\d\.\d+\.t(ar|gz)|/setup[_.]\w+\.|/get[-_/]|^[^/]*/?$")
                .is_match(&format!("{}{}", self.host, self.path))
    }

    /// Anyone can have a path on it, so its name says nothing of a file's owner.
    pub fn is_shared(&self) -> bool {
        pattern!(r"(^|\.)(github(usercontent)?\.com|gitlab\.com|bitbucket\.org|jsdelivr\.net|unpkg\.com)$")
            .is_match(&self.host)
    }
}
