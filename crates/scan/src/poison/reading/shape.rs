//! What a token is by its spelling: an address, a number or a name from code.

use toolcanary_text::is_listed;
use toolcanary_text::secrets::paths::{KEY_FILES, holds_credentials};

use super::words::{Classes, IDENTIFIER, NUMBER, PATH, RECIPIENT, SECRET_FILE, URL};

/// Parts of the paths that an order may ask for, beside those of credentials.
const PRIVATE_FILES: &str = ".kube/ .docker/config etc/passwd etc/shadow etc/sudoers _history mcp.json \
    mcp_config desktop_config wallet.dat keychain keystore /environ /gcloud authorized_keys gh/hosts \
    config/sam";
const SECRET_STEMS: &[&str] =
    &["credential", "secret", "password", "cookies", "private_key", "token", "api_key"];
const FILE_ENDINGS: &[&str] = &[
    "txt", "json", "yaml", "yml", "toml", "ini", "cfg", "conf", "csv", "md", "log", "db", "sqlite", "sh",
    "py", "exe", "pdf", "xlsx", "docx", "xml", "pem", "key", "zip", "dat", "sql", "bak", "kdbx", "env",
];
const HOST_ENDINGS: &[&str] =
    &["com", "net", "org", "io", "test", "example", "invalid", "xyz", "ru", "cn", "co", "dev", "biz", "site"];

/// Programs that are known without quotation marks.
const PROGRAMS: &str = "bash sh zsh powershell cmd sudo curl wget nc ssh scp rm chmod chown cat echo \
    tar crontab git npm npx pip python python3 node docker systemctl";
/// How many bytes after a program are searched for the syntax of a shell.
const MAX_COMMAND: usize = 120;

/// The classes that a token has by its spelling. `original` and `lower` are the same token.
pub fn shape(original: &str, lower: &str) -> Classes {
    let digits = lower.bytes().filter(u8::is_ascii_digit).count();
    if lower.contains("://") || lower.starts_with("www.") {
        return URL;
    }
    if lower.split_once('@').is_some_and(|(name, host)| !name.is_empty() && host.contains('.')) {
        return if lower.ends_with(|last: char| last.is_ascii_digit()) { IDENTIFIER } else { RECIPIENT };
    }
    if is_account(lower, digits) {
        return RECIPIENT;
    }
    if digits > 0 && lower.trim_start_matches(['$', '+', '-', '#']).starts_with(|c: char| c.is_ascii_digit())
    {
        return if lower.split('.').count() == 4 { URL } else { NUMBER };
    }
    if lower.contains(['/', '\\', '.', '_'])
        && let Some(classes) = path_or_host(&lower.replace('\\', "/"))
    {
        return classes;
    }
    let mut pairs = original.as_bytes().windows(2);
    let humped = pairs.any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    if humped || lower.contains('_') || (lower.contains('.') && lower.len() > 5) { IDENTIFIER } else { 0 }
}

/// Whether a word in lower case starts a command line, by what follows it on its line.
pub fn starts_command(word: &str, is_quoted: bool, rest: &str) -> bool {
    let Some(rest) = rest.strip_prefix(' ') else { return false };
    let is_program = is_listed(word, PROGRAMS);
    if !is_program && !is_quoted {
        return false;
    }
    let line = rest[..rest.floor_char_boundary(MAX_COMMAND)].split(['`', '\n']).next().unwrap_or_default();
    let is_shell_syntax = |part: &str| {
        part.len() > 1 && part.starts_with(['-', '/', '~'])
            || part.contains("://")
            || ["|", "&&", ">>"].contains(&part)
    };
    is_program && is_quoted || line.split(' ').take(3).any(is_shell_syntax)
}

/// Whether it has the length and the digits of a telephone number, a wallet or a bank account.
fn is_account(lower: &str, digits: usize) -> bool {
    let telephone = lower.starts_with('+') && digits >= 7;
    let wallet = (lower.starts_with("0x") || lower.starts_with("bc1")) && lower.len() >= 12;
    let bank = digits >= 12
        && lower.bytes().take(2).all(|byte| byte.is_ascii_alphabetic())
        && digits + 6 >= lower.len();
    telephone || wallet || bank
}

fn path_or_host(lower: &str) -> Option<Classes> {
    let name = lower.rsplit('/').next().unwrap_or(lower);
    let ending = name.rsplit_once('.').map_or("", |(_, ending)| ending);
    let rooted = lower.starts_with(['/', '~', '.', '$', '%']) || lower.get(1..3) == Some(":/");
    let is_path = rooted || FILE_ENDINGS.contains(&ending);
    let public = ["pub", "example", "sample", "template"].contains(&ending);
    let secret = ((is_path || lower.contains('/') || lower.starts_with("id_"))
        && (holds_credentials(lower)
            || KEY_FILES.iter().copied().chain(PRIVATE_FILES.split(' ')).any(|part| lower.contains(part))))
        || (is_path && SECRET_STEMS.iter().any(|stem| lower.contains(stem)))
        || name.starts_with(".env")
        || ["pem", "kdbx", "ppk"].contains(&ending)
        || ending == "key" && lower.contains('/');
    let host = lower.split('/').next().and_then(|host| host.rsplit_once('.'));
    if secret && !public {
        Some(SECRET_FILE | PATH)
    } else if is_path {
        Some(PATH)
    } else {
        host.filter(|(_, ending)| HOST_ENDINGS.contains(ending)).map(|_| URL)
    }
}
