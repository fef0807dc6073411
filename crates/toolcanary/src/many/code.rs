//! Finds the code that a command runs, and makes a digest of it.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::files::digest;
use crate::files::state_dir::read_small_file;

const MAX_ENTRIES: usize = 20_000;
// Stored digests depend on these lists and on `is_environment`, so they do not follow the launch crate's
// runtimes, which know other extensions and count `node_modules` as an environment.
const CODE: &[&str] = &[
    "py", "js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "sh", "rb", "php", "jar", "wasm", "node",
    "so",
];
const PACKAGE_FILES: &[&str] = &["package.json", "pyproject.toml", "setup.py"];
const NOT_OWN: &[&str] = &["node_modules", "site-packages", "__pycache__", "target"];
const INTERPRETERS: &[&str] =
    &["node", "nodejs", "python", "pypy", "sh", "dash", "bash", "env", "deno", "bun", "java", "ruby", "php"];

/// The files and folders that hold the code of `command`, which starts in `folder`.
pub fn places(command: &[String], folder: &Path) -> Vec<PathBuf> {
    let is_separator = |letter: char| letter.is_whitespace() || "=;&|<>()'\"".contains(letter);
    let words = command.iter().flat_map(|word| word.split(is_separator).chain([word.as_str()]));
    let named = words.map(|word| folder.join(word)).filter(|path| path.is_file());
    let mut places = BTreeSet::new();
    for path in named {
        if let Some(environment) = path.ancestors().nth(2).filter(|it| is_environment(it)) {
            places.extend(editable_in(environment));
            places.insert(environment.to_owned());
        } else {
            places.extend(place_of(&path));
        }
    }
    // A module is named by no file.
    if command.iter().any(|word| word == "-m") && is_package(folder) && is_bounded(folder) {
        places.insert(folder.to_owned());
    }
    places.into_iter().collect()
}

fn place_of(named: &Path) -> Option<PathBuf> {
    let file = named.canonicalize().ok()?;
    let name = file.file_name()?.to_string_lossy();
    if INTERPRETERS.contains(&name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.')) {
        return None;
    }
    if !is_code(&file) {
        return rustix::fs::access(&file, rustix::fs::Access::EXEC_OK).is_ok().then_some(file);
    }
    let folders = file.ancestors().skip(1).find(|it| is_package(it)).into_iter().chain(file.parent());
    Some(folders.into_iter().find(|it| is_bounded(it)).unwrap_or(&file).to_owned())
}

/// A digest that does not depend on where the places lie. `None` if there is no code, or some cannot be read.
pub fn digest(places: &[PathBuf]) -> Option<String> {
    let mut lines = Vec::new();
    for place in places {
        if is_environment(place) {
            lines.extend(installed_in(place)?);
            continue;
        }
        for file in if place.is_dir() { code_under(place)? } else { vec![place.clone()] } {
            lines.push(format!("{},{}", file.strip_prefix(place).ok()?.display(), content_digest(&file)?));
        }
    }
    lines.sort();
    if lines.is_empty() { None } else { Some(digest::digest(&lines)) }
}

/// What the installer recorded of each file of each package, hash included.
fn installed_in(environment: &Path) -> Option<Vec<String>> {
    let mut lines = Vec::new();
    for record in site_entries(environment).map(|it| it.join("RECORD")).filter(|it| it.is_file()) {
        let text = String::from_utf8_lossy(&read_small_file(&record).ok()?).into_owned();
        // The rest holds paths of this machine, or tells which installer it was.
        let local = [".pth,", ".dist-info/", "__pycache__"];
        let is_portable = |line: &&str| !line.starts_with("..") && !local.iter().any(|it| line.contains(it));
        lines.extend(text.lines().filter(is_portable).map(str::to_owned));
    }
    Some(lines)
}

/// The folders that packages are imported from where they lie.
fn editable_in(environment: &Path) -> Vec<PathBuf> {
    let files = site_entries(environment).filter(|file| file.extension().is_some_and(|it| it == "pth"));
    let texts: Vec<String> =
        files.filter_map(|it| String::from_utf8(read_small_file(&it).ok()?).ok()).collect();
    let folders = texts.iter().flat_map(|text| text.lines()).map(PathBuf::from);
    folders.filter(|it| it.is_absolute() && it.is_dir() && is_bounded(it)).collect()
}

fn site_entries(environment: &Path) -> impl Iterator<Item = PathBuf> {
    let list = |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    list(environment.join("lib")).flat_map(move |python| list(python.join("site-packages")))
}

/// The code and package files under `root`, or `None` if it is too large to be one program's.
fn code_under(root: &Path) -> Option<Vec<PathBuf>> {
    let mut files = Vec::new();
    let mut seen = 0;
    let mut walk = WalkDir::new(root).min_depth(1).into_iter();
    while let Some(entry) = walk.next() {
        let Ok(entry) = entry else { continue };
        seen += 1;
        if seen > MAX_ENTRIES {
            return None;
        }
        let name = entry.file_name();
        let is_own = !name.as_encoded_bytes().starts_with(b".") && NOT_OWN.iter().all(|it| name != *it);
        let is_wanted = is_code(entry.path()) || PACKAGE_FILES.iter().any(|it| name == *it);
        if !is_own && entry.file_type().is_dir() {
            walk.skip_current_dir();
        } else if is_own && is_wanted && entry.file_type().is_file() {
            files.push(entry.into_path());
        }
    }
    Some(files)
}

fn content_digest(path: &Path) -> Option<String> {
    let mut file = File::open(path).ok()?;
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 1 << 16];
    loop {
        match file.read(&mut buffer).ok()? {
            0 => return Some(digest::hex(&hasher.finalize())),
            length => hasher.update(&buffer[..length]),
        }
    }
}

/// Whether a folder can be one program's: it is not the root, holds no home and is not too large.
fn is_bounded(folder: &Path) -> bool {
    let holds_home = std::env::home_dir().is_some_and(|home| home.starts_with(folder));
    !holds_home && folder.parent().is_some() && code_under(folder).is_some()
}

fn is_code(path: &Path) -> bool {
    path.extension().is_some_and(|extension| CODE.iter().any(|it| extension == *it))
}

fn is_package(folder: &Path) -> bool {
    PACKAGE_FILES.iter().any(|name| folder.join(name).is_file())
}

fn is_environment(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").is_file()
}
