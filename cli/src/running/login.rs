//! `flow login`

use std::collections::BTreeMap;
use std::io::{BufRead, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use flow_effects::{Effects, SignInTo};
use flow_ir::{Key, Value};
use flow_kinds::{mcp_server, read_login};
use flow_protocol::{McpServer, name_login};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::exit::{self, Done, Stop};
use crate::running::lock::{Declared, needs_a_run};
use crate::running::{home, runtime};
use crate::{diagnostics, sources};

/// Sign in for an `oauth` resource or an MCP server, and keep its tokens for runs
#[derive(clap::Args)]
pub struct Args {
    /// The resource's name
    name: String,
    /// Files, or folders to search for .flow files [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Only print the address at which to sign in
    #[arg(long)]
    no_browser: bool,
    /// Remove the stored tokens instead
    #[arg(long, conflicts_with = "no_browser")]
    forget: bool,
}

pub fn run(args: Args) -> Done {
    let to = find(&args.name, &args.paths)?;
    runtime::block_on(async {
        let effects = Effects::from_env(home::path());
        let outcome = sign_in(&effects, &to, &args).await;
        effects.shutdown().await;
        outcome.map_err(|stop| match stop {
            Stop::Error(error) => Stop::Error(name_login(error, &args.name)),
            other => other,
        })
    })
}

async fn sign_in(effects: &Effects, to: &SignInTo, args: &Args) -> Done {
    let name = &args.name;
    if args.forget {
        let had_any = effects.forget_login(to).await?;
        exit::note(if had_any {
            format!("The tokens of `{name}` are removed.")
        } else {
            format!("`{name}` has no tokens.")
        });
        return Ok(());
    }
    let Some(waiting) = effects.sign_in(to).await? else {
        exit::note(format!("`{name}` needs no one to sign in. It got a token."));
        return Ok(());
    };
    exit::note(format!("To sign in for `{name}`, open this address in a browser:"));
    exit::print(&waiting.url)?;
    exit::note(
        "If the browser is on another machine, it ends at a page that does not load. Paste that page's address here.",
    );
    if !args.no_browser {
        open_browser(&waiting.url);
    }
    let is_renewable = waiting.finish(pasted_lines()).await?;
    exit::note(format!("`{name}` is signed in."));
    if !is_renewable {
        exit::note("The server gave no refresh token, so you must sign in again if this token expires.");
    }
    Ok(())
}

/// The one login that `name` stands for in the files.
fn find(name: &str, paths: &[PathBuf]) -> Result<SignInTo, Stop> {
    let compiler = flow_project::compiler(Path::new(""));
    let files: Vec<Arc<str>> = sources::flow_files(paths)?.iter().map(|path| sources::name_of(path).into()).collect();
    let (mut found, mut names) = (BTreeMap::<Key, SignInTo>::new(), Vec::new());
    for declared in files.iter().map(|file| Declared::of(&compiler, file)) {
        for (expr, written) in declared.declarations().filter(|(_, it)| matches!(&*it.kind, "oauth" | "mcp")) {
            names.push(format!("`{}`", written.name));
            let is_named = *written.name == *name;
            let resource = match (!needs_a_run(expr)).then(|| declared.evaluator.evaluate(expr, &[])) {
                Some(Ok(Value::Resource(resource))) => resource,
                _ if !is_named => continue,
                Some(Err(error)) => {
                    return Err(Stop::Usage(format!("cannot use `{}`: {}", written.key, error.message)));
                }
                _ => {
                    return Err(Stop::Usage(format!(
                        "`{}` depends on its flow's values. Declare it at the top level.",
                        written.key
                    )));
                }
            };
            let to = match &*resource.kind {
                "oauth" if is_named => SignInTo::Login(Arc::new(read_login(&resource)?)),
                "oauth" => continue,
                _ => match mcp_server(&resource) {
                    Ok(server) if is_named || lends_address(&server, name) => SignInTo::Server(server),
                    Err(error) if is_named => return Err(error.into()),
                    _ => continue,
                },
            };
            found.insert(resource.key.clone(), to);
        }
    }
    let is_server = |to: &SignInTo| matches!(to, SignInTo::Server(server) if lends_address(server, name));
    if found.values().any(is_server) {
        found.retain(|_, to| !matches!(to, SignInTo::Login(login) if login.token_url.is_none()));
    }
    match found.values().next() {
        Some(first) if found.values().all(|other| other == first) => Ok(first.clone()),
        Some(_) => {
            let keys = Vec::from_iter(found.keys().map(|key| format!("`{key}`"))).join(", ");
            Err(Stop::Usage(format!("`{name}` may mean {keys}. Name one of them, and then its file.")))
        }
        None => {
            // A resource with an error is not in its program.
            diagnostics::print_human(&compiler, &files, &str::to_owned);
            names.sort();
            names.dedup();
            let others = if names.is_empty() { String::new() } else { format!(" They have {}.", names.join(", ")) };
            Err(Stop::Usage(format!("these files have no `oauth` or `mcp` resource named `{name}`.{others}")))
        }
    }
}

/// Whether the login `name` has no `tokenUrl`, and so gets one from this server.
fn lends_address(server: &McpServer, name: &str) -> bool {
    let McpServer::Http { auth: Some(login), .. } = server else { return false };
    login.name == name && login.token_url.is_none() && login.service_account.is_none()
}

fn pasted_lines() -> UnboundedReceiver<String> {
    let (sender, lines) = unbounded_channel();
    std::thread::spawn(move || {
        let typed = std::io::stdin().lock().lines().map_while(Result::ok);
        typed.filter(|line| !line.trim().is_empty()).take(1).for_each(|line| drop(sender.send(line)));
    });
    lines
}

/// With the program in `BROWSER`, or else the desktop's if a person is at one. The address is printed in any case.
fn open_browser(url: &str) {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let chosen = std::env::var("BROWSER").unwrap_or_default();
    let words: &[&str] = match std::env::consts::OS {
        _ if !chosen.is_empty() => &[chosen.as_str()],
        _ if !std::io::stderr().is_terminal() || is_set("SSH_CONNECTION") => return,
        "macos" => &["open"],
        "windows" => &["rundll32", "url.dll,FileProtocolHandler"],
        _ if is_set("DISPLAY") || is_set("WAYLAND_DISPLAY") => &["xdg-open"],
        _ => return,
    };
    let mut browser = Command::new(words[0]);
    browser.args(&words[1..]).arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    drop(browser.spawn());
}
