//! A circle, a box or a polygon around a point, and the cells of the grid that cover it.

use std::f64::consts::{FRAC_PI_2, PI};
use std::ops::{Range, RangeInclusive};

use super::grid::{COLUMNS, FULL_DEPTH, ROWS, scores_in};
use super::point::{EARTH_RADIUS_METRES, MAX_LATITUDE, Point};
use super::polygon::Polygon;

/// Half the width of the Mercator map.
const HALF_MAP_METRES: f64 = 20_037_726.37;

/// Steps east and north from the centre's cell, in the order in which Redis gives unsorted results.
const NEIGHBOURHOOD: [(i64, i64); 9] =
    [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)];

/// Lengths are in metres.
pub(super) enum Shape {
    Circle { radius: f64 },
    Box { half_width: f64, half_height: f64 },
    Polygon(Polygon),
}

#[derive(Clone, Copy)]
pub(super) struct Area<'a> {
    pub(super) centre: Point,
    pub(super) shape: &'a Shape,
}

impl Area<'_> {
    /// How far a point is from the centre, if it is inside.
    pub(super) fn metres_to(self, point: Point) -> Option<f64> {
        let centre = self.centre;
        match *self.shape {
            Shape::Circle { radius } => {
                Some(centre.metres_to(point)).filter(|&metres| metres <= radius)
            }
            Shape::Box { half_width, half_height } => {
                let abreast = Point { longitude: centre.longitude, ..point };
                let inside = centre.metres_north_or_south(point) <= half_height
                    && point.metres_to(abreast) <= half_width;
                inside.then(|| centre.metres_to(point))
            }
            Shape::Polygon(ref polygon) => polygon.contains(point).then(|| centre.metres_to(point)),
        }
    }

    /// Ranges of scores that do not overlap, and between them hold every point inside.
    pub(super) fn covering_scores(self) -> Vec<Range<f64>> {
        let (reach, mut depth) = (self.reach(), self.likely_depth());
        // Redis takes larger cells along the map's border, which shows in the order of results.
        if depth > 1 && Cover::new(self.centre, reach, depth).is_centred_on_border() {
            depth -= 1;
        }
        while depth > 1 && !Cover::new(self.centre, reach, depth).is_within_neighbourhood() {
            depth -= 1;
        }
        let cells = Cover::new(self.centre, reach, depth).cells();
        cells.into_iter().map(|(column, row)| scores_in(column, row, depth)).collect()
    }

    /// The most degrees of longitude and of latitude between the centre and a point inside.
    fn reach(self) -> Point {
        let (across, along) = match *self.shape {
            Shape::Circle { radius } => (radius, radius),
            Shape::Box { half_width, half_height } => (half_width, half_height),
            Shape::Polygon(ref polygon) => return polygon.reach_from(self.centre),
        };
        let [across, along] = [across, along].map(|metres| (metres / EARTH_RADIUS_METRES).min(PI));
        // Meridians are closest together on the edge that is nearest to a pole.
        let poleward = (self.centre.latitude.abs().to_radians() + along).min(FRAC_PI_2);
        let longitude = 2.0 * ((across / 2.0).sin() / poleward.cos()).min(1.0).asin();
        Point { longitude: longitude.to_degrees(), latitude: along.to_degrees() }
    }

    /// The depth at which a cell is about as large as the area.
    fn likely_depth(self) -> u32 {
        let radius = match *self.shape {
            Shape::Circle { radius } => radius,
            Shape::Box { half_width, half_height } => half_width.hypot(half_height),
            Shape::Polygon(_) => {
                let reach = self.reach();
                let across = reach.longitude * self.centre.latitude.to_radians().cos();
                across.hypot(reach.latitude).to_radians() * EARTH_RADIUS_METRES
            }
        };
        let doublings = (HALF_MAP_METRES / radius.abs()).log2().ceil() as u32;
        let latitude = self.centre.latitude.abs();
        let narrowing = u32::from(latitude > 66.0) + u32::from(latitude > 80.0);
        doublings.saturating_sub(1 + narrowing).clamp(1, FULL_DEPTH)
    }
}

/// The cells that an area touches at one depth. Columns go on past both ends of the map.
struct Cover {
    size: i64,
    centre: (i64, i64),
    columns: RangeInclusive<i64>,
    rows: RangeInclusive<i64>,
}

impl Cover {
    fn new(centre: Point, reach: Point, depth: u32) -> Self {
        let size = 1 << depth;
        let column = |east: f64| COLUMNS.index(centre.longitude + east, depth);
        let row = |north: f64| {
            ROWS.index((centre.latitude + north).clamp(-MAX_LATITUDE, MAX_LATITUDE), depth)
                .min(size - 1)
        };
        Self {
            size,
            centre: (column(0.0), row(0.0)),
            // The map's two ends are one meridian, so an area that starts at one touches both.
            columns: column(-reach.longitude - 1e-9)..=column(reach.longitude),
            rows: row(-reach.latitude)..=row(reach.latitude),
        }
    }

    fn is_centred_on_border(&self) -> bool {
        [self.centre.0, self.centre.1].iter().any(|&index| index == 0 || index == self.size - 1)
    }

    fn is_within_neighbourhood(&self) -> bool {
        let near = |range: &RangeInclusive<i64>, centre: i64| {
            centre - range.start() <= 1 && range.end() - centre <= 1
        };
        near(&self.columns, self.centre.0) && near(&self.rows, self.centre.1)
    }

    fn cells(&self) -> Vec<(i64, i64)> {
        // Points on the map's eastern or northern edge lie one past the last cell.
        let with_edge = |index: i64| index..=index + i64::from(index == self.size - 1);
        let mut cells = Vec::with_capacity(NEIGHBOURHOOD.len());
        for (east, north) in NEIGHBOURHOOD {
            let (column, row) = (self.centre.0 + east, self.centre.1 + north);
            let wrapped = column.rem_euclid(self.size);
            if self.columns.contains(&column)
                && self.rows.contains(&row)
                && !cells.contains(&(wrapped, row))
            {
                for column in with_edge(wrapped) {
                    cells.extend(with_edge(row).map(|row| (column, row)));
                }
            }
        }
        cells
    }
}
