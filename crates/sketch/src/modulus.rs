//! Remainders by a fixed number, without a division for each.

#[derive(Clone, Copy)]
pub(crate) struct Modulus {
    divisor: u64,
    /// The largest 64-bit number, divided by the divisor.
    reciprocal: u64,
}

impl Modulus {
    pub(crate) fn new(divisor: u64) -> Self {
        assert!((1..1 << 63).contains(&divisor));
        Self { divisor, reciprocal: u64::MAX / divisor }
    }

    pub(crate) fn divisor(self) -> usize {
        self.divisor as usize
    }

    #[inline(always)]
    pub(crate) fn reduce(self, number: u64) -> usize {
        // This quotient is right, or one too small.
        let quotient = ((u128::from(number) * u128::from(self.reciprocal)) >> 64) as u64;
        let rest = number - quotient * self.divisor;
        rest.min(rest.wrapping_sub(self.divisor)) as usize
    }
}

#[test]
fn it_agrees_with_a_division() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let divisor = (rng.u64(..) >> rng.u32(1..64)).max(1);
        for number in [0, divisor - 1, divisor, rng.u64(..), u64::MAX] {
            assert_eq!(Modulus::new(divisor).reduce(number) as u64, number % divisor);
        }
    }
}
