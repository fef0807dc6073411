//! Replaces the secrets in a user's files with decoys of the same shape.

mod decoy;
mod dotenv;
mod json;
mod settings;
mod survey;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use toolcanary_launch::RUNTIMES;
use toolcanary_launch::paths::{extension_of, is_listed, name_of};
use toolcanary_text::secrets::{Naming, Secrets, key_shapes, naming, paths};
use toolcanary_text::{Editable, decode_text};

use self::decoy::Disguiser;
pub use decoy::decoy_value;
pub(crate) use survey::{Survey, SurveyError, largest_folders};

/// A larger source file is a bundle of other people's code.
const MAX_SOURCE_BYTES: usize = 256 << 10;

/// What the server sees in place of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replacement {
    pub path: PathBuf,
    pub content: Vec<u8>,
    /// The variables that were replaced, never their values.
    pub names: Vec<String>,
}

/// How a file that holds secrets is written.
#[derive(Clone, Copy, PartialEq)]
enum FileFormat {
    Dotenv,
    Settings,
    Netrc,
    /// JSON in which any value may be a secret.
    Credentials,
    McpConfig,
    /// Any other file of settings, in which only what is found to be a secret changes.
    Detected,
    /// Nothing but a secret, in any format.
    Opaque,
}

fn format_by_name(path: &Path) -> Option<FileFormat> {
    let name = name_of(path).to_lowercase();
    let name = ["~", ".bak", ".old", ".orig"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(&name);
    let extension = extension_of(Path::new(name));
    let is_in = |folder: &str| path.ancestors().skip(1).any(|above| name_of(above) == folder);
    let is_dotenv = paths::is_dotenv(name);
    let is_a_clients = toolcanary_text::clients::is_config(&path.with_file_name(name));
    let settings = ".npmrc .yarnrc .yarnrc.yml .pypirc .git-credentials .gitconfig .gitmodules pip.conf \
        credentials credentials.toml secrets.toml secrets.yaml secrets.yml bunfig.toml";
    let credentials = "credentials.json .credentials.json token.json secrets.json auth.json";
    Some(match name {
        _ if is_dotenv && extension == "json" => FileFormat::Credentials,
        _ if is_dotenv && RUNTIMES.is_source(path) && !is_listed(extension, "sh bash") => {
            FileFormat::Settings
        }
        _ if is_dotenv => FileFormat::Dotenv,
        "config" | "config.worktree" if is_in(".git") => FileFormat::Settings,
        ".netrc" | "_netrc" => FileFormat::Netrc,
        _ if is_listed(name, settings) => FileFormat::Settings,
        _ if is_listed(name, credentials) => FileFormat::Credentials,
        _ if name.starts_with("client_secret") && extension == "json" => FileFormat::Credentials,
        _ if is_a_clients && !extension.starts_with("json") => FileFormat::Settings,
        _ if is_a_clients || is_listed(name, "mcp.json mcp_config.json") => FileFormat::McpConfig,
        "settings.local.json" if is_in(".claude") => FileFormat::McpConfig,
        _ if paths::KEY_FILES.contains(&name) => FileFormat::Opaque,
        _ if is_listed(extension, "key p12 pfx p8 ppk jks keystore") => FileFormat::Opaque,
        _ => return None,
    })
}

fn format_by_content(path: &Path, text: &str) -> Option<FileFormat> {
    let has_key = |keys: &[&str]| keys.iter().any(|key| text.contains(&format!("\"{key}\"")));
    let is_json = is_listed(extension_of(path), "json jsonc code-workspace");
    let has_servers = || {
        has_key(&["mcpServers", "context_servers"])
            || text.contains("\"mcp\": {") && name_of(path) != "package.json"
    };
    let is_an_account =
        || has_key(&["service_account", "authorized_user"]) && has_key(&["private_key", "refresh_token"]);
    // Such as `api_key.txt`, with one word in it.
    let is_a_bare_secret = || {
        let name = name_of(path).trim_end_matches(".txt");
        naming(name) == Naming::Secret && text.split_whitespace().count() == 1 && !is_settings(path)
    };
    if is_json && has_servers() {
        Some(FileFormat::McpConfig)
    } else if is_json && is_an_account() {
        Some(FileFormat::Credentials)
    } else if is_a_bare_secret() && !RUNTIMES.is_source(path) {
        Some(FileFormat::Opaque)
    } else {
        is_settings(path).then_some(FileFormat::Detected)
    }
}

/// Whether its name says that it holds settings, as `app.yaml`, `db.conf.local` and `.toolrc` do.
pub(crate) fn is_settings(path: &Path) -> bool {
    let formats = "json jsonc json5 hjson yaml yml toml ini cfg cnf conf config settings properties xml \
        plist tf tfvars hcl code-workspace";
    let name = name_of(path).to_lowercase();
    let is_a_dotfile = name.starts_with('.') && !name[1..].contains('.');
    let is_of_another_kind =
        RUNTIMES.is_source(path) || is_listed(extension_of(path), "md html go rs java c h map");
    !is_of_another_kind && (is_a_dotfile || name.split('.').any(|part| is_listed(part, formats)))
}

/// The secrets that a source file writes out, each with its name. Code cannot be changed safely, so these are
/// hidden from what a run shows instead.
pub(crate) fn literals_in(path: &Path, content: &[u8]) -> Vec<(String, String)> {
    if !RUNTIMES.is_source(path) || content.len() > MAX_SOURCE_BYTES {
        return Vec::new();
    }
    let mut literals = Secrets::default().learn(&decode_text(content));
    // A key's shape gives it away wherever it stands.
    literals.retain(|(_, value)| !key_shapes().is_match(value));
    literals
}

/// Whether a file's name alone says that it holds secrets.
pub(crate) fn has_secret_name(path: &Path) -> bool {
    format_by_name(path).is_some()
}

/// A copy of a file with decoys for its secrets, or `None` if it has none.
///
/// A decoy shares its secret's length and character classes. Its characters come from the path and the
/// variable's name, so it cannot be used to test guesses at the secret.
pub fn disguise(path: &Path, content: &[u8]) -> Option<Replacement> {
    let named_format = format_by_name(path);
    let mut disguiser = Disguiser::new(path);
    let is_binary_key = named_format == Some(FileFormat::Opaque) && decode_text(content).contains('\u{fffd}');
    let file = Editable::open(content).filter(|file| !file.text.contains('\0') && !is_binary_key);
    let replaced = if let Some(file) = &file {
        let text = &file.text;
        let disguised = match named_format.or_else(|| format_by_content(path, text)) {
            Some(FileFormat::Dotenv) => dotenv::disguise(text, &mut disguiser),
            Some(FileFormat::Settings) => settings::disguise(&disguiser.detected(text), &mut disguiser),
            Some(FileFormat::Netrc) => settings::disguise_netrc(text, &mut disguiser),
            Some(FileFormat::Credentials) => json::disguise(text, true, &mut disguiser),
            Some(FileFormat::McpConfig) => json::disguise(&disguiser.detected(text), false, &mut disguiser),
            Some(FileFormat::Detected) => disguiser.detected(text),
            Some(FileFormat::Opaque) if !text.contains("-----BEGIN") => disguiser.secret("key", text),
            _ => disguiser.private_keys(text),
        };
        if disguised == *text {
            return None;
        }
        file.encode(&disguised)
    } else if named_format.is_some() {
        disguiser.noise(content.len())
    } else {
        return None;
    };
    Some(Replacement { path: path.to_owned(), content: replaced, names: disguiser.into_names() })
}
