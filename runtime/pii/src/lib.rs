//! Finding, redacting and masking personal data.
