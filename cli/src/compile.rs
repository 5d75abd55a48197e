//! `flow compile`

use std::path::PathBuf;

use crate::exit::{self, Done, Stop};
use crate::sources;

/// Compile a file and all that it uses to one file of IR, which `flow run` takes in its place
#[derive(clap::Args)]
pub struct Args {
    /// A .flow file
    file: PathBuf,
    /// Where to write the IR, as versioned JSON [default: stdout]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
}

pub fn run(args: Args) -> Done {
    let output = args.output.filter(|path| path.as_os_str() != "-");
    if let Some(output) = output.as_ref().filter(|output| output.extension().is_some_and(|end| end == "flow")) {
        return Err(Stop::Usage(format!("{} is a name for source; write the IR to a .json file", output.display())));
    }
    let mut program = sources::compile(&args.file, flow_compiler::Compiler::program, |_| {})?;
    if program.needs_project() {
        // None is made up here, since the IR depends on the files alone.
        program.project = flow_project::stored_name(&args.file).map_err(Stop::Usage)?.map(Into::into);
        if program.project.is_none() {
            exit::note(format!(
                "There is no {} beside {}, so the IR belongs to the project of the folder that it is put in.",
                flow_project::FILE_NAME,
                args.file.display()
            ));
        }
    }
    let ir = program.to_json();
    match output {
        Some(path) => sources::replace(&path, &ir),
        None => exit::print(ir.trim_end()),
    }
}
