//! HTML, Markdown, XML and feeds, for the functions of expressions.
