//! `flow test`: runs `test` blocks, and prints what failed and what no test reached.

use std::path::{Path, PathBuf};

use console::style;
use flow_effects::Progress;
use flow_testing::{Gap, Mode, Recording, Runner, TestFile, Verdict, junit};

use crate::exit::{Done, Stop, counted, note, print, printable};
use crate::sources;

/// Run `test` blocks, offline
#[derive(clap::Args)]
pub struct Args {
    /// Files, or folders to search for .flow files [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Run only the tests whose name holds this text, in any letter case
    #[arg(long, short, value_name = "TEXT")]
    filter: Option<String>,
    /// With --filter: run only the tests with exactly this name
    #[arg(long, requires = "filter")]
    exact: bool,
    /// Make each call that has no mock for real, and save its answer in NAME.recording.json. Only calls that read are made
    #[arg(long)]
    pub record: bool,
    /// With --record: also send POST, PUT, PATCH and DELETE, and let a browser click and type. Destructive tools never run
    #[arg(long, requires = "record")]
    allow_writes: bool,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub fn run(args: Args) -> Done {
    let paths = sources::flow_files(&args.paths)?;
    let mut runner = Runner::new(super::home::path(), announce_download)
        .map_err(|error| Stop::Usage(format!("cannot make a temporary folder for the tests: {error}")))?;
    let (mut files, mut broken) = (Vec::new(), Vec::new());
    for path in paths {
        let name = path.display().to_string();
        match run_file(&args, &mut runner, &path) {
            Ok(file) => files.push(file),
            Err(Stop::Usage(reason)) => {
                Stop::Usage(reason.clone()).report();
                broken.push((name, reason));
            }
            Err(Stop::Reported) => broken.push((name, "the file has errors; run `flow check`".to_owned())),
            Err(other) => return Err(other),
        }
    }
    if let Some(path) = &args.junit {
        let written = path.parent().map_or(Ok(()), std::fs::create_dir_all);
        (written.and_then(|()| std::fs::write(path, junit(&files, &broken))))
            .map_err(|error| Stop::Usage(format!("cannot write {}: {error}", path.display())))?;
    }

    let verdicts: Vec<&Verdict> = files.iter().flat_map(|(_, verdicts)| verdicts).collect();
    if verdicts.is_empty() && broken.is_empty() {
        return Err(Stop::Usage(match &args.filter {
            Some(filter) => format!("no test has {filter:?} in its name"),
            None => "there are no tests. Write one as `test \"name\": flowName { expect … }`".to_owned(),
        }));
    }
    // With only some tests run, the list would blame the rest.
    if args.filter.is_none() && broken.is_empty() {
        print_gaps(&runner.coverage.gaps())?;
    }
    let failed = verdicts.iter().filter(|verdict| !verdict.failures.is_empty()).count();
    let not_run = match broken.len() {
        0 => String::new(),
        count => format!(", {} could not be tested", counted(count, "file")),
    };
    print(format_args!("\n{} passed, {failed} failed{not_run}", verdicts.len() - failed))?;
    if failed > 0 || !broken.is_empty() { Err(Stop::Reported) } else { Ok(()) }
}

fn run_file(args: &Args, runner: &mut Runner, path: &Path) -> Result<(TestFile, Vec<Verdict>), Stop> {
    let suite = sources::compile(path, flow_compiler::Compiler::suite, |_| {})?;
    let source =
        flow_project::read(path).map_err(|reason| Stop::Usage(format!("cannot read {}: {reason}", path.display())))?;
    let file = TestFile { path: path.to_owned(), source, suite };
    runner.coverage.include(&file);
    let unusable = |error: flow_testing::RecordingError| Stop::Usage(error.to_string());
    let mut recording = Recording::open(path).map_err(unusable)?;
    let filter = args.filter.as_deref().unwrap_or_default().to_lowercase();
    let mode = if args.record { Mode::Record { allows_writes: args.allow_writes } } else { Mode::Replay };
    let mut verdicts = Vec::new();
    let chosen = |name: &str| {
        if args.exact { args.filter.as_deref() == Some(name) } else { name.to_lowercase().contains(&filter) }
    };
    for test in file.suite.tests.iter().filter(|test| chosen(&test.name)) {
        if verdicts.is_empty() {
            print(style(printable(&path.display().to_string())).bold())?;
        }
        let verdict = runner.run(&file, test, &mut recording, mode);
        // After each test, so that an interruption loses little of what was paid for.
        if args.record {
            recording.save(&file).map_err(unusable)?;
        }
        print_verdict(&file, &verdict)?;
        verdicts.push(verdict);
    }
    Ok((file, verdicts))
}

fn print_verdict(file: &TestFile, Verdict { test, failures, recorded, .. }: &Verdict) -> Done {
    let mark = if failures.is_empty() { style("ok  ").green() } else { style("FAIL").red().bold() };
    let recorded = match recorded {
        0 => String::new(),
        count => format!(" (recorded {})", counted(*count, "call")),
    };
    print(format_args!("  {mark} {}{recorded}", printable(&test.name)))?;
    failures.iter().try_for_each(|failure| print(format_args!("\n{}", printable(&failure.render(file, &test.span)))))
}

fn print_gaps(gaps: &[Gap]) -> Done {
    if !gaps.is_empty() {
        print(style("\nNot reached by any test").bold())?;
    }
    for Gap { path, flow, nodes, ports } in gaps {
        let lists = [("nodes", nodes), ("ports", ports)].into_iter().filter(|(_, names)| !names.is_empty());
        let lists: Vec<String> = lists.map(|(label, names)| format!("{label} {}", names.join(", "))).collect();
        print(printable(&format!("  {} `{flow}`: {}", path.display(), lists.join("; "))))?;
    }
    Ok(())
}

fn announce_download(news: Progress) {
    if let Progress::Download { file, done: 0, total: Some(total @ 1_000_000..) } = news {
        note(format_args!("Downloading {file} ({})", indicatif::DecimalBytes(total)));
    }
}
