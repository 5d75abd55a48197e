//! Every diagnostic's stable name, declared once with its explanation and an example.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Severity::Error => "error",
            Severity::Warning => "warning",
        }
    }
}

macro_rules! codes {
    ($($variant:ident $severity:ident $name:literal $explanation:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Code {
            $(#[doc = $explanation] $variant,)*
        }

        impl Code {
            pub const ALL: &'static [Code] = &[$(Code::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Code::$variant => $name,)* }
            }

            pub fn severity(self) -> Severity {
                match self { $(Code::$variant => Severity::$severity,)* }
            }

            pub fn explanation(self) -> &'static str {
                match self { $(Code::$variant => $explanation,)* }
            }

            /// A file that gives this diagnostic and no other.
            pub fn example(self) -> &'static str {
                match self { $(Code::$variant => include_str!(concat!("../../examples/", $name, ".flow")),)* }
            }
        }
    };
}

codes! {
    Syntax Error "syntax"
        "The text does not fit the grammar. The rest of the file is still checked."
    UnknownName Error "unknown-name"
        "No parameter, node, `let`, resource, constant, function or type in scope has this name."
    UnknownKind Error "unknown-kind"
        "A node's kind must be built in, a flow, or an operation of a resource. A resource's kind must be built in."
    UnknownField Error "unknown-field"
        "The value, record type or kind has no field of this name."
    UnknownPort Error "unknown-port"
        "The node has no such port. Every node but `fail` has `error`. An edge from a `switch` or an `approval` \
         must name a port."
    UnknownImport Error "unknown-import"
        "The file cannot be read, or does not declare this name. The path is relative to the importing file."
    MissingField Error "missing-field"
        "A field with no default was left out. A flow with a result type, and a `loop`, need an `output`."
    MissingConnector Error "missing-connector"
        "A connector with no default was left out. There is no default model: declare one as a `resource` and \
         connect it with `ai <- name`."
    DuplicateName Error "duplicate-name"
        "Two things in one scope share a name. A flow's parameters, nodes, resources and `let` values are one scope."
    DuplicateField Error "duplicate-field"
        "A field is given twice."
    TypeMismatch Error "type-mismatch"
        "The value's type does not fit where it is used. Only an `int` becomes a `float` by itself. A template makes \
         a string of any value, and `as` gives `json` a type."
    OutOfRange Error "out-of-range"
        "A constant is outside the range of its type. A computed value is tested when the flow runs."
    MayBeAbsent Error "may-be-absent"
        "A value is needed, but this one is optional, or comes from a node that does not always succeed before this \
         point. Give a default with `??`, test it with `!= null`, or add an edge from the node."
    NeverRuns Error "never-runs"
        "A node runs only when every edge into it fired, and these edges never fire together. To run after any of \
         them, join their sources with `|`."
    AmbiguousData Error "ambiguous-data"
        "`data` is the payload of a node's one incoming edge, so it has no meaning with no edge, with several, or \
         with `|` sources that can both fire. Read the node by its name."
    Cycle Error "cycle"
        "Something depends on itself. Nodes, flows, functions, constants and imports may form no cycle, so that \
         every run ends; repeat with `for` or `loop`. A type may hold itself in a list, a map or an optional."
    WrongWire Error "wrong-wire"
        "Edges (`->`) join nodes, connectors (`<-`) take resources, and fields (`:`) take values. A connector takes \
         only a resource that can do its job."
    SecretLeak Error "secret-leak"
        "A secret can only be passed to a field that takes one: a key, a connection URL, an `http` request, or \
         `exec`'s `env` and `input`. It cannot go in a prompt, an output or a computation."
    ExposedCredential Error "exposed-credential"
        "A key or a password is written in the source, or read with `env(…)`. The compiled program and the journal \
         keep such text. Use `secret(\"NAME\")`, of which they keep only the name."
    DuplicateTool Error "duplicate-tool"
        "Two tools of one agent share a name, so the model cannot choose between them. Give an MCP server a `prefix`."
    UndocumentedTool Error "undocumented-tool"
        "A model chooses a tool by its description, which is the `///` comment above the flow or the subagent."
    InvalidConfig Error "invalid-config"
        "A setting cannot work: a bad URL or regex, fields that exclude or need each other, or something that the \
         connected provider refuses."
    TooLarge Error "too-large"
        "An inferred type has too many parts or cases, or a flow's `let` values depend on its branches in too many \
         ways to check. Write the type out, or move part of the flow into a flow of its own."
    Unused Warning "unused"
        "Nothing uses this import, `let` value or resource of a flow."
    UnhandledCase Warning "unhandled-case"
        "A case of a `switch` has no edge, so nothing runs for it. The `default` port takes all such cases."
    UnfilledPlaceholder Warning "unfilled-placeholder"
        "A string holds `{name}` or `${name}`, and `name` is a value in scope. Only `{{ name }}` is filled in. Write \
         `\\{name}` if the braces are meant as text."
    TemplateComment Warning "template-comment"
        "A string holds `{# … #}`, which is a comment in Jinja and text in Flow, so a model would read it. Write `\\{#` \
         if the text is meant."
    UnlockedServer Warning "unlocked-server"
        "An MCP server has an `allow`, but its tools are not in `flow.lock`, so a misspelt name would fail only in a run."
}

impl Code {
    pub fn from_name(name: &str) -> Option<Code> {
        Code::ALL.iter().copied().find(|code| code.name() == name)
    }
}
