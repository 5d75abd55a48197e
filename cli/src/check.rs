//! `flow check`

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flow_compiler::{Attempts, Bound, Compiler};
use rayon::prelude::*;
use serde_json::json;

use crate::diagnostics::{self, Format};
use crate::exit::{self, Done, Stop, counted};
use crate::sources;

/// One fix can uncover the next.
const MAX_FIX_PASSES: usize = 10;

/// Check flows for mistakes, offline and without starting anything
#[derive(clap::Args)]
pub struct Args {
    /// Files, or folders to search for .flow files that git does not ignore [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// How to print the diagnostics
    #[arg(long, value_enum, default_value = "human")]
    format: Format,
    /// Fail on warnings too
    #[arg(long)]
    deny_warnings: bool,
    /// Print each flow's worst case: its most model calls, output tokens and their price
    #[arg(long)]
    cost: bool,
    /// With --cost: also count the attempts that fail, at each model and at its fallbacks
    #[arg(long, requires = "cost")]
    with_retries: bool,
    /// Apply the fixes that can only be what was meant, and report the rest
    #[arg(long)]
    fix: bool,
}

pub fn run(args: Args) -> Done {
    if args.cost && args.format == Format::Sarif {
        return Err(Stop::Usage("SARIF has no place for --cost; use --format json".to_owned()));
    }
    let named: Vec<String> = sources::flow_files(&args.paths)?.iter().map(|path| sources::name_of(path)).collect();
    let mut compiler = flow_project::compiler(Path::new(""));
    if args.fix {
        named.iter().try_for_each(|path| fix(&mut compiler, path))?;
    }
    if named.len() > 1 {
        named.par_iter().for_each_with(compiler.clone(), |compiler, path| {
            compiler.checks(path);
        });
    }
    let paths: BTreeSet<Arc<str>> = named.iter().flat_map(|path| compiler.with_imports(path)).collect();
    let paths = Vec::from_iter(paths);
    diagnostics::print(args.format, &compiler, &paths)?;

    let errors = diagnostics::all(&compiler, &paths).filter(|(_, diagnostic)| diagnostic.is_error()).count();
    let warnings = diagnostics::all(&compiler, &paths).count() - errors;
    if args.cost && errors == 0 {
        let attempts = if args.with_retries { Attempts::All } else { Attempts::Answered };
        named.iter().try_for_each(|path| print_costs(&compiler, path, attempts, args.format))?;
    }
    if args.format == Format::Human {
        let found = [(errors, "error"), (warnings, "warning")].into_iter().filter(|(count, _)| *count > 0);
        let found: Vec<String> = found.map(|(count, noun)| counted(count, noun)).collect();
        let outcome = if found.is_empty() { "no mistakes".to_owned() } else { found.join(" and ") };
        exit::note(format!("Checked {}: {outcome}.", counted(paths.len(), "file")));
    }
    // Freeing every tree takes a fifth of the time, and the process is about to end.
    std::mem::forget(compiler);
    if errors > 0 || args.deny_warnings && warnings > 0 { Err(Stop::Reported) } else { Ok(()) }
}

fn fix(compiler: &mut Compiler, path: &str) -> Done {
    let mut fixed = None;
    for _ in 0..MAX_FIX_PASSES {
        let Some(text) = compiler.with_safe_fixes(path) else { break };
        compiler.set_contents(path, Ok(text.as_str().into()));
        fixed = Some(text);
    }
    let Some(text) = fixed else { return Ok(()) };
    sources::replace(Path::new(path), &text)?;
    exit::note(format!("Fixed {}.", exit::printable(path)));
    Ok(())
}

fn print_costs(compiler: &Compiler, path: &str, attempts: Attempts, format: Format) -> Done {
    for (flow, cost) in compiler.costs_counting(path, attempts) {
        let bounds = [&cost.calls, &cost.output_tokens, &cost.output_usd];
        if format == Format::Json {
            let [calls, tokens, usd] = bounds.map(|bound: &Bound| match (bound.number(), bound.reason()) {
                (Some(number), _) => json!({ "most": number }),
                (_, Some(reason)) => json!({ "unbounded": reason }),
                _ => json!({ "formula": bound.to_string() }),
            });
            exit::print(
                json!({ "file": path, "flow": flow, "modelCalls": calls, "outputTokens": tokens, "outputUsd": usd }),
            )?;
        } else {
            exit::print(format!("{flow} ({})\n  {}", exit::printable(path), cost.to_string().replace('\n', "\n  ")))?;
        }
    }
    Ok(())
}
