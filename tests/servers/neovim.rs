//! `flow lsp` in a real Neovim, set up with the lines that the manual gives.

use std::path::Path;

use crate::support::{FLOW, Process, Project};

const MAIN: &str = "use { greet } from \"./lib.flow\"

flow main() -> string {
  node first: greet { nme: \"😀\" }
  node second: greet { name: \"😀 {{ data.text }}\" }
  first -> second
  output: second.text
}
";
const LIBRARY: &str = "flow greet(name: string) -> { text: string, size: int } {\r
  output: { text: name, size: len(name) }\r
}\r
";

#[test]
fn sees_a_diagnostic_completes_fixes_and_renames() {
    let project = Project::new(MAIN);
    project.write("lib.flow", LIBRARY);
    let manual = include_str!("../../docs/editors.md");
    project.write("init.lua", manual.split_once("```lua\n").unwrap().1.split_once("```").unwrap().0);
    project.write("session.lua", include_str!("neovim.lua"));
    project.write(".git/HEAD", "");

    let mut neovim = project.command("nvim");
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let path = std::iter::once(Path::new(FLOW).parent().unwrap().to_owned()).chain(std::env::split_paths(&inherited));
    neovim.env("PATH", std::env::join_paths(path).unwrap());
    for folder in ["XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME"] {
        neovim.env(folder, project.path().join(".home"));
    }
    Process::start(neovim.args(["--headless", "-u", "init.lua", "-l", "session.lua"])).wait().with_code(0);

    assert_eq!(project.read("main.flow"), MAIN.replace("nme", "name").replace("greet", "welcome"));
    assert_eq!(project.read("lib.flow"), LIBRARY.replace("greet", "welcome"));
    project.flow(&["check"]).with_code(0);
}
