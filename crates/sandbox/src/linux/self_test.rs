//! Tries each thing that the sandbox needs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::confine::Confined;
use super::isolation::bubblewrap::Bubblewrap;
use super::sandbox::Sandbox;
use super::spec::SandboxSpec;
use crate::doctor::{Diagnosis, NAMESPACE_REMEDY, with_way_out};
use crate::effect::{EffectKind, FileAction};
use crate::error::Error;
use crate::limits::Limits;
use crate::target::Target;

/// Says what works on this machine.
pub fn diagnose() -> Vec<Diagnosis> {
    let mut found = try_all();
    found.push(match Confined::check() {
        Ok(mechanism) => Diagnosis::works("confinement", mechanism),
        Err(why) => {
            let effect = "An enforcing guard will not start a server whose policy confines it.";
            Diagnosis::limited("confinement", &why.to_string(), effect)
        }
    });
    with_way_out(found)
}

fn try_all() -> Vec<Diagnosis> {
    let mut found = match Bubblewrap::find() {
        Ok(bubblewrap) if bubblewrap.sizes_tmpfs => vec![Diagnosis::works("bubblewrap", bubblewrap.version)],
        Ok(bubblewrap) => {
            let detail = format!("{} cannot size a tmpfs, so disk use is only polled", bubblewrap.version);
            vec![Diagnosis::limited("bubblewrap", &detail, "Install bubblewrap 0.7 or later.")]
        }
        Err(error) => return vec![Diagnosis::broken("bubblewrap", error)],
    };
    let (spec, mut sandbox) = match launch() {
        Ok(launched) => launched,
        Err(error) => {
            found.push(Diagnosis::broken("sandbox", error));
            return found;
        }
    };
    let limits = spec.config.limits;
    found.push(Diagnosis::works(
        "sandbox",
        format!("own namespaces, uid {}, loopback only", spec.config.identity.id()),
    ));
    let wrote =
        |kind: &EffectKind| matches!(kind, EffectKind::File(access) if access.action == FileAction::Create);
    found.push(if sandbox.take_effects().iter().any(|effect| wrote(&effect.kind)) {
        Diagnosis::works("tracer", "sees files and programs".to_owned())
    } else {
        let source =
            std::io::Error::other(format!("a test program's write went unseen. {}", sandbox.take_log()));
        Diagnosis::broken("tracer", Error::Trace(source))
    });
    found.push(if sandbox.resolves_names() {
        Diagnosis::works("network", "name server and decoy listeners are up".to_owned())
    } else {
        Diagnosis::limited("network", "no low ports inside, so host names do not resolve", NAMESPACE_REMEDY)
    });
    let Limits { tasks, .. } = limits;
    let [memory, disk] = [limits.memory_bytes, limits.disk_bytes].map(|bytes| bytes >> 20);
    found.push(Diagnosis::works(
        "limits",
        format!("{tasks} processes and threads, {memory} MiB of memory, {disk} MiB of disk"),
    ));
    found
}

fn launch() -> Result<(Arc<SandboxSpec>, Sandbox), Error> {
    let command = ["/bin/sh", "-c", ": > doctor"].map(String::from).to_vec();
    let spec = Arc::new(SandboxSpec::prepare(
        &Target { command, typed_in: "/".into(), ..Target::default() },
        1,
        None,
    )?);
    let (sandbox, _pipes) = Sandbox::launch(&spec)?;
    let deadline = Instant::now() + Duration::from_secs(10);
    while sandbox.end().is_none() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok((spec, sandbox))
}
