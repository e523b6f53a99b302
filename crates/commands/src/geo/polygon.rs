//! Valkey's BYPOLYGON. Its edges are straight on a map of longitudes and latitudes, so none crosses
//! the 180th meridian.

use engine::prelude::*;

use super::point::Point;

/// Each place near the polygon is compared with every edge.
const MAX_VERTICES: usize = 100_000;

pub(super) struct Polygon {
    vertices: Vec<Point>,
}

impl Polygon {
    pub(super) fn parse(options: &mut Options) -> Result<Self> {
        let count = options.integer().map_err(|_| Error::message("invalid number of vertices"))?;
        let given = 3..=options.rest().len() / 2;
        let count = usize::try_from(count).ok().filter(|count| given.contains(count));
        let count =
            count.ok_or(Error::message("GEOSEARCH BYPOLYGON must have at least 3 vertices"))?;
        if count > MAX_VERTICES {
            return Err(Error::message(format!("a polygon has at most {MAX_VERTICES} vertices")));
        }
        let vertices = (0..count).map(|_| Point::parse(options.value()?, options.value()?));
        Ok(Self { vertices: vertices.collect::<Result<_>>()? })
    }

    pub(super) fn edges(&self) -> usize {
        self.vertices.len()
    }

    /// The mean of the vertices on the sphere, from which distances are measured.
    pub(super) fn centre(&self) -> Point {
        let (mut x, mut y, mut z) = (0.0, 0.0, 0.0);
        for vertex in &self.vertices {
            let (longitude, latitude) =
                (vertex.longitude.to_radians(), vertex.latitude.to_radians());
            x += latitude.cos() * longitude.cos();
            y += latitude.cos() * longitude.sin();
            z += latitude.sin();
        }
        Point { longitude: y.atan2(x).to_degrees(), latitude: z.atan2(x.hypot(y)).to_degrees() }
    }

    /// The most degrees of longitude and of latitude between `centre` and a point inside.
    pub(super) fn reach_from(&self, centre: Point) -> Point {
        self.vertices.iter().fold(Point { longitude: 0.0, latitude: 0.0 }, |reach, vertex| Point {
            longitude: reach.longitude.max((vertex.longitude - centre.longitude).abs()),
            latitude: reach.latitude.max((vertex.latitude - centre.latitude).abs()),
        })
    }

    /// A point is inside if a line from it to the east crosses an odd number of edges.
    pub(super) fn contains(&self, point: Point) -> bool {
        let ends = self.vertices.iter().cycle().skip(1);
        let crossed = self.vertices.iter().zip(ends).filter(|(start, end)| {
            let spans = (start.latitude > point.latitude) != (end.latitude > point.latitude);
            spans && {
                let part = (point.latitude - start.latitude) / (end.latitude - start.latitude);
                point.longitude < start.longitude + part * (end.longitude - start.longitude)
            }
        });
        crossed.count() % 2 == 1
    }
}
