//! The flags that send a command to a Temporal cluster.

use std::path::PathBuf;

#[derive(Clone, Default, PartialEq, clap::Args)]
#[group(id = "cluster")]
#[command(next_help_heading = "Temporal")]
pub struct Args {
    /// Use the Temporal cluster at this address, and not the journal [env: FLOW_TEMPORAL]
    #[arg(long, value_name = "HOST:PORT")]
    pub(super) temporal: Option<String>,

    /// The namespace [env: TEMPORAL_NAMESPACE] [default: default]
    #[arg(long, value_name = "NAME")]
    pub(super) temporal_namespace: Option<String>,

    /// The task queue that workers take runs from [env: TEMPORAL_TASK_QUEUE] [default: flow]
    #[arg(long, value_name = "NAME")]
    pub(super) temporal_queue: Option<String>,

    /// Where files and large values go. Workers and clients need the same [env: FLOW_TEMPORAL_STORE]
    #[arg(long, value_name = "FOLDER|s3://BUCKET/PREFIX")]
    pub(super) temporal_store: Option<String>,

    /// The API key. It turns TLS on. Prefer the variable, which other users cannot see [env: TEMPORAL_API_KEY]
    #[arg(long, value_name = "KEY", hide_short_help = true)]
    pub(super) temporal_api_key: Option<String>,

    /// Connect with TLS. Each flag below implies it [env: TEMPORAL_TLS]
    #[arg(long, hide_short_help = true)]
    pub(super) temporal_tls: bool,

    /// Trust this authority, and not the system's [env: TEMPORAL_TLS_SERVER_CA_CERT_PATH]
    #[arg(long, value_name = "PEM", hide_short_help = true)]
    pub(super) temporal_tls_ca: Option<PathBuf>,

    /// The client's certificate [env: TEMPORAL_TLS_CLIENT_CERT_PATH]
    #[arg(long, value_name = "PEM", hide_short_help = true)]
    pub(super) temporal_tls_cert: Option<PathBuf>,

    /// The key of the client's certificate [env: TEMPORAL_TLS_CLIENT_KEY_PATH]
    #[arg(long, value_name = "PEM", hide_short_help = true)]
    pub(super) temporal_tls_key: Option<PathBuf>,

    /// The name in the server's certificate, if it is not the host's [env: TEMPORAL_TLS_SERVER_NAME]
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    pub(super) temporal_tls_name: Option<String>,
}
