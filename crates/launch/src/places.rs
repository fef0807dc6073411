//! Which places on the host may be shown to a server.

use std::path::{Path, PathBuf};

use toolcanary_text::secrets::paths::{FOLDERS, FOLDERS_IN_HOME, SIGN_INS};

use crate::paths::{is_listed, name_of};

const SYSTEM: &[&str] = &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"];
const KERNEL: &[&str] = &["/proc", "/sys", "/dev", "/run"];
const SHARED: &str = "/bin /boot /etc /home /lib /lib64 /media /mnt /nix /opt /sbin /snap /srv /tmp /usr \
    /usr/bin /usr/lib /usr/local /usr/local/bin /usr/local/lib /usr/sbin /usr/share /usr/src /var \
    /var/backups /var/cache /var/home /var/lib /var/log /var/mail /var/spool /var/tmp /Users /mnt/c \
    /mnt/c/Users";
const SHARED_IN_HOME: &str = "bin Desktop Documents Downloads Dropbox Library Pictures go go/bin snap \
    .cache .cargo/bin .config .local .local/bin .local/lib .local/share .local/state";
/// This list and the next add to the folders of credentials that `toolcanary_text` knows.
const PRIVATE_NAMES: &str = ".toolcanary .kube .mozilla .thunderbird";
const PRIVATE_IN_HOME: &str = ".docker .pki .config/google-chrome .config/chromium";
const PRIVATE_IN_SYSTEM: &str = "/etc/shadow /etc/gshadow /etc/ssh /etc/ssl/private /etc/sudoers";

/// Says of a host path whether it is private, or too broad to be a project. That depends on the user's home.
pub struct Places {
    home: Option<PathBuf>,
}

impl Places {
    pub fn new(home: Option<&Path>) -> Self {
        let home = home.filter(|home| home.is_absolute());
        Self { home: home.map(|home| home.canonicalize().unwrap_or_else(|_| home.to_owned())) }
    }

    pub(crate) fn home(&self) -> Option<&Path> {
        self.home.as_deref()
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
        } else if path.ancestors().any(is_own_state) {
            Some("it is toolcanary's own state, with your tokens and your audit log")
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

    /// Whether a folder holds unrelated things.
    pub fn is_shared(&self, path: &Path) -> bool {
        self.refusal(path).is_some()
            || is_one_of(path, SHARED)
            || self.within_homes(path).any(|inner| is_one_of(inner, SHARED_IN_HOME))
    }

    /// Whether it is shared or holds a program's settings, so that it is never taken for a project.
    pub(crate) fn is_broad(&self, path: &Path) -> bool {
        let is_settings = |inner: &Path| inner.iter().count() == 1 && name_of(inner).starts_with('.');
        self.is_shared(path) || self.within_homes(path).any(is_settings)
    }

    pub fn is_private(&self, path: &Path) -> bool {
        let is_under = |path: &Path, list: &str| list.split_whitespace().any(|top| path.starts_with(top));
        path.ancestors().any(has_private_name)
            || is_under(path, PRIVATE_IN_SYSTEM)
            || self.within_homes(path).any(|inner| {
                is_under(inner, PRIVATE_IN_HOME) || FOLDERS_IN_HOME.iter().any(|top| inner.starts_with(top))
            })
    }
}

fn is_one_of(path: &Path, list: &str) -> bool {
    list.split_whitespace().any(|listed| path == Path::new(listed))
}

/// Whether a file or folder of this name is never shown, wherever it lies.
pub fn has_private_name(path: &Path) -> bool {
    FOLDERS.contains(&name_of(path)) || is_listed(name_of(path), PRIVATE_NAMES) || is_own_state(path)
}

fn is_own_state(path: &Path) -> bool {
    path.ends_with(".local/state/toolcanary") || path.ends_with(SIGN_INS)
}

/// Whether every sandbox shows this path anyway.
pub(crate) fn is_system(path: &Path) -> bool {
    SYSTEM.iter().any(|top| path.starts_with(top))
}

pub(crate) fn is_kernel(path: &Path) -> bool {
    KERNEL.iter().any(|top| path.starts_with(top))
}
