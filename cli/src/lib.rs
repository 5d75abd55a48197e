//! Flow's command line.
