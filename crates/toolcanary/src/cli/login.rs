//! The flags of `guard login` and `guard logout`.

use std::path::PathBuf;

use clap::{ArgGroup, Args};

#[derive(Args)]
pub struct RemoteServer {
    /// Its URL, or its name in a client's config
    pub server: String,
    /// Look for the name in this config (repeatable) [default: those of every known client]
    #[arg(long = "config", value_name = "FILE")]
    pub configs: Vec<PathBuf>,
    /// The home that the guards have as their --home [default: $HOME]
    #[arg(long, value_name = "DIR")]
    pub home: Option<PathBuf>,
}

const CLIENT: &str = "A client of your own";
const UNATTENDED: &str = "Without a browser";

#[derive(Args)]
#[command(group = ArgGroup::new("flow").requires("client_id").conflicts_with("callback"))]
#[command(group = ArgGroup::new("callback"), group = ArgGroup::new("proof").requires("client_id"))]
pub struct LoginArguments {
    #[command(flatten)]
    pub remote: RemoteServer,
    /// Ask for this scope, in place of those that the server suggests (repeatable)
    #[arg(long = "scope", value_name = "SCOPE")]
    pub scopes: Vec<String>,
    /// Sign in only at this authorization server. A client's secret or key needs it.
    #[arg(long, value_name = "URL")]
    pub issuer: Option<String>,
    /// Only print the address to open
    #[arg(long)]
    pub no_browser: bool,
    /// The id of a client that you have registered [default: register one]
    #[arg(long, value_name = "ID", help_heading = CLIENT)]
    pub client_id: Option<String>,
    /// The variable that holds its secret
    #[arg(long, value_name = "NAME", group = "proof", help_heading = CLIENT)]
    pub client_secret_env: Option<String>,
    /// Its private key, in PEM
    #[arg(long, value_name = "FILE", group = "proof", help_heading = CLIENT)]
    pub client_key: Option<PathBuf>,
    /// The https address of your client ID metadata document, for where such are taken
    #[arg(long, value_name = "URL", conflicts_with = "client_id", help_heading = CLIENT)]
    pub client_metadata: Option<String>,
    /// Have the browser come back to http://127.0.0.1:PORT/callback [default: a free port]
    #[arg(long, value_name = "PORT", group = "callback", help_heading = CLIENT)]
    pub callback_port: Option<std::num::NonZeroU16>,
    /// Have it come back to this address on loopback
    #[arg(long, value_name = "URL", group = "callback", help_heading = CLIENT)]
    pub redirect_uri: Option<String>,
    /// Sign in as the client itself, with its secret or key
    #[arg(long, group = "flow", requires = "proof", help_heading = UNATTENDED)]
    pub client_credentials: bool,
    /// Sign in with the JWT in this file, such as a workload's identity
    #[arg(long, value_name = "FILE", group = "flow", help_heading = UNATTENDED)]
    pub assertion: Option<PathBuf>,
    /// Sign in through your organisation's identity provider, whose issuer this is
    #[arg(long, value_name = "URL", group = "flow", requires_all = ["id_token", "identity_client_id"], help_heading = UNATTENDED)]
    pub identity_provider: Option<String>,
    /// The file that holds your ID token from that provider
    #[arg(long, value_name = "FILE", requires = "identity_provider", help_heading = UNATTENDED)]
    pub id_token: Option<PathBuf>,
    /// The client to which it gave that token
    #[arg(long, value_name = "ID", requires = "identity_provider", help_heading = UNATTENDED)]
    pub identity_client_id: Option<String>,
    /// The variable that holds that client's secret
    #[arg(long, value_name = "NAME", requires = "identity_provider", help_heading = UNATTENDED)]
    pub identity_secret_env: Option<String>,
}
