//! Statements for a user's database, whose rows may hold a secret.

use flow_protocol::{FlowError, SqlCall, SqlReply};

use crate::CallCx;

pub(crate) async fn perform(cx: &CallCx<'_>, call: &SqlCall) -> Result<SqlReply, FlowError> {
    let reveal = |secret: &_| cx.secrets.reveal(secret);
    let mut reply = cx.shared.stores.sql(call, &reveal).await?;
    // A short secret in the URL, such as the password `shop`, is a plain word in rows.
    let secrets = cx.secrets.distinctive_only();
    let mut rows = serde_json::Value::from(std::mem::take(&mut reply.rows));
    secrets.scrub_json(&mut rows);
    let cells = |row| if let serde_json::Value::Array(cells) = row { cells } else { Vec::new() };
    reply.rows = cells(rows).into_iter().map(cells).collect();
    Ok(reply)
}
