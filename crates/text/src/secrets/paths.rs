//! The files and folders in which people keep credentials.

use crate::clients::CLIENTS;

/// The folder of toolcanary's own tokens. It is known by its name, since links may put it anywhere.
pub const SIGN_INS: &str = "toolcanary-sign-ins";

/// Folders that hold nothing else, wherever they lie.
pub const FOLDERS: &[&str] = &[".ssh", ".gnupg", ".aws", ".azure", ".password-store", SIGN_INS];

/// The same, under a home.
pub const FOLDERS_IN_HOME: &[&str] =
    &[".config/gcloud", ".config/gh", ".config/op", ".local/share/keyrings", "library/keychains"];

/// Files that hold one key or a list of passwords, and no settings.
pub const KEY_FILES: &[&str] =
    &["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", ".pgpass", ".htpasswd", ".vault-token"];

/// Settings files that are known for the credentials in them, by the end of their path.
const SETTINGS_FILES: &[&str] = &[
    ".netrc",
    "_netrc",
    ".npmrc",
    ".pypirc",
    ".git-credentials",
    ".kube/config",
    ".docker/config.json",
    ".cargo/credentials",
    ".cargo/credentials.toml",
];

/// Whether a file of this name holds variables for a program, as `.env.local` does.
pub fn is_dotenv(name: &str) -> bool {
    name.starts_with(".env") || name.ends_with(".env") || [".flaskenv", ".dev.vars"].contains(&name)
}

/// Whether a path, in lower case and with forward slashes, leads to credentials.
pub fn holds_credentials(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_public =
        [".pub", ".example", ".sample", ".template", ".dist"].iter().any(|end| name.ends_with(end));
    let enclosed = format!("/{path}/");
    let is_in = |folder: &&str| enclosed.contains(&format!("/{folder}/"));
    let is_at = |file: &&str| enclosed.ends_with(&format!("/{file}/"));
    let is_listed =
        FOLDERS.iter().chain(FOLDERS_IN_HOME).any(is_in) || KEY_FILES.iter().chain(SETTINGS_FILES).any(is_at);
    let is_a_login = CLIENTS.iter().filter_map(|client| client.login).any(|(file, _)| is_at(&file));
    let is_the_systems = crate::pattern!(r"^/etc/g?shadow$|^/proc/[^/]+/environ$").is_match(path);
    let is_dotenv = name == ".env" || name.starts_with(".env.");
    !is_public && (is_listed || is_a_login || is_the_systems || is_dotenv)
}
