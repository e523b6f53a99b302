use half::{bf16, f16};

use super::{Kernel, Line};
use crate::space::{Element, Metric, padded};

/// Random bytes of a vector, and the numbers that they stand for.
fn random(element: Element, len: usize, rng: &mut fastrand::Rng) -> (Vec<Line>, Vec<f64>) {
    let (mut bytes, mut numbers) = (Vec::new(), Vec::new());
    for _ in 0..len {
        let (float, byte) = ((rng.f64() - 0.5) * [8.0, 1e-5][rng.usize(..2)], rng.u8(..));
        let (own, number) = match element {
            Element::Float32 => ((float as f32).to_le_bytes().to_vec(), (float as f32).into()),
            Element::Float64 => (float.to_le_bytes().to_vec(), float),
            Element::Float16 => {
                (f16::from_f64(float).to_le_bytes().to_vec(), f16::from_f64(float).into())
            }
            Element::BFloat16 => {
                (bf16::from_f64(float).to_le_bytes().to_vec(), bf16::from_f64(float).into())
            }
            Element::Int8 => (vec![byte], (byte as i8).into()),
            Element::UInt8 | Element::Bit => (vec![byte], byte.into()),
        };
        bytes.extend(own);
        numbers.push(number);
    }
    (padded(&bytes), numbers)
}

fn all_kernels(element: Element, metric: Metric) -> Vec<Kernel> {
    let mut kernels = vec![Kernel::portable(element, metric), Kernel::fastest(element, metric)];
    #[cfg(target_arch = "x86_64")]
    if element == Element::Int8 && metric != Metric::L2 {
        kernels.extend(super::x86::kernels());
    }
    kernels
}

#[test]
fn each_kernel_agrees_with_the_plain_loop_at_every_length() {
    use Element::*;
    let mut rng = fastrand::Rng::with_seed(1);
    for element in [Float32, Float64, Float16, BFloat16, Int8, UInt8, Bit] {
        for len in (1..=100).chain([192, 768, 1001]) {
            let ((a, a_numbers), (b, b_numbers)) =
                (random(element, len, &mut rng), random(element, len, &mut rng));
            for metric in [Metric::L2, Metric::InnerProduct] {
                let terms =
                    a_numbers.iter().zip(&b_numbers).map(|(&a, &b)| match (element, metric) {
                        (Bit, _) => (a as u8 ^ b as u8).count_ones().into(),
                        (_, Metric::L2) => (a - b) * (a - b),
                        _ => a * b,
                    });
                let (plain, size): (f64, f64) = (terms.clone().sum(), terms.map(f64::abs).sum());
                for kernel in all_kernels(element, metric) {
                    let found = f64::from((kernel.compare)(&a, &b, (kernel.bias)(&a)));
                    assert!((found - plain).abs() <= size * 1e-6, "{element:?} {metric:?} {len}");
                }
            }
        }
    }
}

#[test]
fn sums_of_bytes_do_not_overflow_at_the_most_dimensions() {
    let all = |byte| padded(&[byte; 1 << 16]);
    let cases = [
        (Element::Int8, Metric::InnerProduct, 0x80, 0x7f, -128.0 * 127.0),
        (Element::Int8, Metric::InnerProduct, 0x80, 0x80, 128.0 * 128.0),
        (Element::Int8, Metric::InnerProduct, 0x81, 0x80, 127.0 * 128.0),
        (Element::Int8, Metric::L2, 0x80, 0x7f, 255.0 * 255.0),
        (Element::UInt8, Metric::InnerProduct, 255, 255, 255.0 * 255.0),
    ];
    for (element, metric, a, b, each) in cases {
        for kernel in all_kernels(element, metric) {
            assert_eq!((kernel.compare)(&all(a), &all(b), (kernel.bias)(&all(a))), each * 65536.0);
        }
    }
}
