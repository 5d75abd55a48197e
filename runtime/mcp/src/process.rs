//! The process of an MCP server or of `exec`: its environment, its last words, and its end together with all that it started.

use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flow_os::locked;
use flow_protocol::{FlowError, quoted};
use rmcp::transport::child_process::process_wrap::tokio::{self as wrap, ChildWrapper, CommandWrap};
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::Scrub;

/// What any program needs to find its files and trust the machine's certificates. None of them is a credential.
const INHERITED: &str = "PATH HOME USER LOGNAME SHELL TERM LANG LC_ALL TZ TMPDIR \
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS \
    APPDATA LOCALAPPDATA PATHEXT PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE";
/// How much of the end of stderr is kept, and how many of its lines an error shows.
const STDERR_BYTES: usize = 64 * 1024;
const STDERR_LINES: usize = 20;
/// Kept before that end and dropped after scrubbing, since a secret that the cut has halved is not recognised.
const STDERR_MARGIN: usize = 16 * 1024;
/// How long a server has to exit after its stdin closes, and again after SIGTERM.
pub const GRACE: Duration = Duration::from_millis(500);

pub(super) struct Process {
    child: Box<dyn ChildWrapper>,
    stderr: Arc<Mutex<Vec<u8>>>,
    stderr_reader: JoinHandle<()>,
    /// Once the group is gone, its id may become another's.
    killed: bool,
}

impl Process {
    /// `what` is the sort of program, for messages.
    pub fn start(
        what: &str,
        command: &[String],
        env: &[(&str, String)],
    ) -> Result<(Process, ChildStdout, ChildStdin), FlowError> {
        let Some((program, arguments)) = command.split_first() else {
            return Err(FlowError::configuration(format!("The {what}'s `command` is empty. Give the program to run.")));
        };
        if let Some((name, _)) = env.iter().find(|(name, _)| name.is_empty() || name.contains('=')) {
            return Err(FlowError::configuration(format!("{name:?} in `env` cannot be the name of a variable.")));
        }
        let inherited = INHERITED.split(' ').filter_map(|name| Some((name, std::env::var_os(name)?)));
        let mut wrapped = CommandWrap::with_new(program, |command| {
            command.args(arguments).env_clear().envs(inherited).envs(env.iter().map(|(name, value)| (name, value)));
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        });
        // A launcher such as npx leaves the real server as its child, so signals go to the whole group.
        #[cfg(unix)]
        wrapped.wrap(wrap::ProcessGroup::leader());
        #[cfg(windows)]
        wrapped.wrap(wrap::JobObject);
        let mut child = wrapped.spawn().map_err(|error| {
            let is_a_line = arguments.is_empty() && program.contains(' ');
            let advice = if is_a_line { ": each argument must be an item of its own" } else { "" };
            FlowError::configuration(format!(
                "Cannot start the {what} `{program}`: {error}. Check its `command`{advice}."
            ))
        })?;
        let pipes = (child.stdout().take(), child.stdin().take(), child.stderr().take());
        let (Some(stdout), Some(stdin), Some(stderr_pipe)) = pipes else {
            return Err(FlowError::internal(format!("The {what} started without its pipes.")));
        };
        let stderr = Arc::default();
        let stderr_reader = tokio::spawn(keep_tail(stderr_pipe, Arc::clone(&stderr)));
        Ok((Process { child, stderr, stderr_reader, killed: false }, stdout, stdin))
    }

    /// For a server whose stdin is closed: waits for it, then asks it to end, then ends it.
    pub async fn stop(&mut self, grace: Duration) {
        if !self.killed && timeout(grace, self.child.wait()).await.is_err() {
            #[cfg(unix)]
            {
                const SIGTERM: i32 = 15;
                _ = self.child.signal(SIGTERM);
            }
            _ = timeout(GRACE, self.child.wait()).await;
        }
        self.kill();
    }

    /// Ends a server that has failed, and tells how it exited and what it last wrote.
    pub async fn exit_report(&mut self, secrets: &dyn Scrub) -> String {
        let status = timeout(GRACE, self.child.wait()).await.ok().and_then(Result::ok);
        report(status, &self.stderr(secrets).await)
    }

    /// Waits for the program itself, and then ends whatever it left running.
    pub async fn ended(&mut self) -> std::io::Result<ExitStatus> {
        // The wrapper's own `wait` is for the whole group.
        let status = self.child.inner_mut().wait().await;
        self.kill();
        status
    }

    /// Ends it, and gives the end of its stderr.
    pub async fn stderr(&mut self, secrets: &dyn Scrub) -> String {
        self.kill();
        if !self.stderr_reader.is_finished() {
            _ = timeout(GRACE, &mut self.stderr_reader).await;
        }
        let kept = locked(&self.stderr).clone();
        let mut stderr = String::from_utf8_lossy(&kept).into_owned();
        secrets.scrub(&mut stderr);
        if kept.len() == STDERR_BYTES + STDERR_MARGIN {
            stderr.drain(..stderr.floor_char_boundary(STDERR_MARGIN));
        }
        stderr
    }

    fn kill(&mut self) {
        if !std::mem::replace(&mut self.killed, true) {
            _ = self.child.start_kill();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Sentences for the end of a message.
pub(super) fn report(status: Option<ExitStatus>, stderr: &str) -> String {
    let lines = stderr.lines().rev().map(quoted).filter(|line| !line.is_empty()).take(STDERR_LINES);
    let tail = lines.fold(String::new(), |later, line| format!("\n  {line}{later}"));
    let exit = status.map(|status| format!(" It ended with {status}.")).unwrap_or_default();
    if tail.is_empty() { exit } else { format!("{exit} Its stderr:{tail}") }
}

async fn keep_tail(mut pipe: ChildStderr, tail: Arc<Mutex<Vec<u8>>>) {
    let mut buffer = vec![0; 8192];
    while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
        let mut tail = locked(&tail);
        tail.extend_from_slice(&buffer[..length]);
        let excess = tail.len().saturating_sub(STDERR_BYTES + STDERR_MARGIN);
        tail.drain(..excess);
    }
}
