//! The ways in which an input can be run beyond making its calls once.

use serde::{Deserialize, Serialize};

/// A stored input that goes past one of these is damaged.
const MAX_REPEATS: u32 = 1 << 17;
const MAX_UNIT_BYTES: usize = 64;
const MAX_AGE_MS: u64 = 3_600_000;

/// A way of running the calls that measures something, or gives them a meaning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(crate) enum Procedure {
    /// Watch after the reply until the server is quiet.
    Settle,
    /// Make the last call up to this often, for as long as something grows.
    Repeat {
        #[serde(rename = "most")]
        max: u32,
    },
    /// Put ever longer texts at the position, with `unit` in them up to `max` times.
    Scale {
        before: String,
        unit: String,
        after: String,
        #[serde(rename = "most")]
        max: u32,
    },
    /// Make the last call again, ping meanwhile, and see whether the server goes idle afterwards.
    #[serde(rename = "pace")]
    MeasureLatency { needs_fresh_server: bool },
    /// Make the last call from a client of its own.
    OtherClient,
    /// The last four calls read, write as another would, write without having seen that, and read.
    #[serde(rename = "overtake")]
    LostUpdate,
    /// The call before the last is refused, and the last tries to get at this file or folder all the same. Unless the
    /// refusal `is_of_reading`, only a change counts.
    Bypass { path: std::path::PathBuf, is_of_reading: bool },
    /// First wait until the server is this old.
    Age { ms: u64 },
}

impl Procedure {
    pub(super) fn is_within_limits(&self) -> bool {
        match self {
            Self::Repeat { max } => *max <= MAX_REPEATS,
            Self::Scale { unit, max, .. } => *max <= MAX_REPEATS && unit.len() <= MAX_UNIT_BYTES,
            Self::Age { ms } => *ms <= MAX_AGE_MS,
            _ => true,
        }
    }

    /// The most calls that it adds to the input's own.
    pub(super) fn max_calls(&self) -> u64 {
        match self {
            Self::Repeat { max } => u64::from(*max),
            Self::Scale { max, .. } => scale_counts(*max).count() as u64,
            Self::MeasureLatency { .. } => 1,
            _ => 0,
        }
    }
}

/// How often each text of [`Procedure::Scale`] holds its unit: small steps at first, where an exponential cost shows,
/// and then large ones.
pub(crate) fn scale_counts(max: u32) -> impl Iterator<Item = usize> {
    let next = |count: &usize| Some(if *count < 40 { count + 2 } else { count * 3 / 2 });
    std::iter::successors(Some(10), next).take_while(move |count| *count <= max as usize)
}
