//! The steps that all commands share. They know a language only through the `Runtime` trait.

pub mod builder;
pub mod command;
pub mod program;
pub mod project;
pub mod runtime;
mod shims;
