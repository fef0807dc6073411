//! Shell completions and man pages, made from the definitions of the flags.

use std::io;
use std::path::Path;
use std::sync::LazyLock;

use clap::builder::{Resettable, Str};
use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;

use crate::cli::Cli;
use crate::exit::{Failure, Status};
use crate::files::{ownership, user_file};
use crate::output;

pub fn completions(shell: Shell) -> Result<Status, Failure> {
    static COMMAND: LazyLock<Command> = LazyLock::new(Cli::command);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut without_hidden(&COMMAND), "toolcanary", &mut script);
    output::print(&String::from_utf8_lossy(&script)).map(|()| Status::Clean)
}

pub fn man(folder: Option<&Path>) -> Result<Status, Failure> {
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();
    let Some(folder) = folder else {
        let mut text = Vec::new();
        page(&command).render(&mut text).map_err(|error| Failure::bad_input(error.to_string()))?;
        return output::print(&String::from_utf8_lossy(&text)).map(|()| Status::Clean);
    };
    let written = ownership::create_folders(folder, 0o777).and_then(|()| write_pages(&command, folder));
    written.map(|()| Status::Clean).map_err(|error| {
        Failure::bad_input(format!("the man pages cannot be written to {}: {error}", folder.display()))
    })
}

fn page(command: &Command) -> Man {
    // An empty date is left out of the title line, where the fields after it then slip.
    Man::new(command.clone()).date("\"\"").source(concat!("toolcanary ", env!("CARGO_PKG_VERSION")))
}

fn write_pages(command: &Command, folder: &Path) -> io::Result<()> {
    let page = page(command);
    let mut text = Vec::new();
    page.render(&mut text)?;
    user_file::replace(&folder.join(page.get_filename()), text)?;
    for verb in command.get_subcommands().filter(|verb| !verb.is_hide_set()) {
        write_pages(verb, folder)?;
    }
    Ok(())
}

/// The completion scripts would offer hidden verbs and flags, and clap has no way to take one out.
fn without_hidden(command: &'static Command) -> Command {
    Command::new(command.get_name())
        .about(command.get_about().cloned().unwrap_or_default())
        .version(Resettable::from(command.get_version().map(Str::from)))
        .args(command.get_arguments().filter(|flag| !flag.is_hide_set()))
        .subcommands(command.get_subcommands().filter(|verb| !verb.is_hide_set()).map(without_hidden))
}
