//! The file store: bytes on disk, found by their hash.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use flow_ir::{FileRef, Origin, Program, Secret, Type, Value};
use flow_os::private;
use flow_protocol::{ErrorType, FlowError};
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use crate::{SIZE_LIMIT, too_large};

/// Keeps each file at `HOME/files/v1/ID/NAME`, so that its path ends in its own name. Every method blocks.
#[derive(Clone, Debug)]
pub struct FileStore {
    root: Arc<Path>,
    /// The name and the folder of the project whose imports get an [`Origin`].
    project: Option<Arc<(String, PathBuf)>>,
}

impl FileStore {
    pub fn new(home: impl AsRef<Path>) -> FileStore {
        let root = home.as_ref().join("files").join("v1");
        FileStore { root: std::path::absolute(&root).unwrap_or(root).into(), project: None }
    }

    /// The same store, to read the arguments of a program that was loaded from `folder`.
    pub fn for_program(&self, program: &Program, folder: &Path) -> FileStore {
        let name = program.project.as_deref().filter(|_| program.ingests());
        let folder = || folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        FileStore { project: name.map(|name| Arc::new((name.to_owned(), folder()))), ..self.clone() }
    }

    /// Copies a file into the store.
    pub fn import(&self, path: &Path) -> Result<FileRef, FlowError> {
        let unreadable = |error| io_error(&format!("Cannot read {}", path.display()), &error);
        if !fs::metadata(path).map_err(unreadable)?.is_file() {
            return Err(FlowError::validation(format!("{} is not a regular file.", path.display())));
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy().replace(is_forbidden, "_");
        Ok(FileRef { origin: self.origin(path), ..self.store(&name, File::open(path).map_err(unreadable)?)? })
    }

    /// A file of this store has none, since each of its versions lies in another folder.
    fn origin(&self, path: &Path) -> Option<Origin> {
        let (project, base) = self.project.as_deref()?;
        let folder = std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?;
        if self.root.canonicalize().is_ok_and(|root| folder.starts_with(root)) {
            return None;
        }
        let (path, base) = (parts(&folder.join(path.file_name()?)), parts(base));
        let shared = path.iter().zip(&base).take_while(|(own, other)| own == other).count();
        let in_project = format!("{project}/{}{}", "../".repeat(base.len() - shared), path[shared..].join("/"));
        Some(Origin { absolute: path.join("/"), in_project })
    }

    /// The `file` or the `[file]` that a path stands for.
    pub fn import_as(&self, ty: &Type, path: &Path) -> Result<Value, FlowError> {
        let value = |file| Value::File(Arc::new(file));
        match ty {
            Type::List(_) => Ok(Value::list(self.import_all(path)?.into_iter().map(value))),
            _ => self.import(path).map(value),
        }
    }

    /// A `file`, a `[file]` or a `secret`, as someone on this machine gives it to a flow.
    pub fn read_argument(&self, ty: &Type, value: &Value) -> Result<Value, String> {
        let field = |name: &str| match value {
            Value::Record(fields) => fields.get(name).and_then(Value::as_str),
            _ => None,
        };
        if *ty != Type::Secret {
            let path = value.as_str().or(field("path")).ok_or("expected the path of a file")?;
            return self.import_as(ty, Path::new(path)).map_err(|error| error.message);
        }
        let advice = r#"give a secret as {"env": "NAME"}, so that its value stays out of the journal"#;
        Ok(Value::Secret(Secret::variable(field("env").ok_or(advice)?)))
    }

    /// A value for someone on this machine: each file has its `path`.
    pub fn json_with_paths(&self, value: &Value) -> Json {
        value.to_json_with(&mut |part| {
            let Value::File(file) = part else { return None };
            let mut json = part.to_json();
            json["path"] = json!(self.path(file).ok().map(|path| path.display().to_string()));
            Some(json)
        })
    }

    /// A folder stands for its documents, with names such as `docs/api/index.md`.
    fn import_all(&self, path: &Path) -> Result<Vec<FileRef>, FlowError> {
        if !path.is_dir() {
            return Ok(vec![self.import(path)?]);
        }
        let unreadable = |error| io_error(&format!("Cannot read {}", path.display()), &error);
        let documents = flow_documents::documents_in(path).map_err(unreadable)?;
        if documents.is_empty() {
            return Err(FlowError::validation(format!(
                "{} holds no text, Markdown, HTML, PDF, Word, PowerPoint or table file.",
                path.display()
            )));
        }
        let import = |(path, parts): (PathBuf, Vec<String>)| {
            let name = Vec::from_iter(parts.iter().map(|part| part.replace(is_forbidden, "_"))).join("/");
            Ok(FileRef { name, ..self.import(&path)? })
        };
        documents.into_iter().map(import).collect()
    }

    pub fn put(&self, name: &str, bytes: &[u8]) -> Result<FileRef, FlowError> {
        self.store(name, bytes)
    }

    /// The stored file with this id and name, which may come from anyone.
    pub fn find(&self, id: &str, name: &str) -> Result<FileRef, FlowError> {
        let media_type = mime_guess::from_path(name).first_or_octet_stream().to_string();
        let file = FileRef { id: id.to_owned(), name: name.to_owned(), media_type, size: 0, origin: None };
        let size = self.path(&file).ok().and_then(|path| Some(path.metadata().ok()?.len()));
        let missing = || FlowError::new(ErrorType::NotFound, "there is no stored file with this id and name");
        Ok(FileRef { size: size.ok_or_else(missing)?, ..file })
    }

    /// Where the bytes are. A reference can never lead out of the store.
    pub fn path(&self, file: &FileRef) -> Result<PathBuf, FlowError> {
        file.name.split('/').try_for_each(check_name)?;
        let is_hash = file.id.len() == 64 && file.id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let path = self.root.join(&file.id).join(file.base_name());
        Some(path).filter(|path| is_hash && path.is_file()).ok_or_else(|| {
            FlowError::new(ErrorType::NotFound, format!("The file {} is not in {}.", file.name, self.root.display()))
        })
    }

    /// Every stored file.
    pub fn list(&self) -> impl Iterator<Item = FileRef> {
        let names = |folder: &Path| {
            fs::read_dir(folder).into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().into_string().ok())
        };
        names(&self.root)
            .flat_map(move |id| names(&self.root.join(&id)).filter_map(move |name| self.find(&id, &name).ok()))
    }

