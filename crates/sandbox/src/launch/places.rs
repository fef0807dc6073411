//! Which places on the host may be shown to a server, and small read-only helpers.

use std::fs::{self, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use toolcanary_text::secrets::paths;

const SYSTEM: &[&str] = &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"];
const KERNEL: &[&str] = &["/proc", "/sys", "/dev", "/run"];
const SHARED: &str = "/bin /boot /etc /home /lib /lib64 /media /mnt /nix /opt /sbin /snap /srv /tmp /usr \
    /usr/bin /usr/lib /usr/local /usr/local/bin /usr/local/lib /usr/sbin /usr/share /usr/src /var /var/backups \
    /var/cache /var/home /var/lib /var/log /var/mail /var/spool /var/tmp /Users /mnt/c /mnt/c/Users";
const SHARED_IN_HOME: &str = "bin Desktop Documents Downloads Dropbox Library Pictures go go/bin snap \
    .cargo/bin .local/bin .local/lib .local/share .local/state";
/// Beside the folders that hold credentials alone, as is the next.
const PRIVATE_NAMES: &str = ".toolcanary .kube .mozilla .thunderbird";
const PRIVATE_IN_HOME: &str = ".docker .pki .config/google-chrome .config/chromium";
const PRIVATE_IN_SYSTEM: &str = "/etc/shadow /etc/gshadow /etc/ssh /etc/ssl/private /etc/sudoers";

/// The folders whose meaning depends on whose home is where.
pub(crate) struct Places {
    pub home: Option<PathBuf>,
}

impl Places {
    pub fn new(home: Option<&Path>) -> Self {
        let home = home.filter(|home| home.is_absolute());
        Self { home: home.map(|home| home.canonicalize().unwrap_or_else(|_| home.to_owned())) }
    }

    fn is_home(&self, path: &Path) -> bool {
        let holds_homes = |folder: &Path| is_one_of(folder, "/home /var/home /Users /mnt/c/Users");
        self.home.as_deref() == Some(path)
            || path == Path::new("/root")
            || path.parent().is_some_and(holds_homes)
    }

    fn within_homes<'p>(&self, path: &'p Path) -> impl Iterator<Item = &'p Path> {
        path.ancestors().filter(|above| self.is_home(above)).filter_map(|home| path.strip_prefix(home).ok())
    }

    /// Why a path is never shown, even on request.
    pub fn refusal(&self, path: &Path) -> Option<&'static str> {
        if path.parent().is_none() {
            Some("it is the whole file system; name the folders that the server needs")
        } else if is_kernel(path) {
            Some("/proc, /sys, /dev and /run would give it a way out of the sandbox")
        } else if self.is_home(path) {
            Some("it is a home folder, with its keys and private files; name a folder inside it")
        } else if is_one_of(path, "/home /Users") || self.home.as_ref().is_some_and(|h| h.starts_with(path)) {
            Some("it holds a home folder; name the folders that the server needs")
        } else if path == Path::new("/tmp") {
            Some("the sandbox has a /tmp of its own; name a folder inside it")
        } else {
            None
        }
    }

    /// Whether a folder holds unrelated things, so that it is never taken for a project.
    pub fn is_broad(&self, path: &Path) -> bool {
        let is_settings = |inner: &Path| inner.iter().count() == 1 && name_of(inner).starts_with('.');
        self.refusal(path).is_some()
            || is_one_of(path, SHARED)
            || self.within_homes(path).any(|inner| is_one_of(inner, SHARED_IN_HOME) || is_settings(inner))
    }

    pub fn is_private(&self, path: &Path) -> bool {
        let is_under = |path: &Path, list: &str| list.split_whitespace().any(|top| path.starts_with(top));
        path.ancestors().any(has_private_name)
            || is_under(path, PRIVATE_IN_SYSTEM)
            || self.within_homes(path).any(|inner| {
                is_under(inner, PRIVATE_IN_HOME)
                    || paths::FOLDERS_IN_HOME.iter().any(|top| inner.starts_with(top))
            })
    }
}

fn is_one_of(path: &Path, list: &str) -> bool {
    list.split_whitespace().any(|listed| path == Path::new(listed))
}

/// Whether `word` is in a list of words that are separated by white space.
pub(crate) fn is_listed(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

pub(crate) fn has_private_name(path: &Path) -> bool {
    paths::FOLDERS.contains(&name_of(path)) || is_listed(name_of(path), PRIVATE_NAMES)
}

/// Whether every sandbox shows this path anyway.
pub(super) fn is_system(path: &Path) -> bool {
    SYSTEM.iter().any(|top| path.starts_with(top))
}

pub(super) fn is_kernel(path: &Path) -> bool {
    KERNEL.iter().any(|top| path.starts_with(top))
}

/// Whether a package manager, not the user, put this path there.
pub(super) fn is_installed(path: &Path) -> bool {
    path.ancestors().any(|above| is_listed(name_of(above), "node_modules site-packages dist-packages"))
}

/// Whether a folder is a virtual environment and nothing else: `python -m venv .` makes a project one too.
pub(crate) fn is_pure_venv(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").is_file()
        && folder.join("bin").is_dir()
        && !children(folder).iter().any(|child| {
            is_source(child) || is_listed(name_of(child), ".env .git pyproject.toml requirements.txt src")
        })
}

pub(crate) fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub(crate) fn extension_of(path: &Path) -> &str {
    path.extension().and_then(|extension| extension.to_str()).unwrap_or_default()
}

pub(super) fn is_javascript(path: &Path) -> bool {
    is_listed(extension_of(path), "js mjs cjs jsx ts mts cts tsx")
}

pub(crate) fn is_source(path: &Path) -> bool {
    is_javascript(path) || is_listed(extension_of(path), "py pyz sh bash rb php pl lua jar")
}

pub(super) fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}

/// The entries of a folder in order, or none if it cannot be read.
pub(super) fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|e| e.path()).collect();
    paths.sort();
    paths
}

/// Reads at most `limit` bytes of a regular file. Never waits on a FIFO or opens a device.
pub(crate) fn read_regular(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    let mut content = Vec::new();
    let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    file.take(limit).read_to_end(&mut content)?;
    Ok(content)
}

/// The text of a small file, or nothing if it cannot be read.
pub(super) fn text_of(path: &Path) -> String {
    let content = read_regular(path, 4 << 20).unwrap_or_default();
    String::from_utf8_lossy(&content).trim_start_matches('\u{feff}').to_owned()
}

pub(super) fn word_for(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
