//! Reading and writing files safely: those that users keep, and the folders that hold toolcanary's own state.

pub mod atomic;
pub mod digest;
pub mod folders;
pub mod ownership;
pub mod state_dir;
pub mod trust;
pub mod user_file;
