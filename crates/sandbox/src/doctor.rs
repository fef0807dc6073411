//! Says what works on this machine, and how to mend what does not.

use crate::error::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Works,
    /// Runs go on, with less.
    Limited,
    Broken,
}

/// The state of one thing that the sandbox needs.
#[derive(Debug)]
pub struct Diagnosis {
    pub subject: &'static str,
    pub health: Health,
    pub detail: String,
    pub remedy: Option<String>,
}

impl Diagnosis {
    pub(crate) fn works(subject: &'static str, detail: String) -> Self {
        Self { subject, health: Health::Works, detail, remedy: None }
    }

    pub(crate) fn limited(subject: &'static str, detail: &str, remedy: &str) -> Self {
        Self { subject, health: Health::Limited, detail: detail.to_owned(), remedy: Some(remedy.to_owned()) }
    }

    pub(crate) fn broken(subject: &'static str, error: Error) -> Self {
        Self { subject, health: Health::Broken, detail: error.to_string(), remedy: remedy(&error) }
    }
}

/// Adds what can be done meanwhile, if anything is broken.
pub(crate) fn with_way_out(mut found: Vec<Diagnosis>) -> Vec<Diagnosis> {
    if found.iter().any(|diagnosis| diagnosis.health == Health::Broken) {
        let detail = "`guard`, `audit` and a `scan` that launches nothing work without the sandbox";
        found.push(Diagnosis::limited("meanwhile", detail, &container_recipe()));
    }
    found
}

/// Docker's seccomp filter refuses new namespaces, its AppArmor profile refuses mounts, and its masks over
/// `/proc` make the kernel refuse a new `/proc`.
fn container_recipe() -> String {
    // The release workflow knows where it pushes the image.
    let image = option_env!("TOOLCANARY_IMAGE").unwrap_or("IMAGE_OF_TOOLCANARY");
    format!(
        r#"For the rest, use toolcanary's image from your project's folder:
  docker run --rm -it -v "$PWD:/project" \
    --security-opt seccomp=unconfined --security-opt apparmor=unconfined \
    --security-opt systempaths=unconfined {image} doctor
Then put another verb in place of `doctor`. Where Docker's own kernel forbids
user namespaces or ptrace, run toolcanary as root in a Debian 13 virtual machine."#
    )
}

pub(crate) const NAMESPACE_REMEDY: &str = "Allow unprivileged user namespaces. On Ubuntu 23.10 and later: \
    `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`. Elsewhere: \
    `sudo sysctl user.max_user_namespaces=15000` and, where it exists, `kernel.unprivileged_userns_clone=1`. \
    In Docker: `--security-opt seccomp=unconfined --security-opt apparmor=unconfined \
    --security-opt systempaths=unconfined`.";

/// How to mend a fault of the machine.
pub fn remedy(error: &Error) -> Option<String> {
    let remedy = match error {
        Error::NotLinux => "Use a Linux container or virtual machine.",
        Error::NoBubblewrap => {
            "Install it: `apt install bubblewrap`, `dnf install bubblewrap`, `pacman -S bubblewrap` or \
             `apk add bubblewrap`."
        }
        Error::Bubblewrap(_) => NAMESPACE_REMEDY,
        Error::Trace(_) => {
            "Allow ptrace of child processes: `sudo sysctl kernel.yama.ptrace_scope=1`. In Docker: \
             `--cap-add SYS_PTRACE`. toolcanary cannot itself run under `strace -f` or a debugger."
        }
        Error::System { source, .. } if source.raw_os_error() == Some(libc::ENOSYS) => {
            "Use Linux 5.6 or later."
        }
        _ => return None,
    };
    Some(remedy.to_owned())
}
