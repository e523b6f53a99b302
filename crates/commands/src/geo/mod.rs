//! Places on the Earth, kept in a sorted set whose scores are their geohashes.

mod area;
pub(super) mod basic;
mod grid;
mod point;
mod polygon;
mod query;
pub(super) mod search;

use engine::prelude::*;
use resp::Reply;

use self::point::Point;

const fn family(commands: &'static [Command]) -> Family {
    Family { group: "geo", category: acl::GEO, commands }
}

fn metres_per_unit(unit: &[u8]) -> Result<f64> {
    match Keyword::new(unit).bytes() {
        b"M" => Ok(1.0),
        b"KM" => Ok(1000.0),
        b"FT" => Ok(0.3048),
        b"MI" => Ok(1609.34),
        _ => Err(Error::message("unsupported unit provided. please use M, KM, FT, MI")),
    }
}

/// A distance has four decimal places, and is a string in both protocols.
fn reply_distance(reply: &mut Reply, distance: f64) {
    let scaled = (distance * 10_000.0).round_ties_even() as u64;
    reply.bulk(format!("{}.{:04}", scaled / 10_000, scaled % 10_000));
}

fn reply_point(reply: &mut Reply, point: Point) {
    reply.array(2);
    reply.double(point.longitude);
    reply.double(point.latitude);
}
