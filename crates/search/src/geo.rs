//! Places, and distances as GEODIST measures them.

use crate::words::parse_number;

const EARTH_RADIUS_METRES: f64 = 6_372_797.560_856;
/// Where the Web Mercator map ends.
const MAX_LATITUDE: f64 = 85.051_128_78;

/// In degrees.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub longitude: f64,
    pub latitude: f64,
}

impl Point {
    pub(crate) fn new(longitude: f64, latitude: f64) -> Option<Self> {
        let is_on_map = longitude.abs() <= 180.0 && latitude.abs() <= MAX_LATITUDE;
        is_on_map.then_some(Self { longitude, latitude })
    }

    /// From `longitude,latitude`. A space may stand for the comma.
    pub(crate) fn parse(text: &[u8]) -> Option<Self> {
        let text = text.trim_ascii();
        let cut = memchr::memchr(b',', text).or_else(|| memchr::memchr(b' ', text))?;
        Self::new(parse_number(text[..cut].trim_ascii())?, parse_number(&text[cut + 1..])?)
    }

    /// By the haversine formula.
    pub(crate) fn metres_to(self, other: Self) -> f64 {
        let half_sine = |from: f64, to: f64| ((to.to_radians() - from.to_radians()) / 2.0).sin();
        let north = half_sine(self.latitude, other.latitude);
        let east = half_sine(self.longitude, other.longitude);
        let narrowing = self.latitude.to_radians().cos() * other.latitude.to_radians().cos();
        let haversine = (north * north + narrowing * east * east).min(1.0);
        2.0 * EARTH_RADIUS_METRES * haversine.sqrt().asin()
    }
}

/// A little more than the degrees of latitude that a distance spans.
pub(crate) fn degrees_spanned(metres: f64) -> f64 {
    (metres / EARTH_RADIUS_METRES).to_degrees() + 1e-9
}
