//! Documents, tables and `functionCalls`.
