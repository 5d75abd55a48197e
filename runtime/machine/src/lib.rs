//! The deterministic interpreter of Flow's IR.
