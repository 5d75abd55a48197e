//! `flow init`

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::exit::{self, Done, Stop};

const MAIN: &str = include_str!("init.flow");

/// Start a project: a flow that runs on a local model, with a test
#[derive(clap::Args)]
pub struct Args {
    /// Created if it does not exist
    #[arg(default_value = ".")]
    folder: PathBuf,
}

pub fn run(args: Args) -> Done {
    let main = args.folder.join("main.flow");
    let shown = main.strip_prefix("./").unwrap_or(&main).display();
    let failed = |error: io::Error| match error.kind() {
        ErrorKind::AlreadyExists if main.exists() => {
            Stop::Usage(format!("{shown} exists already, so nothing was written"))
        }
        _ => Stop::Usage(format!("cannot write to {}: {error}", args.folder.display())),
    };
    fs::create_dir_all(&args.folder).map_err(failed)?;
    File::create_new(&main).and_then(|mut file| file.write_all(MAIN.as_bytes())).map_err(failed)?;
    ignore_runs(&args.folder.join(".gitignore")).map_err(failed)?;
    // Runs are kept in the working directory, so the commands belong in the project's.
    let enter = match args.folder == Path::new(".") {
        true => String::new(),
        false => format!("\n  cd {}", exit::quoted(&args.folder.to_string_lossy())),
    };
    exit::note(format!("Created {shown}. Next:{enter}\n  flow check\n  flow test\n  flow run main.flow"));
    Ok(())
}

/// The journal holds what users and models said, which does not belong in git.
fn ignore_runs(path: &Path) -> io::Result<()> {
    let mut file = File::options().read(true).append(true).create(true).open(path)?;
    let rules = io::read_to_string(&file)?;
    if rules.lines().any(|line| line.trim().trim_matches('/') == ".flow") {
        return Ok(());
    }
    writeln!(file, "{}.flow/", if rules.is_empty() || rules.ends_with('\n') { "" } else { "\n" })
}
