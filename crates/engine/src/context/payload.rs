//! From the payload of a RESTORE to its value.

use keyspace::{Error, Result, small_form_limits};
use rdb::{Decoder, Fault};
use store::{Entry, Key};

use super::Context;

impl Context<'_> {
    /// The value still has what ties it to other keys.
    pub fn decode_payload(&mut self, key: Key, payload: &[u8]) -> Result<Entry> {
        if let Some(entry) = self.client.decoded_payload.take() {
            return Ok(entry);
        }
        if !Decoder::is_intact(payload, !self.engine.checks_checksums()) {
            return Err(Error::message("DUMP payload version or checksum are wrong"));
        }
        let new = if self.step.source().is_replayed() { Decoder::for_stored } else { Decoder::new };
        let mut decoder = new(small_form_limits(self.config), self.engine.keyspace.module_types);
        decoder.restore_with_ties(key, payload).map_err(|fault| match fault {
            Fault::Lacking(_) | Fault::Module(_) | Fault::ModuleVersion(..) => {
                Error::message(format!("Bad data format: {fault}"))
            }
            _ => Error::message("Bad data format"),
        })
    }
}
