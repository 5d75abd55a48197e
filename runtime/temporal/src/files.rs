//! Files between the shared store and a process's own file store, which serves as a cache.

use std::io;

use flow_effects::FileStore;
use flow_ir::FileRef;
use flow_machine::Res;
use flow_os::blocking;
use object_store::ObjectStoreExt;
use object_store::buffered::BufWriter;
use object_store::path::Path;
use tokio::io::AsyncWriteExt;
use tokio_util::io::StreamReader;

use crate::store::{Backend, Store};
use crate::wire::needs_store;

#[derive(Clone)]
pub struct Files {
    pub local: FileStore,
    pub store: Store,
}

impl Files {
    /// Puts a local file where every process finds it.
    pub async fn share(&self, file: &FileRef) -> Res<()> {
        let (backend, target) = (self.backend(&file.name)?, path_of(&file.id));
        if backend.has_fresh(&target).await {
            return Ok(());
        }
        let source = self.fetch(file).await?;
        let copy = async {
            let mut writer = BufWriter::new(backend.objects.clone(), target);
            tokio::io::copy(&mut tokio::fs::File::open(source).await?, &mut writer).await?;
            writer.shutdown().await
        };
        copy.await.map_err(|error| backend.error(&error))
    }

    /// Gives the path of a local copy.
    pub async fn fetch(&self, file: &FileRef) -> Res<std::path::PathBuf> {
        if let Ok(path) = self.local.path(file) {
            return Ok(path);
        }
        self.download(&file.id, file.base_name()).await?;
        self.local.path(file)
    }

    /// Neither the id nor the name need be well-formed.
    pub async fn download(&self, id: &str, name: &str) -> Res<FileRef> {
        let (backend, what) = (self.backend(name)?, format!("the file {name}"));
        let object = backend.objects.get(&path_of(id)).await.map_err(|error| backend.read_error(&what, &error))?;
        let local = self.local.clone();
        let (name, bytes) = (name.to_owned(), StreamReader::new(object.into_stream()));
        let runtime = tokio::runtime::Handle::current();
        let file = blocking(move || local.store(&name, Blocking(runtime, bytes))).await?;
        if file.id == id { Ok(file) } else { Err(backend.damaged(&what)) }
    }

    fn backend(&self, name: &str) -> Res<&Backend> {
        self.store.backend().ok_or_else(|| needs_store(&format!("the file {name}")))
    }
}

/// Lets a blocking thread read a download as it arrives.
struct Blocking<R>(tokio::runtime::Handle, R);

impl<R: tokio::io::AsyncRead + Unpin> io::Read for Blocking<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.block_on(tokio::io::AsyncReadExt::read(&mut self.1, buffer))
    }
}

fn path_of(id: &str) -> Path {
    Path::from_iter(["v1", "files", id])
}
