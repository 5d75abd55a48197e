//! Schemas for models, and the reader of their replies.
//!
//! The reader forgives how a value is written, never what it says: it invents no value, drops no list item, and
//! completes nothing that was cut off.

mod arguments;
mod backslashes;
mod calls;
mod extract;
mod fit;
mod lenient;
mod problem;
mod read;
mod scalar;
mod schema;

pub use arguments::parameters_schema;
pub use calls::{FoundCall, calls_in_reply, calls_in_text};
pub use extract::without_reasoning;
pub use lenient::{SyntaxError, parse, parse_arguments, parse_arguments_in, parse_prefix};
pub use problem::{Problem, Problems};
pub use read::Reader;
pub use scalar::same_word;
pub use schema::{any_of, bounded, schema};
