//! The caps on what a target may use.

use serde::{Deserialize, Serialize};

const MIB: u64 = 1 << 20;
const MAX_SHARE_BYTES: u64 = 4096 * MIB;
const MIN_SHARE_BYTES: u64 = 768 * MIB;
const ROOMY_SHARE_BYTES: u64 = 2048 * MIB;
const MAX_SPARES: usize = 4;
/// What a target may add to the files that it starts with. They are in memory, so it is part of its share.
const MAX_SCRATCH_BYTES: u64 = 256 * MIB;
const MAX_NEW_FILES: u64 = 50_000;
/// The size of `/dev/shm`, which is what Docker gives a container.
pub(crate) const SHARED_MEMORY_BYTES: u64 = 64 * MIB;

/// The caps on one sandbox.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Limits {
    /// Processes and threads together, as the kernel counts them.
    pub tasks: u64,
    pub memory_bytes: u64,
    pub disk_bytes: u64,
    pub files: u64,
}

impl Limits {
    /// One sandbox's share of a budget of half the machine's memory.
    pub fn for_one_of(workers: usize, base_bytes: u64, base_files: u64) -> Self {
        let share = (memory_budget() / workers.max(1) as u64).min(MAX_SHARE_BYTES);
        let scratch = (share / 8).min(MAX_SCRATCH_BYTES);
        // Runtimes start a few threads for each core.
        let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64);
        Self {
            tasks: 256 + 4 * cores,
            memory_bytes: share - scratch,
            // A tmpfs rounds each file up to a page.
            disk_bytes: base_bytes + base_files * 4096 + scratch,
            files: base_files + MAX_NEW_FILES,
        }
    }
}

/// The most workers that the memory budget can carry.
pub fn affordable_workers() -> usize {
    usize::try_from(memory_budget() / MIN_SHARE_BYTES).unwrap_or(1).max(1)
}

/// How many sandboxes there is room for beside those of the workers, without making any of them cramped.
pub fn spare_sandboxes(workers: usize) -> usize {
    let roomy = usize::try_from(memory_budget() / ROOMY_SHARE_BYTES).unwrap_or(0);
    roomy.saturating_sub(workers).min(MAX_SPARES)
}

fn memory_budget() -> u64 {
    let number_in = |path: &str| {
        let text = std::fs::read_to_string(path).ok()?;
        text.split_whitespace().find_map(|word| word.parse::<u64>().ok())
    };
    let machine = number_in("/proc/meminfo").map_or(4096 * MIB, |kib| kib * 1024);
    let container = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    container.into_iter().filter_map(number_in).fold(machine, u64::min) / 2
}
