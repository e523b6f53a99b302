//! Russet, a Redis-compatible server.
