//! `flow init`

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use ignore::gitignore::GitignoreBuilder;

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
    ignore_private_files(&args.folder.join(".gitignore")).map_err(failed)?;
    // Runs are kept in the working directory, so the commands belong in the project's.
    let enter = match args.folder == Path::new(".") {
        true => String::new(),
        false => format!("\n  cd {}", exit::quoted(&args.folder.to_string_lossy())),
    };
    exit::note(format!("Created {shown}. Next:{enter}\n  flow check\n  flow test\n  flow run main.flow"));
    Ok(())
}

/// The journal holds what users and models said, and `.env` holds keys. Neither belongs in git.
fn ignore_private_files(path: &Path) -> io::Result<()> {
    let mut file = File::options().read(true).append(true).create(true).open(path)?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let mut rules = GitignoreBuilder::new("");
    for line in text.trim_start_matches('\u{feff}').lines() {
        // Git passes over a pattern that it cannot read, too.
        drop(rules.add_line(None, line));
    }
    let rules = rules.build().map_err(io::Error::other)?;
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let mut added = String::new();
    for rule in [".flow/", ".env"] {
        if !rules.matched(rule.trim_end_matches('/'), rule.ends_with('/')).is_ignore() {
            added.extend([rule, line_end]);
        }
    }
    if !added.is_empty() && !text.is_empty() && !text.ends_with('\n') {
        added.insert_str(0, line_end);
    }
    file.write_all(added.as_bytes())
}
