//! An `oauth` resource as calls carry it.

use flow_protocol::Login;

use crate::declared::*;

/// What is connected to a field `auth`.
pub(crate) fn read_auth(auth: Option<&Arc<Resource>>) -> Res<Option<Arc<Login>>> {
    auth.map(|resource| read_login(resource).map(Arc::new)).transpose()
}

pub fn read_login(resource: &Resource) -> Res<Login> {
    let given = args::Oauth::read(&resource.fields)?;
    let params = given.params.unwrap_or_default().iter();
    Ok(Login {
        name: resource.name.to_string(),
        token_url: given.token_url.cloned(),
        client_id: given.client_id.cloned(),
        client_secret: given.client_secret.cloned(),
        scopes: given.scopes.to_strings(),
        refresh_token: given.refresh_token.cloned(),
        service_account: given.service_account.cloned(),
        subject: given.subject.map(str::to_owned),
        private_key: given.private_key.cloned(),
        authorize_url: given.authorize_url.cloned(),
        redirect_url: given.redirect_url.map(str::to_owned),
        params: params.map(|(name, value)| (name.to_string(), value.to_owned())).collect(),
    })
}
