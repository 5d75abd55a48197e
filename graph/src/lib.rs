//! Draws a flow. A [`Diagram`] says what is shown, and each format only says how.

mod build;
mod connectors;
mod dot;
mod layout;
mod mermaid;
mod svg;

pub use svg::SVG_STYLE;

/// A longer name or label is cut.
const MAX_LABEL_CHARS: usize = 48;

pub struct Diagram {
    /// The flow's name and parameters.
    title: String,
    root: Subgraph,
}

/// One graph: a flow's, or the body of a `for` or a `loop`. Its last figure is its output.
struct Subgraph {
    figures: Vec<Figure>,
    links: Vec<Link>,
}

struct Figure {
    /// A node's dotted path, as in `notes.note`. That of any other figure has a `:`, which no name has.
    path: String,
    role: FigureRole,
    name: String,
    /// The kind, and what else decides whether and how often it runs.
    detail: String,
    connectors: Vec<Connector>,
    body: Option<Subgraph>,
}

#[derive(Clone, Copy, PartialEq)]
enum FigureRole {
    Step,
    /// Calls another flow.
    Call,
    /// Has named ports.
    Branch,
    Fail,
    /// Where the sources of `a | b -> c` meet.
    Merge,
    Output,
}

struct Connector {
    field: String,
    resources: Vec<String>,
}

/// Between two figures of one scope, by position.
struct Link {
    from: usize,
    to: usize,
    wire: LinkKind,
    /// The port. Empty for success.
    label: String,
}

#[derive(Clone, Copy, PartialEq)]
enum LinkKind {
    Edge,
    Error,
    /// The target reads the source, and no other line puts the two in order.
    Read,
}

/// Users' text as one short line that any format can hold.
fn label(text: &str) -> String {
    let unfit = |c: char| {
        c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let mut chars = text.chars().map(|c| if unfit(c) { '\u{fffd}' } else { c });
    let mut shown: String = chars.by_ref().take(MAX_LABEL_CHARS).collect();
    shown.extend(chars.next().map(|_| '…'));
    shown
}
