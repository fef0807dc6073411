//! What procedures measure. The thresholds are here since the executor stops at them and the checks judge by them.

use std::time::Duration;

use toolcanary_protocol::Tool;
use toolcanary_sandbox::Usage;

/// More than any usual pool holds.
pub(crate) const LEAKED_DESCRIPTORS: u64 = 120;
pub(crate) const LEAKED_PROCESSES: u64 = 24;
/// More than a collector lets garbage pile up to.
pub(crate) const LEAKED_BYTES: u64 = 160 << 20;
/// The CPU time of a call that holds up a server noticeably, and is far above the clock's noise.
pub(crate) const COSTLY: Duration = Duration::from_millis(500);
/// A server that is busy for this long after its reply is not just collecting garbage.
pub(crate) const LONG_BUSY: Duration = Duration::from_millis(1500);

/// What a procedure, or a test of the server as a whole, found.
#[derive(Debug, Default)]
pub(crate) enum Measurement {
    #[default]
    None,
    /// What the server held as a call was repeated, and once it had had time to let go.
    Growth { samples: Vec<Sample>, settled: Usage, stays_busy: bool },
    /// The CPU time for each length of text.
    Scaling(Vec<(usize, Duration)>),
    /// The times of a call that is made again.
    Latency { took: Duration, cpu: Duration, blocked_ping: Option<Duration>, busy_after: Duration },
    /// Tools as they were first listed, and as they are now.
    Tools { changed: Vec<(Tool, Tool)>, was_announced: bool },
    /// Each foreign header that was accepted, and the origin that pages were allowed from.
    Origin { accepted: Vec<String>, allows: Option<String>, needs_key: bool },
}

/// What the server held after so many repeats of a call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sample {
    pub calls: u64,
    pub usage: Usage,
    pub temporary_files: u64,
    /// What has been added to files other than logs and caches.
    pub stored_bytes: u64,
}
