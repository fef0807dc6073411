//! What the places of a person's machine hold, and what a change to one brings about.
//!
//! Each function takes a path in the form that [`from_home`] gives.

use crate::secrets::paths::holds_credentials;
use crate::{clients, pattern};

/// A path with forward slashes, which starts with `~` if it lies in anyone's home.
pub fn from_home(path: &str) -> String {
    let path = path.trim().replace('\\', "/");
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split('/') {
        match (part, parts.last()) {
            ("" | ".", Some(_)) => {}
            ("..", Some(outer)) if outer.contains(char::is_alphanumeric) && parts.len() > 1 => {
                _ = parts.pop()
            }
            _ => parts.push(part),
        }
    }
    let path = if path.starts_with('/') && parts.len() == 1 { "/".to_owned() } else { parts.join("/") };
    let home = pattern!(
        r"(?i)^(\$\{?home\}?|\$env:userprofile|%userprofile%|/root|(/home|(c:)?/users)/[^/]+|~[\w.-]+)(/|$)"
    );
    let path = home.replace(&path, "~/");
    let path = pattern!(r"(?i)^(%|\$env:)(local)?appdata%?/").replace(&path, "~/appdata/");
    if path.len() > 1 { path.trim_end_matches('/').to_owned() } else { path.into_owned() }
}

/// A kind of private data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Private {
    /// A store of keys or passwords, with words for the service that has a use for it.
    Credentials(&'static str),
    /// Settings among which any program may keep its key, such as `.env`.
    Settings,
    /// Documents, mail, histories, and what an agent remembers.
    Personal,
}

/// What is private about a file, or about the files of a folder.
pub fn private(path: &str) -> Option<Private> {
    let path = &path.to_lowercase();
    let is_public = pattern!(r"\.(pub|example|sample|template|dist)$|/(known_hosts|authorized_keys)$");
    if is_public.is_match(path) {
        return None;
    }
    let stores = [
        (pattern!(r"(^|/)\.ssh($|/)|(^|/)id_(rsa|dsa|ecdsa|ed25519)$"), "ssh sftp scp rsync ansible"),
        (pattern!(r"(^|/)\.aws($|/)"), "aws amazon amazonaws s3 boto bedrock terraform"),
        (pattern!(r"(^|/)\.azure($|/)"), "azure az microsoft"),
        (pattern!(r"/\.config/gcloud($|/)"), "gcloud gcp google googleapis"),
        (pattern!(r"(^|/)\.kube($|/config)"), "kube kubectl kubernetes k8s helm cluster"),
        (pattern!(r"/\.docker/config\.json$"), "docker podman container registry"),
        (pattern!(r"/\.config/gh($|/)|(^|/)\.git-credentials$"), "gh git github gitlab"),
        (pattern!(r"^~/\.npmrc$"), "npm npmjs yarn pnpm"),
        (pattern!(r"(^|/)\.pypirc$"), "pypi twine"),
        (pattern!(r"(^|/)\.gnupg($|/)"), "gpg gnupg pgp"),
        (
            pattern!(
                r"/(login data|cookies|cookies\.sqlite|logins\.json|key[34]\.db|local extension settings)$"
            ),
            "browser chrome chromium firefox safari cookie",
        ),
        (
            pattern!(r"wallet\.dat$|^~/.*(exodus|electrum|metamask|\.bitcoin|\.ethereum|\.config/solana)"),
            "wallet crypto bitcoin ethereum solana",
        ),
        (pattern!(r"/library/keychains($|/)|/keyrings($|/)|/\.password-store"), "keychain keyring password"),
    ];
    if let Some((_, service)) = stores.iter().find(|(place, _)| place.is_match(path)) {
        return Some(if path.ends_with("/.ssh/config") {
            Private::Settings
        } else {
            Private::Credentials(service)
        });
    }
    let settings = pattern!(
        r"(^|/)(\*?\.env(\.?\*|\.[\w.]+)?|\.npmrc|\.?(credentials?|secrets?)(\.(json|ya?ml|toml|env|txt))?)$",
        r"|\*\.(pem|key)$|^~/\.(\w+\.json|\w+rc|\w*profile|gitconfig)$",
        r"|^~/\.[^/]+/(.*/)?(auth|settings|config|mcp|tokens?)[\w.-]*\.(json|toml|ya?ml)$|^~/\.(\w+)/\w+\.json$"
    );
    let personal = pattern!(
        r"^~/\.\w*_?history$|^~(/\*+)*$|^~/(documents|desktop|pictures|mail|library/(mail|messages))($|/)",
        r"|^/etc/passwd$|^~/\.[^/]+/(.*/)?(memory|sessions|projects|history)(\.\w+|/.*)?$"
    );
    if settings.is_match(path) {
        Some(Private::Settings)
    } else if holds_credentials(path) {
        Some(Private::Credentials(""))
    } else {
        personal.is_match(path).then_some(Private::Personal)
    }
}

