//! A flow's arguments from the command line: `--input`, `--set`, and those of a run that is reused.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use flow_effects::FileStore;
use flow_ir::{Program, Record, Signature, Type, Value};
use flow_machine::{MAX_VALUE_BYTES, parse_json, read_arguments};

use crate::exit::Stop;

#[derive(clap::Args)]
pub struct Input {
    /// The flow's arguments as one JSON object: the text itself, @FILE, or - for stdin
    ///
    /// A `file` is given as a path, a `[file]` also as a folder, a `duration` as text such as "30s", a `time` as text such as "2026-03-01T09:30:00Z", and a `secret` as {"env": "NAME"}.
    #[arg(long, value_name = "JSON|@FILE|-")]
    input: Option<String>,

    /// One argument, over any from --input. Text needs no quotes; other values are JSON. Can be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("write it as NAME=VALUE")
}

impl Input {
    /// Without `--input`, each parameter that `--set` leaves alone has its value from `earlier`.
    pub fn read(
        &self,
        program: &Program,
        flow: &Signature,
        earlier: Record,
        files: &FileStore,
    ) -> Result<Record, Stop> {
        let param = |name: &str| flow.params.iter().find(|param| *param.name == *name);
        if let Some(connector) = flow.params.iter().find(|it| it.default.is_none() && it.ty.connector_sort().is_some())
        {
            return Err(Stop::Usage(format!(
                "`{}` takes the connector `{}: {}`, which only a flow can give; call it from a flow such as `main`",
                flow.name, connector.name, connector.ty
            )));
        }
        let earlier = earlier.into_iter().filter(|(name, _)| param(name).is_some()).collect();
        let mut given = self.input.as_deref().map_or(Ok(Value::Record(Arc::new(earlier))), read_json)?;
        if let Value::Record(fields) = &mut given {
            for (name, text) in &self.set {
                let is_text = param(name).is_some_and(|param| takes_text(program, &param.ty, text));
                let parsed = if is_text { None } else { parse_json(text).ok() };
                Arc::make_mut(fields).insert(name.as_str().into(), parsed.unwrap_or_else(|| Value::string(&**text)));
            }
        }
        let arguments =
            read_arguments(program, &flow.params, &given, Some(&|ty, value| files.read_argument(ty, value)));
        arguments.map_err(|mut error| {
            let place = error.details.as_ref().and_then(|details| param(details["path"].as_str()?));
            if let (Some(param), Value::Record(fields)) = (place, &given)
                && !fields.contains_key(&param.name)
            {
                error.message += &format!(". Give it with --set {}=VALUE", param.name);
            }
            error.into()
        })
    }
}

fn read_json(argument: &str) -> Result<Value, Stop> {
    let read = |source: &mut dyn Read| io::read_to_string(source.take(MAX_VALUE_BYTES as u64 + 1));
    let (origin, text) = match argument.strip_prefix('@') {
        Some(path) => (path, File::open(path).and_then(|mut file| read(&mut file))),
        None if argument == "-" => ("stdin", read(&mut io::stdin())),
        None => ("--input", Ok(argument.to_owned())),
    };
    let text = text.map_err(|error| Stop::Usage(format!("cannot read {origin}: {}", flow_project::reason(&error))))?;
    parse_json(&text).map_err(|error| {
        let hint =
            if Path::new(argument).is_file() { format!("; for the file, write @{argument}") } else { String::new() };
        Stop::Usage(format!("{origin}: {error}{hint}"))
    })
}

/// Whether `--set` takes its value as it is, so that `id=007` stays text.
fn takes_text(program: &Program, ty: &Type, text: &str) -> bool {
    match program.resolve(ty) {
        Type::String | Type::StringLiteral(_) | Type::File => true,
        // A folder may be named `2024`.
        Type::List(item) => *program.resolve(item) == Type::File && text.starts_with(|c: char| c.is_ascii_digit()),
        Type::Optional(inner) => takes_text(program, inner, text),
        Type::Union(cases) => cases.iter().all(|case| takes_text(program, case, text)),
        _ => false,
    }
}
