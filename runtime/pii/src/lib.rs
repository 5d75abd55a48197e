//! Finding, redacting and masking personal data.

mod detect;
mod email;
mod mask;
mod number;
mod redact;
mod stream;

pub use detect::{Detection, Kind, detect};
pub use mask::{Masker, restore};
pub use redact::Redactor;
pub use stream::StreamFilter;
