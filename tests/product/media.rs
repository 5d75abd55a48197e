//! Images, speech and the web agent.
