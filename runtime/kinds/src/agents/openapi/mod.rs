//! `openapi`: a locked operation becomes an HTTP call, and its reply a value.

mod address;
mod body;
mod nulls;
mod reply;
mod request;
mod styles;
mod text;

use flow_ir::{Program, UsedApi, UsedOperation};
use flow_protocol::HttpReply;

pub(crate) use self::reply::{for_node, parsed};
use crate::declared::*;

/// One operation of one resource.
#[derive(Clone)]
pub(crate) struct Operation {
    pub service: Arc<Resource>,
    pub name: Name,
    pub locked: Arc<UsedOperation>,
    api: Arc<UsedApi>,
}

pub(crate) fn is_service(resource: &Resource) -> bool {
    &*resource.kind == args::Openapi::KIND
}

impl Operation {
    /// Those that the resource's `allow` lets through.
    pub fn all(program: &Program, service: &Arc<Resource>) -> Res<Vec<Operation>> {
        match args::Openapi::read(&service.fields)?.allow {
            Some(allowed) => {
                IndexSet::<_>::from_iter(allowed).iter().map(|name| Operation::find(program, service, name)).collect()
            }
            None => {
                api(program, service)?.operations.keys().map(|name| Operation::find(program, service, name)).collect()
            }
        }
    }

    pub fn find(program: &Program, service: &Arc<Resource>, name: &str) -> Res<Operation> {
        let (api, allowed) = (api(program, service)?, args::Openapi::read(&service.fields)?.allow);
        if allowed.is_some_and(|allowed| allowed.iter().all(|other| other != name)) {
            return Err(FlowError::configuration(format!("the `allow` of `{}` lacks `{name}`", service.name)));
        }
        let (name, locked) = api.operations.get_key_value(name).ok_or_else(|| {
            FlowError::configuration(format!(
                "flow.lock has no operation `{name}` of `{}`; run `flow lock`",
                service.name
            ))
        })?;
        Ok(Operation { service: service.clone(), name: name.clone(), locked: locked.clone(), api: api.clone() })
    }

    /// As a flow writes it.
    pub fn title(&self) -> String {
        format!("{}.{}", self.service.name, self.name)
    }

    pub fn is_read_only(&self) -> bool {
        matches!(&*self.locked.operation.method, "GET" | "HEAD")
    }

    pub fn is_destructive(&self) -> bool {
        self.locked.operation.method == "DELETE"
    }

    /// Whether the resource's `headers` or `query` give this field already.
    pub fn is_given(&self, field: &str) -> Res<bool> {
        let service = args::Openapi::read(&self.service.fields)?;
        let parameter = self.locked.operation.parameters.iter().find(|parameter| parameter.field() == field);
        Ok(parameter.is_some_and(|parameter| match parameter.place {
            flow_ir::ApiPlace::Header => {
                service.headers.unwrap_or_default().iter().any(|(name, _)| name.eq_ignore_ascii_case(&parameter.name))
            }
            flow_ir::ApiPlace::Query => service.query.unwrap_or_default().get(&parameter.name).is_some(),
            flow_ir::ApiPlace::Path | flow_ir::ApiPlace::Cookie => false,
        }))
    }

    pub async fn call(&self, cx: &Cx, arguments: &Record) -> Res<HttpReply> {
        cx.call(request::build(self, arguments)?).await
    }

    /// Says which field an error is about.
    fn blame(&self, field: &str, error: FlowError) -> FlowError {
        FlowError { message: format!("`{field}` of `{}` cannot be sent: {}", self.title(), error.message), ..error }
    }
}

fn api<'a>(program: &'a Program, service: &Resource) -> Res<&'a Arc<UsedApi>> {
    let missing = || FlowError::configuration(format!("`{}` is not in flow.lock; run `flow lock`", service.name));
    program.apis.get(&service.key).ok_or_else(missing)
}
