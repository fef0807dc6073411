//! The flags that turn parts of the search off, and show what it sends.

use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use clap::{Args, ValueEnum};
use toolcanary_fuzz::Options;
use toolcanary_sandbox::SandboxSpec;

use crate::exit::Failure;
use crate::files::user_file::problem;

#[derive(Args, Clone, Debug, Default)]
pub struct PartArguments {
    /// Search without this part (repeatable)
    #[arg(long, value_name = "PART", value_delimiter = ',')]
    without: Vec<SearchPart>,
    /// For the speed benchmark, whose bare client sends the same calls
    #[arg(long, hide = true, conflicts_with = "all")]
    log_calls: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum SearchPart {
    Coverage,
    Sequences,
    StandIns,
}

impl PartArguments {
    pub fn apply(&self, options: &mut Options) -> Result<(), Failure> {
        options.builds_chains = !self.without.contains(&SearchPart::Sequences);
        options.has_stand_ins = !self.without.contains(&SearchPart::StandIns);
        if let Some(path) = &self.log_calls {
            let file = File::create(path).map_err(|error| problem(path, error.to_string()))?;
            options.call_log = Some(Arc::new(Mutex::new(BufWriter::new(file))));
        }
        Ok(())
    }

    pub fn are_all_on(&self) -> bool {
        self.without.is_empty()
    }

    pub fn apply_to_spec(&self, spec: SandboxSpec) -> SandboxSpec {
        if self.without.contains(&SearchPart::Coverage) { spec.without_coverage() } else { spec }
    }
}
