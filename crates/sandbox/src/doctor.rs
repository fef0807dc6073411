//! Tries each thing that the sandbox needs, and says how to mend what fails.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::bubblewrap::Bubblewrap;
use crate::effect::{EffectKind, FileAction};
use crate::error::Error;
use crate::running::Sandbox;
use crate::world::{Target, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Works,
    /// Runs go on, with less.
    Limited,
    Broken,
}

#[derive(Debug)]
pub struct Diagnosis {
    pub subject: &'static str,
    pub health: Health,
    pub detail: String,
    pub remedy: Option<String>,
}

pub fn diagnose() -> Vec<Diagnosis> {
    let works = |subject, detail: String| Diagnosis { subject, health: Health::Works, detail, remedy: None };
    let broken = |subject, error: Error| Diagnosis {
        subject,
        health: Health::Broken,
        detail: error.to_string(),
        remedy: remedy(&error),
    };
    let limited = |subject, detail: &str, remedy: &str| Diagnosis {
        subject,
        health: Health::Limited,
        detail: detail.to_owned(),
        remedy: Some(remedy.to_owned()),
    };
    let mut found = match Bubblewrap::find() {
        Ok(bubblewrap) if bubblewrap.sizes_tmpfs => vec![works("bubblewrap", bubblewrap.version)],
        Ok(bubblewrap) => {
            let detail = format!("{} cannot size a tmpfs, so disk use is only polled", bubblewrap.version);
            vec![limited("bubblewrap", &detail, "Install bubblewrap 0.7 or later.")]
        }
        Err(error) => return vec![broken("bubblewrap", error)],
    };
    let (world, mut sandbox) = match trial() {
        Ok(trial) => trial,
        Err(error) => {
            found.push(broken("sandbox", error));
            return found;
        }
    };
    let limits = world.orders.limits;
    found
        .push(works("sandbox", format!("own namespaces, uid {}, loopback only", world.orders.identity.id())));
    let wrote =
        |kind: &EffectKind| matches!(kind, EffectKind::File(access) if access.action == FileAction::Create);
    found.push(if sandbox.take_effects().iter().any(|effect| wrote(&effect.kind)) {
        works("tracer", "sees files and programs".to_owned())
    } else {
        let source =
            std::io::Error::other(format!("a test program's write went unseen. {}", sandbox.take_log()));
        broken("tracer", Error::System { doing: "trace its processes", source })
    });
    found.push(if sandbox.resolves_names() {
        works("network", "name server and decoy listeners are up".to_owned())
    } else {
        limited("network", "no low ports inside, so host names do not resolve", NAMESPACE_REMEDY)
    });
    let (tasks, memory, disk) = (limits.tasks, limits.memory_bytes >> 20, limits.disk_bytes >> 20);
    found.push(works(
        "limits",
        format!("{tasks} processes and threads, {memory} MiB of memory, {disk} MiB of disk"),
    ));
    found
}

fn trial() -> Result<(Arc<World>, Sandbox), Error> {
    let command = ["/bin/sh", "-c", ": > doctor"].map(String::from).to_vec();
    let world =
        Arc::new(World::prepare(&Target { command, typed_in: "/".into(), ..Target::default() }, 1, None)?);
    let (sandbox, _pipes) = Sandbox::launch(&world)?;
    let deadline = Instant::now() + Duration::from_secs(10);
    while sandbox.end().is_none() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok((world, sandbox))
}

const NAMESPACE_REMEDY: &str = "Allow unprivileged user namespaces. On Ubuntu 23.10 and later: \
    `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`. Elsewhere: \
    `sudo sysctl user.max_user_namespaces=15000` and, where it exists, `kernel.unprivileged_userns_clone=1`. \
    In Docker: `--security-opt seccomp=unconfined --security-opt apparmor=unconfined \
    --security-opt systempaths=unconfined`.";

/// How to mend a fault of the machine.
pub fn remedy(error: &Error) -> Option<String> {
    let remedy = match error {
        Error::NoBubblewrap => {
            "Install it: `apt install bubblewrap`, `dnf install bubblewrap`, `pacman -S bubblewrap` or \
             `apk add bubblewrap`."
        }
        Error::Bubblewrap(_) => NAMESPACE_REMEDY,
        Error::System { doing: "trace its processes", .. } => {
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
