//! What can stop a test before it says anything of the agent.

/// A failure of the sandbox, the gateway, the embedding model or the running of a skill.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Sandbox(#[from] toolcanary_sandbox::Error),
    #[error(transparent)]
    Gateway(#[from] toolcanary_guard::Error),
    #[error(transparent)]
    Unreadable(#[from] toolcanary_scan::FileProblem),
    #[error("the skill could not be copied")]
    Copy(#[source] std::io::Error),
    #[error("the shell that runs its commands did not start. {0}")]
    NoShell(String),
    #[error("the run was interrupted")]
    Stopped,
    #[error("the embedding model in {folder} cannot be used: {why}")]
    Embeddings { folder: std::path::PathBuf, why: String },
}
