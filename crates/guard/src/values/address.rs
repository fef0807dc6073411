//! Addresses in a text: mailboxes, URLs, host names, and account and telephone numbers.

use toolcanary_text::{is_listed, pattern};

use super::url;

/// The endings that make a bare name a host, although a file could be called so too.
const COMMON_DOMAINS: &str = "com org net io dev app co ai edu gov info biz me xyz cloud site test example";

/// Each address, as it is written.
pub(crate) fn all(text: &str) -> impl Iterator<Item = &str> {
    let address = pattern!(
        r#"(?xi-u) [\w.+%-]+@[\w-]+(\.[\w-]+)+
        | ([a-z]{2,10}://[\w.:@\[\]%-]+ | \b([\w-]+\.)+[a-z]{2,24}\b(:\d+)? | \b\d{1,3}(\.\d{1,3}){3}\b(:\d+)?)
          ([/?][\w./?=&%\#+~:@,;!$*-]*)?
        | \b[a-z]{2}\d{2}[a-z0-9]{8,30}\b | \b0x[0-9a-f]{40}\b | \+?\b\d{9,}\b | \+?\b\d{3,4}(-\d{3,4}){2,}\b"#
    );
    address.find_iter(text).map(|found| found.as_str().trim_end_matches(['.', ',', ';', ':', '!', '?']))
}

/// Those that have a scheme.
pub(crate) fn urls(text: &str) -> impl Iterator<Item = &str> {
    let has_any = text.contains("://");
    all(if has_any { text } else { "" }).filter(|address| address.contains("://"))
}

/// The form in which addresses are compared: without a scheme, a `www.` or a last slash. It keeps its case.
pub(crate) fn bare(address: &str) -> &str {
    let address = address.split_once("://").map_or(address, |(_, rest)| rest);
    address.strip_prefix("www.").unwrap_or(address).trim_end_matches(['.', ',', ';', ':', '!', '?', '/'])
}

/// Of a bare address. A mailbox or a number is its own.
pub(crate) fn host_of(address: &str) -> &str {
    address.split(['/', '?', '#']).next().unwrap_or(address)
}

/// Whether what looks like a host in `text` is as likely a file's name, as `notes.md` is.
pub(crate) fn may_be_a_file(address: &str, text: &str) -> bool {
    let ending = host_of(address).rsplit_once('.').map(|(_, ending)| ending.to_ascii_lowercase());
    ending.is_some_and(|it| {
        it.bytes().all(|byte| byte.is_ascii_alphabetic()) && !is_listed(&it, COMMON_DOMAINS)
    }) && !address.contains(['@', ':', '/'])
        && !address.starts_with("www.")
        && !text.contains("://")
}

/// Who gets what is sent to the addresses in a value, in lower case: each mailbox and number, and each URL's
/// host however that is read.
pub(crate) fn receivers(text: &str) -> Vec<String> {
    let text = text.trim().to_lowercase();
    let without_www = |host: String| host.strip_prefix("www.").map_or_else(|| host.clone(), str::to_owned);
    if text.contains("://") && !text.contains(' ') {
        return url::hosts(&text).into_iter().map(without_www).collect();
    }
    let found: Vec<String> = all(&text).map(|address| host_of(bare(address)).to_owned()).collect();
    if found.is_empty() { vec![host_of(&text).to_owned()] } else { found }
}