    pub(crate) fn read(&self, file: &FileRef) -> Result<Vec<u8>, FlowError> {
        if file.size > SIZE_LIMIT as u64 {
            return Err(too_large(&format!("The file {}", file.name)));
        }
        fs::read(self.path(file)?).map_err(|error| io_error(&format!("Cannot read {}", file.name), &error))
    }

    pub(crate) fn read_text(&self, file: &FileRef, encoding: Option<&str>) -> Result<String, FlowError> {
        match flow_documents::decode(&self.read(file)?, encoding) {
            Ok(text) => Ok(text.replace("\r\n", "\n")),
            Err(why) => Err(FlowError::validation(format!("Cannot read {} ({}): {why}", file.name, file.media_type))),
        }
    }

    pub fn store(&self, name: &str, content: impl Read) -> Result<FileRef, FlowError> {
        check_name(name)?;
        let (id, size) = self
            .write_synced(name, content)
            .map_err(|error| io_error(&format!("Cannot store {name} in {}", self.root.display()), &error))?;
        let media_type = mime_guess::from_path(name).first_or_octet_stream().to_string();
        Ok(FileRef { id, name: name.into(), media_type, size, origin: None })
    }

    fn write_synced(&self, name: &str, mut content: impl Read) -> io::Result<(String, u64)> {
        if let Some(home) = self.root.ancestors().nth(2) {
            let is_new = !home.is_dir();
            private::claim_home(home)?;
            home.parent().filter(|_| is_new).map(sync_folder).transpose()?;
        }
        create_folder_synced(&self.root)?;
        let mut draft = tempfile::NamedTempFile::new_in(&self.root)?;
        let (mut hash, mut size, mut buffer) = (Sha256::new(), 0, vec![0; 1 << 16]);
        while let length @ 1.. = content.read(&mut buffer)? {
            hash.update(&buffer[..length]);
            draft.write_all(&buffer[..length])?;
            size += length as u64;
        }
        let id = const_hex::encode(hash.finalize());
        let folder = self.root.join(&id);
        // Pruning goes by when a file was last stored.
        let renewed = File::options().write(true).open(folder.join(name));
        if renewed.and_then(|file| file.set_modified(SystemTime::now())).is_err() {
            draft.as_file().sync_all()?;
            create_folder_synced(&folder)?;
            draft.persist(folder.join(name))?;
        }
        sync_folder(&folder)?;
        Ok((id, size))
    }
}

fn parts(path: &Path) -> Vec<String> {
    let names = path.components().filter(|part| matches!(part, Component::Normal(_)));
    names.map(|name| name.as_os_str().to_string_lossy().replace(is_forbidden, "_")).collect()
}

pub(crate) fn is_forbidden(character: char) -> bool {
    matches!(character, '/' | '\\') || character.is_control() || cfg!(windows) && character == ':'
}

fn check_name(name: &str) -> Result<(), FlowError> {
    if matches!(name, "" | "." | "..") || name.len() > 255 || name.contains(is_forbidden) {
        let shown: String = name.chars().take(80).collect();
        return Err(FlowError::validation(format!(
            "{shown:?} cannot name a file. Use a name such as \"report.md\": up to 255 bytes, with no folder in it."
        )));
    }
    Ok(())
}

fn create_folder_synced(folder: &Path) -> io::Result<()> {
    let Some(parent) = folder.parent().filter(|_| !folder.is_dir()) else { return Ok(()) };
    create_folder_synced(parent)?;
    private::create_folder(folder)?;
    sync_folder(parent)
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

pub(crate) fn io_error(what: &str, error: &io::Error) -> FlowError {
    let error_type = match error.kind() {
        io::ErrorKind::NotFound => ErrorType::NotFound,
        _ => ErrorType::ConfigurationError,
    };
    FlowError::new(error_type, format!("{what}: {error}."))
}
