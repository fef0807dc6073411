//! Who the target runs as.

use std::io;
use std::os::fd::BorrowedFd;

use rustix::process::{Gid, Uid};
use rustix::thread::{self, CapabilitiesSecureBits, CapabilitySet, CapabilitySets};
use serde::{Deserialize, Serialize};

use crate::linux::processes::Tid;

const NOBODY: u32 = 65534;

/// The uid of everything in a sandbox.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Identity {
    /// The user's own uid, under this number.
    Mapped(u32),
    /// A real unprivileged uid. Root's own would be exempt from the process limit, and would own
    /// the device files that the sandbox shares with the host.
    Dropped(u32),
}

impl Identity {
    pub fn choose() -> Self {
        let has_nobody = |map| {
            own_ranges(map).iter().any(|(first, count)| (*first..first + count).contains(&NOBODY.into()))
        };
        if rustix::process::geteuid().is_root() && has_nobody("uid_map") && has_nobody("gid_map") {
            Self::Dropped(NOBODY)
        } else {
            Self::Mapped(1000)
        }
    }

    pub fn id(self) -> u32 {
        let (Self::Mapped(id) | Self::Dropped(id)) = self;
        id
    }

    /// The owner to give to what we make for the target, if that is not us.
    pub fn owner(self) -> Option<(Uid, Gid)> {
        let Self::Dropped(id) = self else { return None };
        Some((Uid::from_raw(id), Gid::from_raw(id)))
    }

    pub fn hand_over(self, descriptor: BorrowedFd) -> rustix::io::Result<()> {
        let Some((user, group)) = self.owner() else { return Ok(()) };
        rustix::fs::fchown(descriptor, Some(user), Some(group))
    }

    /// Gives the new user namespace all of our ids, so that root can mount anyone's files.
    pub fn map_ids(self, init: Tid) -> io::Result<()> {
        if self.owner().is_some() {
            for map in ["uid_map", "gid_map"] {
                let lines =
                    own_ranges(map).into_iter().map(|(first, count)| format!("{first} {first} {count}\n"));
                std::fs::write(format!("/proc/{init}/{map}"), lines.collect::<String>())?;
            }
        }
        Ok(())
    }

    /// Called by init. One capability stays, so that code installed with modes for root alone can
    /// still be read and run. It writes nothing on the host, whose mounts are all read-only.
    pub fn assume(self) -> rustix::io::Result<()> {
        let Some((user, group)) = self.owner() else { return Ok(()) };
        let kept = CapabilitySet::DAC_OVERRIDE;
        thread::set_capabilities_secure_bits(CapabilitiesSecureBits::NO_SETUID_FIXUP)?;
        // Some containers forbid this, and have no further groups to drop.
        let _ = thread::set_thread_groups(&[]);
        thread::set_thread_res_gid(group, group, group)?;
        thread::set_thread_res_uid(user, user, user)?;
        let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: kept };
        thread::set_capabilities(None, sets)?;
        thread::configure_capability_in_ambient_set(kept, true)?;
        // The instrumentation reaches the coverage map through our entry in /proc.
        rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::Dumpable)
    }
}

/// The first id and length of each range that exists in our own user namespace.
fn own_ranges(map: &str) -> Vec<(u64, u64)> {
    let text = std::fs::read_to_string(format!("/proc/self/{map}")).unwrap_or_default();
    let range = |line: &str| {
        let mut numbers = line.split_whitespace().map(str::parse::<u64>);
        Some((numbers.next()?.ok()?, numbers.nth(1)?.ok()?))
    };
    text.lines().filter_map(range).collect()
}
