//! The command line's options for authorizing at a server.

use std::path::PathBuf;

use clap::{ArgGroup, Args};

#[derive(Clone, Debug, Default, PartialEq, Args)]
#[command(next_help_heading = "OAuth")]
#[command(group(ArgGroup::new("identity").args(["client_id", "workload_token_file"]).multiple(true)))]
pub(crate) struct OAuthOptions {
    /// Which of several accounts at the server to use
    #[arg(long, value_name = "NAME")]
    pub(crate) profile: Option<String>,
    /// Ask for this scope, in place of all that the server lists
    #[arg(long)]
    pub(crate) scope: Vec<String>,
    /// Ask for a token for this parent of the server's URL
    #[arg(long, value_name = "URL", conflicts_with = "omit_resource")]
    pub(crate) resource: Option<String>,
    /// Read the authorization server's metadata here, if discovery cannot find it
    #[arg(long, value_name = "URL")]
    pub(crate) issuer_metadata_url: Option<String>,
    /// Use this client ID metadata document where the authorization server takes one
    #[arg(long, value_name = "URL")]
    pub(crate) client_metadata_url: Option<String>,
    /// The name that a person sees for a client that registers itself [default: mcpctl]
    #[arg(long, value_name = "NAME")]
    pub(crate) client_name: Option<String>,
    /// Log in although the authorization server does not say that it has PKCE
    #[arg(long)]
    pub(crate) assume_pkce: bool,
    /// Accept an authorization server that calls itself this, and not what the server lists
    #[arg(long, value_name = "URL")]
    pub(crate) accept_issuer: Option<String>,
    /// Do not tell the authorization server which resource a token is for
    #[arg(long)]
    pub(crate) omit_resource: bool,
    /// Take only tokens that are bound to a key, although the server does not require that
    #[arg(long)]
    pub(crate) require_dpop: bool,
    /// Add a parameter to the request that begins a login, such as audience=API
    #[arg(long, value_name = "K=V")]
    pub(crate) auth_param: Vec<String>,
    /// Let a login use this host although its address is private
    #[arg(long, value_name = "HOST")]
    pub(crate) allow_private_host: Vec<String>,

    /// Use this registered OAuth client, with any secret from $MCPCTL_CLIENT_SECRET
    #[arg(long, value_name = "ID")]
    pub(crate) client_id: Option<String>,
    /// The only authorization server that may see that client's credentials
    #[arg(long, value_name = "URL", requires = "identity")]
    pub(crate) issuer: Option<String>,
    /// Have that client sign assertions with the key in this PEM file, in place of a secret
    #[arg(long, value_name = "FILE", requires = "client_id")]
    pub(crate) private_key: Option<PathBuf>,
    /// The id of that key
    #[arg(long, value_name = "ID", requires = "private_key")]
    pub(crate) key_id: Option<String>,
    /// The audience of those assertions [default: the issuer]
    #[arg(long, value_name = "URL", requires_all = ["private_key", "issuer"])]
    pub(crate) assertion_audience: Option<String>,
    /// Act as that client itself, with no login
    #[arg(long, requires = "client_id", group = "grant")]
    pub(crate) client_credentials: bool,
    /// Act as a workload with the platform's JWT in this file, with no login
    #[arg(long, value_name = "FILE", requires = "issuer", group = "grant")]
    pub(crate) workload_token_file: Option<PathBuf>,

    /// Get access from this token endpoint of a company's identity provider, with no login
    #[arg(long, value_name = "URL", group = "grant")]
    #[arg(requires_all = ["client_id", "id_token_file", "idp_client_id"])]
    pub(crate) idp_token_url: Option<String>,
    /// The file that holds the person's ID token from that provider
    #[arg(long, value_name = "FILE", requires = "idp_token_url")]
    pub(crate) id_token_file: Option<PathBuf>,
    /// Our client at that provider, with any secret from $MCPCTL_IDP_CLIENT_SECRET
    #[arg(long, value_name = "ID", requires = "idp_token_url")]
    pub(crate) idp_client_id: Option<String>,
    /// As --private-key, for our client at that provider
    #[arg(long, value_name = "FILE", requires = "idp_token_url")]
    pub(crate) idp_private_key: Option<PathBuf>,
    /// The id of that key
    #[arg(long, value_name = "ID", requires = "idp_private_key")]
    pub(crate) idp_key_id: Option<String>,
    /// The audience of its assertions [default: the provider's token endpoint]
    #[arg(long, value_name = "URL", requires = "idp_private_key")]
    pub(crate) idp_assertion_audience: Option<String>,
}
