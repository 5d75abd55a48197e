//! `flow serve`.

mod files;

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use flow_effects::Effects;
use flow_server::{Access, Listener, Server};
use tokio::sync::oneshot;

use self::files::Files;
use crate::exit::{Done, Stop, note, print};
use crate::running::backend::{self, Purpose};
use crate::running::foreground::Signals;
use crate::running::{home, runtime, words};

const TOKEN_VARIABLE: &str = "FLOW_TOKEN";

const EXAMPLES: &str = r#"Examples:
  flow serve support.flow --watch
  curl localhost:8080/flows/main/runs --json '{"text": "My order is late"}'
  FLOW_TOKEN=… flow serve flows/ --listen 0.0.0.0:8080 --allow-host flows.example.com"#;

/// Serve flows over HTTP and MCP, with a page to run and watch them in
///
/// Prints its URL once it listens; /openapi.json describes the API. It resumes the runs that are unfinished, fires
/// schedules, expires approvals, and lets runs finish when it gets SIGTERM.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// .flow files, compiled IR and folders [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// HOST:PORT, or a port on loopback. Any other address needs a token
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080", value_parser = address)]
    listen: SocketAddr,

    /// A file with the token that each request must carry [default: the variable FLOW_TOKEN]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,

    /// A name by which the server is reached, besides localhost. Needs a token. Can be repeated
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,

    /// Serve only this flow. Can be repeated [default: all but @destructive flows and agents' tools]
    #[arg(long, value_name = "NAME")]
    flow: Vec<String>,

    /// Reload the files when they change, if they check. Runs under way keep their program
    #[arg(long)]
    watch: bool,

    /// Speak MCP on stdin and stdout, and listen on no port
    #[arg(long, conflicts_with_all = ["listen", "token_file", "allow_host", "max_body"])]
    stdio: bool,

    /// The most runs at work at once. Those that wait for a person do not count [default: 1000]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
    max_runs: Option<u32>,

    /// The largest request, with its files, in MiB
    #[arg(long, value_name = "MIB", default_value_t = 32, value_parser = clap::value_parser!(u16).range(1..=2048))]
    max_body: u16,

    /// How long runs may go on after SIGTERM or Ctrl-C. The next server resumes the rest
    #[arg(long, value_name = "DURATION", default_value = "25s", value_parser = words::parse_duration)]
    drain: Duration,

    #[command(flatten)]
    backend: backend::Args,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let on_loopback = text.trim_start_matches(':').parse().ok().map(|port| (Ipv4Addr::LOCALHOST, port).into());
    // Of the addresses of `localhost`, clients are surest to try this one.
    let named = || text.to_socket_addrs().ok()?.min_by_key(SocketAddr::is_ipv6);
    on_loopback.or_else(named).ok_or("write an address such as 127.0.0.1:8080")
}

pub fn run(args: Args) -> Done {
    let mut files = Files::new(args.paths.clone(), args.flow.clone());
    let catalog = files.load()?;
    runtime::block_on_pool(async {
        let mut signals = Signals::listen()?;
        // Before any run is resumed, in case the port is taken.
        let listener = (!args.stdio).then(|| args.listener()).transpose()?;
        let names = catalog.names();
        let (purpose, effects) = (Purpose::Server { max_runs: args.max_runs }, Effects::from_env(home::path()));
        let server =
            Server::open(args.backend.open(purpose, effects).await?, catalog, home::path(), args.drain).await?;
        if args.watch {
            files.watch(server.clone());
        }
        let (stop, stopped) = oneshot::channel::<()>();
        let serving = async {
            let stopped = Box::pin(async { drop(stopped.await) });
            let Some(listener) = listener else {
                note(format!("Serving {names} on stdio."));
                server.serve_stdio(stopped).await;
                return Ok(());
            };
            note(format!("Serving {names} at http://{}", listener.address));
            print(format_args!("http://{}", listener.address))?;
            server.serve_http(listener, usize::from(args.max_body) << 20, stopped).await;
            Ok(())
        };
        let interrupted = async {
            signals.next().await;
            let grace = flow_ir::format_duration(args.drain.as_millis() as i64);
            note(format!("Stopping. Runs have {grace} to finish; a second signal stops them at once."));
            drop(stop);
            signals.next().await
        };
        tokio::select! {
            done = serving => done,
            signal = interrupted => Err(Stop::Signal(signal)),
        }
    })
}

impl Args {
    fn listener(&self) -> Result<Listener, Stop> {
        let token = match &self.token_file {
            Some(path) => {
                let unreadable = |reason| Stop::Usage(format!("cannot read {}: {reason}", path.display()));
                Some(flow_project::read(path).map_err(unreadable)?.to_string())
            }
            None => std::env::var_os(TOKEN_VARIABLE).map(|token| token.to_string_lossy().into_owned()),
        };
        let token = token.as_deref().map(|token| token.trim_start_matches('\u{feff}').trim());
        Access::new(token, &self.allow_host).and_then(|access| Listener::bind(self.listen, access)).map_err(Stop::Usage)
    }
}
