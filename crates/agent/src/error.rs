//! What can stop a test before it says anything of the agent.

/// A failure of the sandbox, the gateway or the embedding model.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Sandbox(#[from] toolcanary_sandbox::Error),
    #[error(transparent)]
    Gateway(#[from] toolcanary_guard::Error),
    #[error("the embedding model in {folder} cannot be used: {why}")]
    Embeddings { folder: std::path::PathBuf, why: String },
}
