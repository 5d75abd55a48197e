//! `flow fmt`

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flow_compiler::{Code, Compiler, Contents};
use flow_grammar::MAX_SOURCE_BYTES;
use similar::TextDiff;

use crate::exit::{self, Done, Stop};
use crate::{diagnostics, sources};

const STDIN: &str = "<stdin>";

/// Lay files out in Flow's one style. A file with syntax errors is left as it is
#[derive(clap::Args)]
pub struct Args {
    /// Files, or folders to search for .flow files; `-` formats stdin to stdout [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Write nothing: print what would change, and fail if anything would
    #[arg(long)]
    check: bool,
}

pub fn run(args: Args) -> Done {
    if args.paths.iter().any(|path| path == Path::new("-")) {
        return match args.paths.len() {
            1 => standard_input(args.check),
            _ => Err(Stop::Usage("`-` cannot be given with other paths".to_owned())),
        };
    }
    let paths = sources::flow_files(&args.paths)?;
    let (mut changed, mut broken, mut refused) = (0, 0, None);
    for path in &paths {
        match file(path, args.check) {
            Ok(differs) => changed += usize::from(differs),
            Err(stop) => {
                broken += 1;
                // One file that cannot be read or written does not keep the rest from being formatted.
                if let Stop::Usage(_) = stop {
                    refused.replace(stop).map(Stop::report);
                }
            }
        }
    }
    let verb = if args.check { "would change" } else { "changed" };
    let skipped = if broken > 0 { format!(", {broken} could not be formatted") } else { String::new() };
    exit::note(format!("{}: {changed} {verb}{skipped}.", exit::counted(paths.len(), "file")));
    match refused {
        Some(stop) => Err(stop),
        None if broken > 0 || args.check && changed > 0 => Err(Stop::Reported),
        None => Ok(()),
    }
}

/// Whether the file was not in the style.
fn file(path: &Path, check: bool) -> Result<bool, Stop> {
    let name = sources::name_of(path);
    let text = flow_project::read(path).map_err(|reason| Stop::Usage(format!("cannot read {name}: {reason}")))?;
    let formatted = format(&name, &text)?;
    match (formatted == *text, check) {
        (true, _) => return Ok(false),
        (false, true) => print_difference(&name, &text, &formatted)?,
        (false, false) => sources::replace(path, &formatted)?,
    }
    Ok(true)
}

fn standard_input(check: bool) -> Done {
    let text = io::read_to_string(io::stdin().take(MAX_SOURCE_BYTES as u64 + 1));
    let text: Arc<str> =
        text.map_err(|error| Stop::Usage(format!("cannot read stdin: {}", flow_project::reason(&error))))?.into();
    let formatted = format(STDIN, &text)?;
    match (check, formatted.strip_suffix('\n')) {
        (true, _) if formatted != *text => print_difference(STDIN, &text, &formatted).and(Err(Stop::Reported)),
        (false, Some(lines)) => exit::print(lines),
        _ => Ok(()),
    }
}

/// Prints the syntax errors, if there are any.
fn format(name: &str, text: &Arc<str>) -> Result<String, Stop> {
    flow_grammar::format(text).ok_or_else(|| {
        let mut compiler = Compiler::new(|_: &str| Contents::Err(String::new()));
        compiler.set_contents(name, Ok(text.clone()));
        let found = compiler.diagnostics(name).iter().filter(|diagnostic| diagnostic.code == Code::Syntax);
        diagnostics::print_these(&compiler, found.map(|diagnostic| (name, diagnostic)), &str::to_owned);
        Stop::Reported
    })
}

fn print_difference(name: &str, old: &str, new: &str) -> Done {
    let difference = TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(old, new);
    exit::print(exit::printable(difference.unified_diff().header(name, name).to_string().trim_end_matches('\n')))
}
