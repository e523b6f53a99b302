//! What vectors are made of, and how the distance between two is measured.

use std::borrow::Cow;

use crate::kernel::{Kernel, Line};

/// Each is little-endian. Bits are packed from the lowest of the first byte on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Float32,
    Float64,
    Float16,
    BFloat16,
    Int8,
    UInt8,
    Bit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    /// The square of the Euclidean distance.
    L2,
    /// 1 less the dot product.
    InnerProduct,
    /// 1 less the cosine, from 0 to 2. For bits, which stand for 1 and −1, it is the only metric.
    Cosine,
}

#[derive(Clone, Copy)]
pub struct Space {
    element: Element,
    metric: Metric,
    dimensions: usize,
    kernel: Kernel,
}

/// A vector that is ready to be compared with many others.
#[derive(Clone)]
pub struct Probe<'a> {
    pub(crate) lines: Cow<'a, [Line]>,
    /// For the cosine, the factor that gives the vector a length of 1.
    pub(crate) scale: f32,
    bias: i32,
}

pub(crate) fn padded(bytes: &[u8]) -> Vec<Line> {
    let mut lines = vec![Line([0; _]); bytes.len().div_ceil(size_of::<Line>())];
    bytemuck::cast_slice_mut(&mut lines)[..bytes.len()].copy_from_slice(bytes);
    lines
}

impl Space {
    pub const MAX_DIMENSIONS: usize = 65_536;

    pub fn new(element: Element, metric: Metric, dimensions: usize) -> Self {
        assert!((1..=Self::MAX_DIMENSIONS).contains(&dimensions));
        assert!(element != Element::Bit || metric == Metric::Cosine);
        Self { element, metric, dimensions, kernel: Kernel::fastest(element, metric) }
    }

    /// The size of a vector. Bits take whole words of eight bytes.
    pub fn vector_bytes(&self) -> usize {
        match self.element {
            Element::Float64 => 8 * self.dimensions,
            Element::Float32 => 4 * self.dimensions,
            Element::Float16 | Element::BFloat16 => 2 * self.dimensions,
            Element::Int8 | Element::UInt8 => self.dimensions,
            Element::Bit => 8 * self.dimensions.div_ceil(64),
        }
    }

    pub(crate) fn lines(&self) -> usize {
        self.vector_bytes().div_ceil(size_of::<Line>())
    }

    /// `None` if the size is wrong, or an element is not a finite number.
    pub fn probe(&self, bytes: &[u8]) -> Option<Probe<'static>> {
        let mut probe = self.probe_with_scale(bytes, 1.0)?;
        if self.metric == Metric::Cosine && self.element != Element::Bit {
            let length = (self.kernel.compare)(&probe.lines, &probe.lines, probe.bias).sqrt();
            probe.scale = if length > 0.0 { length.recip() } else { 0.0 };
        }
        Some(probe)
    }

    /// As [`Self::probe`], for a vector of which it is known what factor gives it a length of 1.
    pub(crate) fn probe_with_scale(&self, bytes: &[u8], scale: f32) -> Option<Probe<'static>> {
        let lines = (bytes.len() == self.vector_bytes()).then(|| padded(bytes))?;
        self.is_finite(&lines).then(|| self.probe_of(lines.into(), scale))
    }

    #[inline]
    pub(crate) fn probe_of<'a>(&self, lines: Cow<'a, [Line]>, scale: f32) -> Probe<'a> {
        Probe { bias: (self.kernel.bias)(&lines), lines, scale }
    }

    fn is_finite(&self, lines: &[Line]) -> bool {
        use bytemuck::cast_slice;
        let lack =
            |exponent| cast_slice::<_, u16>(lines).iter().all(|bits| bits & exponent != exponent);
        match self.element {
            Element::Float32 => cast_slice::<_, f32>(lines).iter().all(|it| it.is_finite()),
            Element::Float64 => cast_slice::<_, f64>(lines).iter().all(|it| it.is_finite()),
            Element::Float16 => lack(0x7c00),
            Element::BFloat16 => lack(0x7f80),
            Element::Int8 | Element::UInt8 | Element::Bit => true,
        }
    }

    /// It is never NaN: a sum that has overflowed both ways counts as far.
    #[inline(always)]
    pub(crate) fn distance_to(&self, probe: &Probe, vector: &[Line], scale: f32) -> f32 {
        let sum = (self.kernel.compare)(&probe.lines, vector, probe.bias);
        let distance = match (self.metric, self.element) {
            (Metric::L2, _) => sum,
            (Metric::InnerProduct, _) => 1.0 - sum,
            (Metric::Cosine, Element::Bit) => 2.0 * sum / self.dimensions as f32,
            (Metric::Cosine, _) => 1.0 - (sum * (probe.scale * scale)).clamp(-1.0, 1.0),
        };
        if distance.is_nan() { f32::INFINITY } else { distance }
    }
}
