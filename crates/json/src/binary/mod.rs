//! The binary forms of a document: CBOR in Redis's files, and BSON from clients.

mod bson;
mod cbor;
mod cbor_writer;

// CBOR's major types.
const UNSIGNED: u8 = 0;
const NEGATIVE: u8 = 1;
const BYTES: u8 = 2;
const TEXT: u8 = 3;
const ARRAY: u8 = 4;
const MAP: u8 = 5;
const TAG: u8 = 6;
const SIMPLE: u8 = 7;

// The tags of its little-endian arrays of floats.
const FP16_ARRAY: u64 = 84;
const FP32_ARRAY: u64 = 85;
const FP64_ARRAY: u64 = 86;
const BF16_ARRAY: u64 = 0x10000;
