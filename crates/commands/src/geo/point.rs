//! A place, and distances on the sphere. The order of the operations decides the last digits,
//! which are Redis's.

use engine::prelude::*;

use crate::common::number::double;

pub(super) const EARTH_RADIUS_METRES: f64 = 6_372_797.560_856;
pub(super) const MAX_LONGITUDE: f64 = 180.0;
/// Where the Web Mercator map ends.
pub(super) const MAX_LATITUDE: f64 = 85.051_128_78;

/// In degrees.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub(super) longitude: f64,
    pub(super) latitude: f64,
}

impl Point {
    pub(super) fn parse(longitude: &[u8], latitude: &[u8]) -> Result<Self> {
        let (longitude, latitude) = (double(longitude)?, double(latitude)?);
        if longitude.abs() > MAX_LONGITUDE || latitude.abs() > MAX_LATITUDE {
            return Err(Error::message(format!(
                "invalid longitude,latitude pair {longitude:.6},{latitude:.6}"
            )));
        }
        Ok(Self { longitude, latitude })
    }

    /// Along a meridian, to the other's latitude.
    pub(super) fn metres_north_or_south(self, other: Self) -> f64 {
        EARTH_RADIUS_METRES * (other.latitude.to_radians() - self.latitude.to_radians()).abs()
    }

    /// Along the great circle, by the haversine formula.
    pub(super) fn metres_to(self, other: Self) -> f64 {
        let across = ((other.longitude.to_radians() - self.longitude.to_radians()) / 2.0).sin();
        if across == 0.0 {
            return self.metres_north_or_south(other);
        }
        let (from, to) = (self.latitude.to_radians(), other.latitude.to_radians());
        let along = ((to - from) / 2.0).sin();
        let haversine = along * along + from.cos() * to.cos() * across * across;
        // Rounding can take it past 1 for points that are opposite each other.
        2.0 * EARTH_RADIUS_METRES * haversine.min(1.0).sqrt().asin()
    }
}
