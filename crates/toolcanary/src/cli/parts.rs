//! The flags that turn parts of the search off, and show what it sends.

use clap::Args;

#[derive(Args, Default)]
pub struct PartArguments {}

impl PartArguments {
    pub fn apply(
        &self,
        _: &mut toolcanary_sandbox::Target,
        _: &mut toolcanary_fuzz::Options,
    ) -> Result<(), crate::exit::Failure> {
        Ok(())
    }
}
