//! Why a run could not be made.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Sandbox(#[from] toolcanary_sandbox::Error),
    /// The text names the command, how it ended and what it said.
    #[error("{0}")]
    Start(String),
    #[error("the server's tools could not be listed: {0}")]
    ToolList(toolcanary_protocol::Error),
    #[error("the server has no tool named `{name}`; it has {known}")]
    UnknownTool { name: String, known: String },
    /// What the caller wrote about `tool` names something that is not there.
    #[error("{error}")]
    Contract { tool: String, error: toolcanary_contract::EditError },
    #[error("{0}")]
    Address(toolcanary_protocol::Error),
    #[error("the finding is of the check `{0}`, which this version does not have")]
    UnknownCheck(String),
    #[error("the run was interrupted")]
    Stopped,
}
