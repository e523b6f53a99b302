//! Writing a string through the write guard, in place where its size allows.

use store::{BigArgument, Entry, Text};

use super::changes::Observer;
use super::key_mut::KeyMut;
use crate::error::Result;
use crate::event::Event;
use crate::lazyfree::is_plain_block;

/// The deadline that a new value gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ttl {
    None,
    Keep,
    At(u64),
}

impl<O: Observer> KeyMut<'_, O> {
    /// Replaces whatever the key holds with a string.
    #[inline(always)]
    pub fn set_text(&mut self, value: Text, ttl: Ttl) {
        let deadline = self.resolve(ttl);
        if let Text::Bytes(bytes) = value
            && bytes.len() >= BigArgument::LEAST
            && let Some(blob) = self.state.big_arguments.adopt(bytes)
        {
            return self.replace(Entry::with_object(self.key, blob), deadline);
        }
        if self.entry().is_some_and(|entry| entry.object().is_some() && !is_plain_block(entry)) {
            return self.replace(Entry::with_text(self.key, value), deadline);
        }
        let existed = self.exists();
        self.write_text(value, deadline);
        if existed {
            self.notify(Event::OVERWRITTEN);
        }
    }

    /// Gives a string, or a missing key, a value derived from its old one. The deadline stays.
    #[inline(always)]
    pub fn update_text(&mut self, value: Text) {
        self.write_text(value, self.deadline());
    }

    /// A string's bytes to change in place, cut or padded with zeros to `len`. A missing key is
    /// created.
    pub fn resize_text(&mut self, len: usize) -> Result<&mut [u8]> {
        self.text()?;
        let place = match self.place {
            Some(place) => {
                self.preserve(place);
                self.mark_changed();
                place
            }
            None => self.insert(Entry::with_text(self.key, Text::Bytes(&[])), None),
        };
        Ok(self.partition.resize_text(place, len, &mut self.state.tally))
    }

    #[inline(always)]
    fn resolve(&self, ttl: Ttl) -> Option<u64> {
        match ttl {
            Ttl::None => None,
            Ttl::Keep => self.deadline(),
            Ttl::At(deadline) => Some(deadline),
        }
    }

    #[inline(always)]
    fn write_text(&mut self, value: Text, deadline: Option<u64>) {
        if let Some(place) = self.place {
            self.preserve(place);
            self.partition.set_text(place, value, deadline, &mut self.state.tally);
            self.set_alarm(deadline);
            self.mark_changed();
        } else {
            self.insert(Entry::with_text(self.key, value), deadline);
        }
    }
}
