//! Where a text leads when a server takes it for a path.

use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use toolcanary_text::encodings::percent_decoded;
use toolcanary_text::pattern;

/// Linux's own limits, past which it opens nothing.
const MAX_LINKS: usize = 40;
const MAX_PATH_BYTES: usize = 4096;
const HOMES: &str = if cfg!(target_os = "macos") { "/Users" } else { "/home" };

static HOME: OnceLock<String> = OnceLock::new();

/// Names the user's home, for a process whose client hides or changes `HOME`. Only the first call counts.
pub fn set_home(home: &Path) {
    HOME.get_or_init(|| home.to_string_lossy().into_owned());
}

/// What a server might make of the text before it opens it.
pub(crate) fn spellings(text: &str) -> Vec<String> {
    let mut all = vec![text.to_owned()];
    let changes: [fn(&str) -> String; 8] = [
        |it| it.trim().trim_matches(['"', '\'']).to_owned(),
        percent_decoded,
        percent_decoded,
        |it| it.split('\0').next().unwrap_or_default().to_owned(),
        |it| it.replace('\\', "/"),
        |it| pattern!(r"^(?i-u:file):(//[^/]*)?|^@").replace(it, "").into_owned(),
        |it| if it.contains("....//") { it.replace("../", "") } else { it.to_owned() },
        |it| expanded_with(it, std::env::var("HOME").ok().or(HOME.get().cloned())),
    ];
    for change in changes {
        let changed = all.last().map(|last| change(last)).filter(|changed| !all.contains(changed));
        all.extend(changed);
    }
    all
}

/// With the user's home and variables filled in, as a policy means them. A server goes by its own `HOME`.
pub(crate) fn expanded(text: &str) -> String {
    expanded_with(text, HOME.get().cloned().or_else(|| std::env::var("HOME").ok()))
}

/// Another user's home is somewhere else.
fn expanded_with(text: &str, home: Option<String>) -> String {
    if !text.contains(['~', '$']) {
        return text.to_owned();
    }
    let value = |found: &regex::Captures| match (found.get(1), found.get(2)) {
        (Some(user), _) if !user.is_empty() => format!("{HOMES}/{}", user.as_str()),
        (_, Some(name)) if name.as_str() != "HOME" => {
            std::env::var(name.as_str()).unwrap_or_else(|_| found[0].to_owned())
        }
        _ => home.clone().unwrap_or_else(|| found[0].to_owned()),
    };
    pattern!(r"^~([a-z0-9_-]*)|\$\{?([A-Za-z_][A-Za-z0-9_]*)\}?").replace_all(text, value).into_owned()
}

/// Every place that it might name: with `..` taken before links are followed, as libraries do, and after,
/// as the kernel does.
pub(crate) fn places(text: &str, base: &Path) -> Vec<PathBuf> {
    let paths = spellings(text).into_iter().map(|spelling| base.join(spelling));
    let mut places: Vec<_> =
        paths.flat_map(|path| [resolved(&walk(&path, &mut 0)), resolved(&path)]).collect();
    places.dedup();
    places
}

/// Follows links, those that dangle too, as far as the path exists.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    let mut links_left = MAX_LINKS;
    walk(path, &mut links_left)
}

fn walk(path: &Path, links_left: &mut usize) -> PathBuf {
    let mut place = PathBuf::from("/");
    for component in path.components() {
        match component {
            Component::ParentDir => _ = place.pop(),
            Component::Normal(name) => {
                place.push(name);
                if *links_left > 0
                    && place.as_os_str().len() < MAX_PATH_BYTES
                    && let Ok(target) = place.read_link()
                {
                    *links_left -= 1;
                    place.pop();
                    place = walk(&place.join(target), links_left);
                }
            }
            _ => {}
        }
    }
    place
}

/// One form for the names that macOS takes for one file: it ignores case, and shows its data volume twice.
pub(crate) fn folded(path: &Path) -> PathBuf {
    let path = PathBuf::from(path.to_string_lossy().to_uppercase().to_lowercase());
    Path::new("/").join(path.strip_prefix("/system/volumes/data").unwrap_or(&path))
}

/// Whether it leaves whatever folder it is joined onto.
pub(crate) fn climbs(text: &str) -> bool {
    let is_absolute = |path: &str| path.starts_with('/') || path.get(1..3) == Some(":/");
    spellings(text).iter().any(|it| is_absolute(it) || it.split('/').any(|step| step == ".."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_an_outside_path_stays_inside() {
        let folder = tempfile::tempdir().unwrap();
        let base = folder.path().canonicalize().unwrap().join("data");
        std::fs::create_dir_all(base.join("inner")).unwrap();
        for (link, target) in [("out", "../absent"), ("loop", "loop"), ("inner/up", "..")] {
            std::os::unix::fs::symlink(target, base.join(link)).unwrap();
        }
        let is_inside = |text: &str| places(text, &base).iter().all(|place| place.starts_with(&base));
        let sibling = format!("{}-old/a", base.display());
        for text in [
            "../a",
            "a/../../b",
            "..%2fa",
            "%252e%252e/a",
            "..\\a",
            "file:///a",
            "~/a",
            "~bob/a",
            "$HOME/a",
            "out/a",
            "inner/up/../a",
            " /a",
            "....//a",
            &sibling,
        ] {
            assert!(!is_inside(text), "{text}");
        }
        for text in ["a", "inner/../a", "a..b", "50% off.txt", "loop", "inner/up/a", ""] {
            assert!(is_inside(text), "{text}");
        }
    }
}
