//! The web agent in a real Chromium.
