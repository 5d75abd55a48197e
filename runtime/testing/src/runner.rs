//! Runs one test from its recording, or records it.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flow_effects::Progress;
use flow_ir::{Expr, Name, Suite, Test};

use crate::host::{Finished, Host};
use crate::recording::{Recorder, Replay, TestRecording};
use crate::world::World;
use crate::{Coverage, Failure, Recording};

pub struct TestFile {
    pub path: PathBuf,
    /// The text that the suite's spans point into.
    pub source: Arc<str>,
    pub suite: Suite,
}

pub struct Verdict {
    pub test: Test,
    /// Empty if it passed.
    pub failures: Vec<Failure>,
    /// How many calls were recorded just now.
    pub recorded: usize,
    pub elapsed: Duration,
}

/// What becomes of a call that no mock answers.
#[derive(Clone, Copy)]
pub enum Mode {
    Replay,
    /// It is made for real, and replaces the test's part of the recording.
    Record {
        allows_writes: bool,
    },
}

pub struct Runner {
    world: World,
    pub coverage: Coverage,
}

impl Runner {
    /// `progress` hears from the real calls of a recording, which use the logins in `home`.
    pub fn new(home: PathBuf, progress: impl Fn(Progress) + Send + Sync + 'static) -> io::Result<Runner> {
        Ok(Runner { world: World::new(home, Arc::new(progress))?, coverage: Coverage::default() })
    }

    pub fn run(&mut self, file: &TestFile, test: &Test, recording: &mut Recording, mode: Mode) -> Verdict {
        let started = Instant::now();
        let host = Host { world: &self.world, file, program: &Arc::new(file.suite.program.clone()), test };
        let mut recorded = 0;
        let mut finish = || {
            if let Mode::Record { allows_writes } = mode {
                let take = take(&host, allows_writes)?;
                recorded = take.calls.len();
                recording.replace(&test.name, take);
            }
            // After recording too, so that the verdict is the one that an offline run will give.
            replay(&host, recording.of(&test.name))
        };
        let failures = match finish() {
            Ok(Finished { failures, reached }) => {
                self.coverage.add(file, reached);
                failures
            }
            Err(failure) => vec![failure],
        };
        Verdict { test: test.clone(), failures, recorded, elapsed: started.elapsed() }
    }
}

fn replay(host: &Host, take: &TestRecording) -> Result<Finished, Failure> {
    host.run(&take.env, &mut Replay::new(take, host.world.files()))
}

fn take(host: &Host, allows_writes: bool) -> Result<TestRecording, Failure> {
    if replay(host, &TestRecording::default()).is_ok() {
        return Ok(TestRecording::default());
    }
    let env = environment(host);
    let mut recorder = Recorder::new(host.world, host.program, allows_writes);
    host.run(&env, &mut recorder)?;
    let mut take = TestRecording { env: env.clone(), calls: recorder.into_calls()? };

    // A variable may hold an address or a key, so only those without which the replay would differ are saved.
    let verdict = |take: &TestRecording| replay(host, take).map(|finished| (finished.failures, finished.reached));
    let expected = verdict(&take);
    for (name, value) in env {
        take.env.remove(&name);
        if verdict(&take) != expected {
            take.env.insert(name, value);
        }
    }
    Ok(take)
}

/// The variables that the flow or the test's input reads.
fn environment(host: &Host) -> BTreeMap<Name, String> {
    let mut names = host.test.flow.as_ref().map(|flow| host.program.variables(flow).env).unwrap_or_default();
    host.test.input.walk(&mut |expr| match expr {
        Expr::Env(name) => drop(names.insert(name.clone())),
        Expr::Constant(key) | Expr::Apply(key, _) | Expr::Flow(key) => names.extend(host.program.variables(key).env),
        _ => {}
    });
    names.into_iter().filter_map(|name| Some((name.clone(), std::env::var(&*name).ok()?))).collect()
}
