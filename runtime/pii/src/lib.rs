//! Finding, redacting and masking personal data.

/// Regexes that are compiled when they are first used.
macro_rules! patterns {
    ($($name:ident = $pattern:expr;)*) => {
        $(static $name: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new(&$pattern).expect("a fixed pattern"));)*
    };
}

mod actions;
mod card;
mod chunks;
mod detect;
mod email;
mod finder;
mod fold;
mod iban;
mod identity;
mod keys;
mod kind;
mod labels;
mod mask;
mod network;
mod number;
mod occurrences;
mod phone;
mod plans;
mod redact;
mod stream;
mod tags;

pub use actions::{Action, Rewritten, rewrite};
pub use chunks::chunks;
pub use detect::{Coverage, Detection, Evidence, detect};
pub use finder::{Claim, Finder, Finding, Found, Options};
pub use fold::Folding;
pub use kind::Kind;
pub use labels::position_of;
pub use mask::{Masker, restore};
pub use redact::Redactor;
pub use stream::StreamFilter;
pub use tags::{Verdict, read_claims, read_verdicts};
