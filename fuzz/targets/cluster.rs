//! The cluster's handshake, publications, messages and journal.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| cluster::fuzz(data));
