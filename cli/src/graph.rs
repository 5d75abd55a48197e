//! `flow graph`

use std::path::PathBuf;

use flow_graph::Diagram;

use crate::exit::{self, Done, Stop};
use crate::sources;

/// Draw a flow: its nodes, edges, connectors and bodies
#[derive(clap::Args)]
pub struct Args {
    /// A .flow file, or the IR that `flow compile` wrote
    file: PathBuf,
    /// The flow to draw [default: main, or the only flow]
    #[arg(long, value_name = "NAME")]
    flow: Option<String>,
    /// What to print
    #[arg(long, value_enum, default_value = "mermaid")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// For a ```mermaid block in Markdown
    Mermaid,
    /// For Graphviz
    Dot,
    /// A finished picture, for light and dark pages
    Svg,
}

pub fn run(args: Args) -> Done {
    let program = sources::load_program(&args.file, |_| {})?;
    let key = sources::choose_flow(&program, args.flow.as_deref())?;
    let flow = program.flows.get(&key).ok_or_else(|| Stop::Usage(format!("this IR has no definition of {key}")))?;
    let diagram = Diagram::of(&program, flow);
    let text = match args.format {
        Format::Mermaid => diagram.mermaid(),
        Format::Dot => diagram.dot(),
        Format::Svg => diagram.svg(),
    };
    exit::print(text.trim_end())
}
