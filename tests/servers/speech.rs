//! A real Whisper server.
