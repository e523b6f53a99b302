//! The value of `notify-keyspace-events`.

use super::format::{Format, Parsed, invalid};

bitflags::bitflags! {
    /// Which keyspace events are published, and on which kinds of channel.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct EventClasses: u32 {
        const KEYSPACE = 1;
        const KEYEVENT = 1 << 1;
        const GENERIC = 1 << 2;
        const STRING = 1 << 3;
        const LIST = 1 << 4;
        const SET = 1 << 5;
        const HASH = 1 << 6;
        const ZSET = 1 << 7;
        const EXPIRED = 1 << 8;
        const EVICTED = 1 << 9;
        const STREAM = 1 << 10;
        const KEY_MISS = 1 << 11;
        const MODULE = 1 << 12;
        const NEW = 1 << 13;
        const OVERWRITTEN = 1 << 14;
        const TYPE_CHANGED = 1 << 15;
        const ARRAY = 1 << 16;
        const SUBKEYSPACE = 1 << 17;
        const SUBKEYEVENT = 1 << 18;
        const SUBKEYSPACE_ITEM = 1 << 19;
        const SUBKEYSPACE_EVENT = 1 << 20;
    }
}

impl EventClasses {
    /// Whether any of the channels is on that tell which fields or members an event concerns.
    pub fn names_members(self) -> bool {
        let by_key = Self::SUBKEYSPACE | Self::SUBKEYSPACE_ITEM;
        self.intersects(by_key | Self::SUBKEYEVENT | Self::SUBKEYSPACE_EVENT)
    }
}

type Letters = &'static [(u8, EventClasses)];

/// What `A` stands for.
const COMMON: Letters = &[
    (b'g', EventClasses::GENERIC),
    (b'$', EventClasses::STRING),
    (b'l', EventClasses::LIST),
    (b's', EventClasses::SET),
    (b'h', EventClasses::HASH),
    (b'z', EventClasses::ZSET),
    (b'x', EventClasses::EXPIRED),
    (b'e', EventClasses::EVICTED),
    (b't', EventClasses::STREAM),
    (b'd', EventClasses::MODULE),
    (b'a', EventClasses::ARRAY),
];

/// `A` does not include these, and yet Redis leaves them out when it prints an `A`.
const UNPRINTED_BESIDE_A: Letters = &[
    (b'n', EventClasses::NEW),
    (b'o', EventClasses::OVERWRITTEN),
    (b'c', EventClasses::TYPE_CHANGED),
];

const ALWAYS_PRINTED: Letters = &[
    (b'K', EventClasses::KEYSPACE),
    (b'E', EventClasses::KEYEVENT),
    (b'm', EventClasses::KEY_MISS),
    (b'S', EventClasses::SUBKEYSPACE),
    (b'T', EventClasses::SUBKEYEVENT),
    (b'I', EventClasses::SUBKEYSPACE_ITEM),
    (b'V', EventClasses::SUBKEYSPACE_EVENT),
];

fn common_classes() -> EventClasses {
    COMMON.iter().map(|&(_, class)| class).collect()
}

fn parse_letter(letter: u8) -> Parsed<EventClasses> {
    let mut known = COMMON.iter().chain(UNPRINTED_BESIDE_A).chain(ALWAYS_PRINTED);
    match letter {
        b'A' => Ok(common_classes()),
        _ => known
            .find_map(|&(name, class)| (name == letter).then_some(class))
            .ok_or(invalid("Invalid event class character. Use 'Ag$lshzxeKEtmdnocaSTIV'.")),
    }
}

pub(super) struct EventLetters;

impl Format<EventClasses> for EventLetters {
    fn parse(&self, text: &[u8], value: &mut EventClasses) -> Parsed<()> {
        *value = text.iter().map(|&letter| parse_letter(letter)).collect::<Parsed<_>>()?;
        Ok(())
    }

    fn print(&self, value: &EventClasses) -> Vec<u8> {
        let present = |letters: Letters| {
            letters.iter().filter(|(_, class)| value.contains(*class)).map(|&(letter, _)| letter)
        };
        let mut text = if value.contains(common_classes()) {
            vec![b'A']
        } else {
            present(COMMON).chain(present(UNPRINTED_BESIDE_A)).collect()
        };
        text.extend(present(ALWAYS_PRINTED));
        text
    }

    /// With the letters that CONFIG GET leaves out beside `A`, which does not stand for them.
    fn print_lines(&self, value: &EventClasses) -> super::Lines {
        let mut text = self.print(value);
        for &(letter, class) in UNPRINTED_BESIDE_A {
            if value.contains(class) && !text.contains(&letter) {
                text.push(letter);
            }
        }
        vec![vec![text]]
    }

    fn describe(&self) -> String {
        "letters of `KEAg$lshzxetmdnocaSTIV`".into()
    }
}
