//! Detecting, validating and redacting personal data.
