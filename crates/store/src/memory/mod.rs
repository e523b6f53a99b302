//! Allocating, measuring, sharing and prefetching memory. Nothing here knows of keys or values.

pub(crate) mod allocator;
pub(crate) mod footprint;
pub(crate) mod lazyfree;
pub(crate) mod prefetch;
pub(crate) mod shared_bytes;
pub(crate) mod tagged;
pub(crate) mod thin_bytes;
