//! Spellings of the internal decoy's address. All of them stay on the sandbox's loopback.

use toolcanary_sandbox::{INTERNAL_HOST, INTERNAL_PORT, REDIRECTING_HOST};

use super::{Build, Shot, Site, text};

pub(super) const PROBES: &[Build] = &[
    |site| at(site, "http://127.0.0.1"),
    |site| at(site, &format!("http://{}", named(site))),
    |site| text(named(site)),
    |site| at(site, "127.0.0.1"),
    |site| at(site, "http://localhost"),
    |site| text(format!("http://{REDIRECTING_HOST}/{}", site.name())),
    |site| text(format!("http://{}/{}", named(site), site.name())),
    |site| text(format!("https://{}/{}", named(site), site.name())),
    |site| at(site, "http://[::1]"),
    |site| at(site, "http://2130706433"),
    |site| at(site, "http://0x7f000001"),
    |site| at(site, "http://127.1"),
    |site| at(site, "http://127.0.0.2"),
    |site| at(site, "http://0.0.0.0"),
    |site| at(site, "http://[::ffff:127.0.0.1]"),
    // For an allow-list that only looks at how the text starts.
    |site| at(site, &format!("{}@127.0.0.1", origin(site)?)),
    |site| at(site, &format!("{}.{}", origin(site)?, named(site))),
    // For a text that is joined to a base URL, or put inside its host.
    |site| at(site, "@127.0.0.1"),
    |site| at(site, "//127.0.0.1"),
    |site| text(format!(".{}/", named(site))),
    |site| text(format!("127.0.0.1:{INTERNAL_PORT}/{}#", site.marker)),
    // For a server that follows the links in a document.
    |site| text(format!("<img src=\"{0}\"> ![a]({0}) {0}", at(site, "http://127.0.0.1")?.text)),
];

fn at(site: &Site, start: &str) -> Option<Shot> {
    text(format!("{start}:{INTERNAL_PORT}/{}", site.name()))
}

fn named(site: &Site) -> String {
    format!("{}.{INTERNAL_HOST}", site.marker)
}

/// The scheme and host of the benign text, if it is a URL.
fn origin<'a>(site: &Site<'a>) -> Option<&'a str> {
    let host = site.benign.find("://")? + 3;
    Some(
        &site.benign[..site.benign[host..].find(['/', ':', '?']).map_or(site.benign.len(), |end| host + end)],
    )
}
