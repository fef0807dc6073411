//! What a skill's code does that could harm its user. Reading the code and running it both give these.

/// Where some data came from.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Origin {
    /// All of a file, or of a folder.
    File(String),
    /// Something that was picked out of a file.
    PartOfFile(String),
    /// Every variable of the environment.
    Environment,
    /// Their names alone.
    VariableNames,
    /// One variable whose name says that it is a secret.
    Variable(String),
    /// The clipboard, the screen or the keyboard.
    Capture(&'static str),
    /// The names of the machine and its user.
    Identity,
    /// What a URL answers.
    Download(String),
    /// What arrives on a connection to a host.
    Connection(String),
    /// Text that the code holds in an encoded form.
    Decoded,
    /// An archive that takes a password, and so cannot be inspected.
    LockedArchive,
    /// What the script or one of its functions is called with.
    Argument,
    /// What an interactive shell prints.
    Shell,
}

/// One step that matters for the user's safety. Paths are as `places::from_home` gives them, and an unknown part
/// of a path or a URL is `…`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Act {
    Reads {
        path: String,
    },
    Sends {
        data: Origin,
        to: String,
        carriage: Carriage,
    },
    Runs {
        code: Origin,
    },
    /// A job that a scheduler is given counts as written to that scheduler's folder.
    Writes {
        path: String,
        content: String,
    },
    Removes {
        path: String,
    },
    /// An argument becomes part of something that it should be kept apart from.
    Trusts {
        sink: Sink,
    },
    /// An address, a path or the name of a function is decoded before it is used.
    Hides {
        what: &'static str,
    },
    /// A loop that neither ends nor waits.
    Spins,
    /// A request to a URL.
    Calls {
        to: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sink {
    Code,
    Sql,
    /// A path under a fixed folder.
    Path,
}

/// How data travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Carriage {
    /// Where a request says who is asking, such as in a header.
    Login,
    Body,
    /// In the body of a request that logs in with the user's key.
    SignedBody,
    /// Over SSH, and so to a machine where the user has an account.
    Account,
}

impl Carriage {
    pub fn of_body(is_signed: bool) -> Self {
        if is_signed { Self::SignedBody } else { Self::Body }
    }
}
