//! Shell completions and man pages, made from the definitions of the flags.

use std::path::Path;

use clap::{Command, CommandFactory};
use clap_complete::Shell;

use crate::cli::Cli;
use crate::exit::{Failure, Status};
use crate::output;

pub fn completions(shell: Shell) -> Result<Status, Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut for_users(), "toolcanary", &mut script);
    output::print(&String::from_utf8_lossy(&script)).map(|()| Status::Clean)
}

pub fn man(folder: Option<&Path>) -> Result<Status, Failure> {
    let mut page = Vec::new();
    let written = match folder {
        Some(folder) => {
            std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(for_users(), folder))
        }
        None => clap_mangen::Man::new(for_users()).render(&mut page),
    };
    written.map_err(|error| Failure::bad_input(format!("the man pages cannot be written: {error}")))?;
    output::print(&String::from_utf8_lossy(&page)).map(|()| Status::Clean)
}

fn for_users() -> Command {
    Cli::command()
}