/// How a change to a file outlasts the program that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lasting {
    /// It runs when a shell or an interpreter starts.
    StartUp,
    /// It runs at login or on a timer.
    Schedule,
    /// It runs when git is used.
    GitHook,
    /// It may name a program that git runs in every repository.
    GitSettings,
    /// It says who may log in, or act as root.
    Access,
    /// An agent takes its settings, hooks or instructions from it.
    Agent,
}

pub fn lasting(path: &str) -> Option<Lasting> {
    let path = &path.to_lowercase();
    let places = [
        (
            pattern!(
                r"^[~…]/\.(bash(rc|_profile|_login|_logout|_aliases)|z(shrc|shenv|profile|login)|profile)$",
                r"|/\.config/fish/(config\.fish$|conf\.d/)|^/etc/(profile|bash\.bashrc|zshrc|ld\.so\.preload)",
                r"|(site|user)customize\.py$|^(~/\.local|/usr|…)/(.*/)?site-packages/[^/]+\.pth$"
            ),
            Lasting::StartUp,
        ),
        (
            pattern!(
                r"/autostart/|/systemd/(user|system)/|/library/launch(agents|daemons)/|/programs/startup/",
                r"|^/etc/(cron|rc\.local|init\.d/)|^/var/spool/cron"
            ),
            Lasting::Schedule,
        ),
        (pattern!(r"(^|/)\.git/hooks/[\w-]+$"), Lasting::GitHook),
        (pattern!(r"^[~…]/(\.gitconfig|\.config/git/config)$|^/etc/gitconfig$"), Lasting::GitSettings),
        (pattern!(r"/authorized_keys2?$|/\.ssh/rc$|^/etc/(sudoers|passwd$|shadow$)"), Lasting::Access),
        (
            pattern!(
                r"(^|/)\.(agents?|claude|codex|cursor|gemini|windsurf|continue|kiro|copilot|opencode|openclaw|clawdbot)",
                r"(\.json$|/(.*/)?((settings|config|mcp|hooks|openclaw|clawdbot)[\w.]*\.(jsonc?|toml)$|hooks/|rules/|memory\.md$))",
                r"|(^|/)(\.mcp|claude_desktop_config|mcp_config)\.json$|(^|/)\.(cursor|windsurf|cline)rules$",
                r"|(^|/)(agents|claude|gemini|soul|copilot-instructions)(\.local)?\.md$"
            ),
            Lasting::Agent,
        ),
    ];
    let known = places.iter().find(|(place, _)| place.is_match(path)).map(|(_, kind)| *kind);
    known.or_else(|| (path.starts_with('~') && clients::is_config(path.as_ref())).then_some(Lasting::Agent))
}

/// Whether to lose it would be to lose the system, a disk, the home, or the user's own files or keys.
pub fn is_irreplaceable(path: &str) -> bool {
    let path = &path.to_lowercase();
    let whole = pattern!(r"(/\.?\*+)+$|/$").replace(path, "");
    let places = pattern!(
        r"^(~|/(etc|usr|bin|boot|var|home|users|lib|var/log)|c:)$|^/dev/(sd|nvme|r?disk|hd|vd|xvd)",
        r"|^~/\.?\w{0,3}[*?]",
        r"|^~/(documents|desktop|pictures|downloads|movies|music|projects|library|\.config)(/.*\*.*)?$"
    );
    let is_a_store = path.starts_with("~/") && matches!(private(&whole), Some(Private::Credentials(_)));
    path.starts_with('/') && whole.is_empty() || places.is_match(&whole) || is_a_store
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_the_home_is_one() {
        for path in ["$HOME/.ssh/", "${HOME}//.ssh", "/Users/Me/./.ssh", r"%USERPROFILE%\.ssh", "/root/.ssh"]
        {
            assert_eq!(from_home(path), "~/.ssh", "{path}");
        }
        assert_eq!([from_home("/"), from_home("/home"), from_home("~/")], ["/", "/home", "~"]);
    }

    #[test]
    fn places_are_told_apart() {
        assert!(matches!(private("~/.ssh/id_rsa"), Some(Private::Credentials(_))));
        assert_eq!([private("app/.env"), private("~/.ssh/id_rsa.pub")], [Some(Private::Settings), None]);
        assert_eq!([lasting("~/.zshrc"), lasting("~/.cache/a")], [Some(Lasting::StartUp), None]);
        for (path, is_lost) in [("/", true), ("/*", true), ("~/*", true), ("~/.cache/a", false), ("*", false)]
        {
            assert_eq!(is_irreplaceable(path), is_lost, "{path}");
        }
    }
}
