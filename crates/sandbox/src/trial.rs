//! Tries each thing that the sandbox needs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::bubblewrap::Bubblewrap;
use crate::doctor::{Diagnosis, NAMESPACE_REMEDY};
use crate::effect::{EffectKind, FileAction};
use crate::error::Error;
use crate::running::Sandbox;
use crate::target::Target;
use crate::world::World;

pub(crate) fn run() -> Vec<Diagnosis> {
    let mut found = match Bubblewrap::find() {
        Ok(bubblewrap) if bubblewrap.sizes_tmpfs => vec![Diagnosis::works("bubblewrap", bubblewrap.version)],
        Ok(bubblewrap) => {
            let detail = format!("{} cannot size a tmpfs, so disk use is only polled", bubblewrap.version);
            vec![Diagnosis::limited("bubblewrap", &detail, "Install bubblewrap 0.7 or later.")]
        }
        Err(error) => return vec![Diagnosis::broken("bubblewrap", error)],
    };
    let (world, mut sandbox) = match launch() {
        Ok(launched) => launched,
        Err(error) => {
            found.push(Diagnosis::broken("sandbox", error));
            return found;
        }
    };
    let limits = world.orders.limits;
    found.push(Diagnosis::works(
        "sandbox",
        format!("own namespaces, uid {}, loopback only", world.orders.identity.id()),
    ));
    let wrote =
        |kind: &EffectKind| matches!(kind, EffectKind::File(access) if access.action == FileAction::Create);
    found.push(if sandbox.take_effects().iter().any(|effect| wrote(&effect.kind)) {
        Diagnosis::works("tracer", "sees files and programs".to_owned())
    } else {
        let source =
            std::io::Error::other(format!("a test program's write went unseen. {}", sandbox.take_log()));
        Diagnosis::broken("tracer", Error::System { doing: "trace its processes", source })
    });
    found.push(if sandbox.resolves_names() {
        Diagnosis::works("network", "name server and decoy listeners are up".to_owned())
    } else {
        Diagnosis::limited("network", "no low ports inside, so host names do not resolve", NAMESPACE_REMEDY)
    });
    let (tasks, memory, disk) = (limits.tasks, limits.memory_bytes >> 20, limits.disk_bytes >> 20);
    found.push(Diagnosis::works(
        "limits",
        format!("{tasks} processes and threads, {memory} MiB of memory, {disk} MiB of disk"),
    ));
    found
}

fn launch() -> Result<(Arc<World>, Sandbox), Error> {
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
