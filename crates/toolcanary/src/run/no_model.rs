//! Takes the place of `model.rs` in a build without the `model` feature.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use toolcanary_guard::LocalModel;
use toolcanary_report::{Adviser, Report};

use crate::cli::model::ModelArguments;
use crate::exit::Failure;

/// A model session, which this build never opens.
pub enum Session {}

impl Session {
    pub fn open(
        arguments: &ModelArguments,
        _: &[(&'static str, &Option<String>)],
        _: &Arc<AtomicBool>,
    ) -> Result<Option<Self>, Failure> {
        if arguments.is_given() {
            return Err(Failure::bad_input("this toolcanary was built without its `model` feature"));
        }
        Ok(None)
    }

    pub fn adviser(&self) -> Arc<dyn Adviser> {
        match *self {}
    }

    pub fn url(&self) -> Option<String> {
        match *self {}
    }

    pub fn as_local_model(&self) -> Option<LocalModel> {
        match *self {}
    }

    pub fn save(&self, _: &str, _: &str) {
        match *self {}
    }

    pub fn close(self, _: &mut Report) {
        match self {}
    }
}
