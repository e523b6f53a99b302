//! Commands and client state, without sockets or files.
