//! An `oauth` resource, as the calls that need its tokens carry it.

use flow_ir::Secret;
use serde::{Deserialize, Serialize};

use crate::FlowError;

/// Says how to get a token, and never holds one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Login {
    /// The resource's name, which `flow login` takes.
    pub name: String,
    pub token_url: Option<Secret>,
    pub client_id: Option<Secret>,
    pub client_secret: Option<Secret>,
    pub scopes: Vec<String>,
    pub refresh_token: Option<Secret>,
    pub service_account: Option<Secret>,
    pub subject: Option<String>,
    pub private_key: Option<Secret>,
    pub authorize_url: Option<Secret>,
    pub redirect_url: Option<String>,
    pub params: Vec<(String, String)>,
}

/// A call to an MCP server lacks its resource's name, so its errors give this command.
pub const UNNAMED_LOGIN: &str = "`flow login NAME`";

/// Puts the name of an `mcp` resource in an error of its server.
pub fn name_login(mut error: FlowError, name: &str) -> FlowError {
    error.message = error.message.replace(UNNAMED_LOGIN, &format!("`flow login {name}`"));
    error
}
