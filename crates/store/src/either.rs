//! One iterator type for the two forms of a collection.

#[derive(Clone)]
pub(crate) enum Either<L, R> {
    Left(L),
    Right(R),
}

macro_rules! on_either {
    ($either:expr, $inner:ident => $body:expr) => {
        match $either {
            Either::Left($inner) => $body,
            Either::Right($inner) => $body,
        }
    };
}

impl<L: Iterator, R: Iterator<Item = L::Item>> Iterator for Either<L, R> {
    type Item = L::Item;

    #[inline]
    fn next(&mut self) -> Option<L::Item> {
        on_either!(self, inner => inner.next())
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        on_either!(self, inner => inner.size_hint())
    }

    #[inline]
    fn fold<B, F: FnMut(B, L::Item) -> B>(self, initial: B, step: F) -> B {
        on_either!(self, inner => inner.fold(initial, step))
    }
}

impl<L: DoubleEndedIterator, R: DoubleEndedIterator<Item = L::Item>> DoubleEndedIterator
    for Either<L, R>
{
    #[inline]
    fn next_back(&mut self) -> Option<L::Item> {
        on_either!(self, inner => inner.next_back())
    }
}

impl<L: ExactSizeIterator, R: ExactSizeIterator<Item = L::Item>> ExactSizeIterator
    for Either<L, R>
{
}
