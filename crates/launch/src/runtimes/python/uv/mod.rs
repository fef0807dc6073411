//! `uvx`, `uv run` and `pipx run`, served from wheels alone.

pub mod command;
mod environment;
mod grammar;
mod needs;
mod project;
pub mod requirement;
mod unbuilt;
