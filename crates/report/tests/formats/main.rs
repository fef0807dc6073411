//! Each format, as the software that it is meant for reads it.
#![allow(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

mod baseline;
mod causes;
mod ci;
mod html;
mod json;
mod junit;
mod markdown;
mod readers;
mod samples;
mod sarif;
mod suppression;
mod text;
