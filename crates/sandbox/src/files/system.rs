//! The parts of a machine that any program may need, and that hold nothing of its user's.

use std::path::{Path, PathBuf};

use toolcanary_launch::RUNTIMES;
use toolcanary_launch::paths::children;

const SYSTEM: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/ld.so.conf",
    "/etc/ld.so.conf.d",
    "/etc/ssl/certs",
    "/etc/ssl/cert.pem",
    "/etc/ssl/openssl.cnf",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/pki/tls/cert.pem",
    "/etc/ca-certificates/extracted",
    "/etc/crypto-policies",
    "/etc/localtime",
    "/etc/mime.types",
    "/etc/fonts",
    "/etc/os-release",
    "/etc/protocols",
    "/etc/services",
];

/// These describe the machine itself, so a sandbox has its own or none.
const MACHINE: &[&str] = &[
    "/etc/gai.conf",
    "/etc/gitconfig",
    "/etc/gnutls/config",
    "/etc/group",
    "/etc/host.conf",
    "/etc/hostname",
    "/etc/hosts",
    "/etc/nsswitch.conf",
    "/etc/passwd",
    "/etc/resolv.conf",
    "/etc/timezone",
    "/proc",
    "/sys/devices/system",
    "/sys/fs/cgroup",
    "/sys/kernel/mm",
    "/var/cache/fontconfig",
];

/// Those that a sandbox shows as they are.
pub(crate) fn system_paths() -> impl Iterator<Item = PathBuf> {
    let settings = children(Path::new("/etc")).into_iter().filter(|entry| RUNTIMES.is_settings_entry(entry));
    SYSTEM.iter().map(PathBuf::from).chain(settings)
}

/// All that a program reads as a matter of course. A profile leaves these out, and a confinement allows them.
pub fn routine_paths() -> Vec<PathBuf> {
    system_paths().chain(MACHINE.iter().map(PathBuf::from)).collect()
}
