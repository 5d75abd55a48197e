//! A flow's arguments from a request. Nothing in one can name a path on the server, or a secret.

use std::cell::RefCell;
use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig};
use bytes::Bytes;
use flow_engine::Service;
use flow_ir::{FileRef, Record, Type, Value, with_stack};
use flow_machine::{Res, read_arguments};
use flow_protocol::FlowError;
use serde_json::json;

use crate::catalog::Served;

const MAX_FILES: usize = 1000;
const MAX_NAME_BYTES: usize = 255;
const BASE64: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));

/// Arguments as they came. No file is stored until they are known to fit, so each is a stand-in whose `size` is its
/// position in `files`.
pub(crate) struct RawArguments {
    pub value: Value,
    pub files: Files,
}

#[derive(Default)]
pub(crate) struct Files(Vec<Source>);

enum Source {
    Stored { id: String, name: String },
    New { name: String, bytes: Bytes },
}

impl Files {
    /// Gives its stand-in.
    pub fn upload(&mut self, name: &str, bytes: Bytes) -> Result<Value, String> {
        self.add(Source::New { name: plain_file_name(name), bytes })
    }

    fn add(&mut self, source: Source) -> Result<Value, String> {
        if self.0.len() == MAX_FILES {
            return Err(format!("a request may hold at most {MAX_FILES} files"));
        }
        self.0.push(source);
        let (id, name, media_type) = Default::default();
        Ok(Value::File(Arc::new(FileRef { id, name, media_type, size: self.0.len() as u64 - 1, origin: None })))
    }

    fn read(&mut self, value: &Value) -> Result<Value, String> {
        let field = |name: &str| match value {
            Value::Record(fields) => fields.get(name).and_then(Value::as_str),
            _ => None,
        };
        match (field("name"), field("text"), field("base64").map(|text| BASE64.decode(text)), field("id")) {
            (Some(name), Some(text), ..) => self.upload(name, Bytes::copy_from_slice(text.as_bytes())),
            (Some(name), _, Some(Ok(bytes)), _) => self.upload(name, bytes.into()),
            (Some(name), _, _, Some(id)) => self.add(Source::Stored { id: id.to_owned(), name: name.to_owned() }),
            (Some(_), _, Some(Err(error)), _) => Err(format!("`base64` cannot be read: {error}")),
            _ => {
                Err("expected a file: { id, name } of one that is stored, { name, text } or { name, base64 }"
                    .to_owned())
            }
        }
    }
}

impl RawArguments {
    pub fn json(value: Value) -> RawArguments {
        RawArguments { value, files: Files::default() }
    }

    /// Checks the arguments, and then stores or finds their files.
    pub async fn read(self, served: &Served, service: &dyn Service) -> Res<Record> {
        let served = served.clone();
        let (arguments, Files(sources)) = crate::blocking(move || self.check(&served)).await?;
        let mut used = Vec::new();
        replace_files(&arguments, "", &mut |path, file| {
            used.push((file.size as usize, path.to_owned()));
            Value::Null
        });
        if used.is_empty() {
            return Ok(arguments);
        }
        let mut files = vec![Value::Null; sources.len()];
        for (index, path) in used {
            let file = match &sources[index] {
                Source::New { name, bytes } => service.put_file(name, bytes.clone()).await?,
                Source::Stored { id, name } => service.find_file(id, name).await.map_err(|error| at(&path, error))?,
            };
            files[index] = Value::File(Arc::new(file));
        }
        Ok(replace_files(&arguments, "", &mut |_, file| files[file.size as usize].clone()))
    }

    fn check(self, served: &Served) -> Res<(Record, Files)> {
        let files = RefCell::new(self.files);
        let reader = |ty: &Type, value: &Value| match (ty, value) {
            (Type::Secret, _) => Err("a request cannot give a secret".to_owned()),
            // Asked of each item of a list, and of a text in the list's place.
            _ => files.borrow_mut().read(value),
        };
        let arguments = read_arguments(&served.program, &served.params, &self.value, Some(&reader))?;
        Ok((arguments, files.into_inner()))
    }
}

/// The error, as that of the value at `path`.
pub(crate) fn at(path: &str, error: FlowError) -> FlowError {
    FlowError { message: format!("`{path}`: {error}"), ..error }.with_details(json!({ "path": path }))
}

fn replace_files(fields: &Record, path: &str, replace: &mut dyn FnMut(&str, &FileRef) -> Value) -> Record {
    fn visit(value: &Value, path: &dyn Fn() -> String, replace: &mut dyn FnMut(&str, &FileRef) -> Value) -> Value {
        with_stack(|| match value {
            Value::File(file) => replace(&path(), file),
            Value::List(items) => Value::list(
                items.iter().enumerate().map(|(index, item)| visit(item, &|| format!("{}[{index}]", path()), replace)),
            ),
            Value::Record(fields) => Value::Record(Arc::new(replace_files(fields, &(path() + "."), replace))),
            other => other.clone(),
        })
    }
    fields.iter().map(|(key, item)| (key.clone(), visit(item, &|| format!("{path}{key}"), replace))).collect()
}

/// What a client calls a file, without its folders, as any file system can hold it.
pub(crate) fn plain_file_name(given: &str) -> String {
    let name = given.rsplit(['/', '\\']).next().unwrap_or_default().replace(|c: char| c.is_control() || c == ':', "_");
    // The end says what kind of file it is.
    match &name[name.ceil_char_boundary(name.len().saturating_sub(MAX_NAME_BYTES))..] {
        "" | "." | ".." => "file".to_owned(),
        name => name.to_owned(),
    }
}
