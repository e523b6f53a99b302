//! LZF: runs of up to 32 literal bytes, and references to up to 264 bytes in the last 8 KB.

const MAX_LITERALS: usize = 32;
const MAX_MATCH: usize = 264;
const MAX_DISTANCE: usize = 8192;
/// A reference takes three bytes at its longest.
const MAX_RATIO: usize = MAX_MATCH / 3;
const TABLE_BITS: u32 = 12;

/// Where each hash of four bytes was last seen. It is not cleared between inputs, since every
/// candidate is compared anyway.
pub(crate) struct Compressor(Box<[u32; 1 << TABLE_BITS]>);

impl Default for Compressor {
    fn default() -> Self {
        Self(Box::new([0; _]))
    }
}

fn put_literals(literals: &[u8], out: &mut Vec<u8>) {
    for run in literals.chunks(MAX_LITERALS) {
        out.push(run.len() as u8 - 1);
        out.extend_from_slice(run);
    }
}

fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let words = a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0);
    let whole = words.take_while(|(a, b)| a == b).count() * 8;
    whole + a[whole..].iter().zip(&b[whole..]).take_while(|(a, b)| a == b).count()
}

impl Compressor {
    /// Replaces `out` with the compressed input, which may be the longer.
    pub(crate) fn compress(&mut self, input: &[u8], out: &mut Vec<u8>) {
        out.clear();
        let (mut at, mut literals_from) = (0, 0);
        while let Some(next) = input.get(at..).and_then(<[u8]>::first_chunk::<4>) {
            let slot = u32::from_le_bytes(*next).wrapping_mul(0x9e37_79b1) >> (32 - TABLE_BITS);
            let earlier = std::mem::replace(&mut self.0[slot as usize], at as u32) as usize;
            if earlier >= at || at - earlier > MAX_DISTANCE || !input[earlier..].starts_with(next) {
                // The longer nothing has matched, the less closely it is worth looking.
                at += 1 + (at - literals_from) / 64;
                continue;
            }
            put_literals(&input[literals_from..at], out);
            let len = common_prefix(&input[earlier..], &input[at..input.len().min(at + MAX_MATCH)]);
            let [low, high] = ((at - earlier - 1) as u16).to_le_bytes();
            match len - 2 {
                short @ ..7 => out.extend([(short as u8) << 5 | high, low]),
                long => out.extend([7 << 5 | high, (long - 7) as u8, low]),
            }
            at += len;
            literals_from = at;
        }
        put_literals(&input[literals_from..], out);
    }
}

/// The `len` bytes that `input` stands for, unless it is damaged.
pub(crate) fn decompress(mut input: &[u8], len: usize) -> Option<Vec<u8>> {
    if len > input.len() * MAX_RATIO {
        return None;
    }
    let mut out = Vec::with_capacity(len);
    while let Some(&control) = input.split_off_first() {
        let mut count = usize::from(control >> 5);
        if count == 0 {
            out.extend_from_slice(input.split_off(..=usize::from(control))?);
        } else {
            count += if count == 7 { usize::from(*input.split_off_first()?) } else { 0 };
            let distance = usize::from(control & 31) << 8 | usize::from(*input.split_off_first()?);
            let (start, end) = (out.len().checked_sub(distance + 1)?, out.len() + count + 2);
            // A reference may overlap what it writes, and then repeats.
            if distance == 0 {
                out.resize(end, out[start]);
            }
            while out.len() < end {
                out.extend_from_within(start..out.len().min(start + end - out.len()));
            }
        }
        if out.len() > len {
            return None;
        }
    }
    (out.len() == len).then_some(out)
}

#[test]
fn what_is_compressed_comes_back() {
    let (mut rng, mut compressor, mut packed) =
        (fastrand::Rng::with_seed(1), Compressor::default(), Vec::new());
    for round in 0..400 {
        let (mut input, len) =
            (Vec::new(), rng.usize(..if round % 20 == 0 { 30_000 } else { 700 }));
        while input.len() < len {
            let start = rng.usize(..=input.len());
            match rng.u8(..3) {
                0 => input.extend((0..rng.u8(..50)).map(|_| fastrand::Rng::u8(&mut rng, ..))),
                1 => input.resize(input.len() + rng.usize(..600), rng.u8(..)),
                _ => input.extend_from_within(start..rng.usize(start..=input.len())),
            }
        }
        compressor.compress(&input, &mut packed);
        assert_eq!(decompress(&packed, input.len() + 1), None);
        assert_eq!(decompress(&packed, input.len()), Some(input));
    }
    compressor.compress(&[b'v'; 1000], &mut packed);
    assert!(packed.len() < 20);
}
