//! A checked program.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use flow_compiler::Style;
use flow_ir::Name;
use flow_protocol::FlowError;

use crate::functions::named_in;
use crate::{Error, Result};

/// The flows of one file, and all that they use. A clone is the same program.
#[derive(Clone, Debug)]
pub struct Program {
    pub(crate) ir: Arc<flow_ir::Program>,
    /// What `flow runs` shows.
    pub(crate) origin: String,
    /// Of its file, or else the working directory.
    pub(crate) folder: PathBuf,
    /// The names that its `hostCall` nodes spell out.
    pub(crate) functions: Arc<[Name]>,
}

impl Program {
    /// Compiles a `.flow` file, with its imports and its `flow.lock`. An error holds the diagnostics.
    ///
    /// A file that needs a `flow.project` and has none gets one, as from `flow run`.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Program> {
        let path = path.as_ref();
        let folder = path.parent().unwrap_or(path);
        let (compiler, name) = (flow_project::compiler(folder), path.file_name().unwrap_or_default().to_string_lossy());
        let shown = |file: &str| folder.join(file).display().to_string();
        let diagnostics = |file: &Arc<str>| -> String {
            compiler.diagnostics(file).iter().map(|it| compiler.render(file, it, Style::PLAIN, &shown)).collect()
        };
        let ir = match compiler.contents(&name) {
            Ok(_) => {
                compiler.program(&name).ok_or_else(|| compiler.with_imports(&name).iter().map(diagnostics).collect())
            }
            Err(reason) => Err(format!("cannot read {}: {reason}", path.display())),
        };
        let ir = ir.and_then(|mut ir| flow_project::identify(&mut ir, path).map(|_| ir));
        Ok(Program { folder: flow_project::folder_of(path), ..Program::new(ir, path.display().to_string())? })
    }

    /// Compiles a text that imports nothing. An error holds the diagnostics.
    pub fn from_source(text: &str) -> Result<Program> {
        Program::new(flow_compiler::compile_source(text), "embedded source".to_owned())
    }

    /// Loads what `flow compile` wrote.
    pub fn from_ir(text: &str) -> Result<Program> {
        Program::new(flow_ir::Program::from_json(text).map_err(|error| error.to_string()), "embedded IR".to_owned())
    }

    /// Names the project whose memories it has. One that has no `flow.project` goes by this executable's name.
    pub fn in_project(self, name: &str) -> Result<Program> {
        flow_project::check_name(name).map_err(|message| Error::new(FlowError::configuration(message)))?;
        let ir = flow_ir::Program { project: Some(name.into()), ..Arc::unwrap_or_clone(self.ir) };
        Ok(Program { ir: Arc::new(ir), ..self })
    }

    fn new(ir: std::result::Result<flow_ir::Program, String>, origin: String) -> Result<Program> {
        let mut ir = ir.map_err(|message| Error::new(FlowError::configuration(message)))?;
        if ir.project.is_none() && ir.needs_project() {
            let executable = std::env::current_exe().unwrap_or_default();
            ir.project = Some(flow_project::name_by_path(executable.file_stem().unwrap_or_default().as_ref()).into());
        }
        Ok(Program { functions: named_in(&ir), ir: Arc::new(ir), origin, folder: ".".into() })
    }
}
