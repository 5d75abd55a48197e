//! The page of `flow serve` in a real Chromium.
