//! The arguments of GEOSEARCH and of the GEORADIUS commands before it.

use engine::prelude::*;
use store::SortedSet;

use super::area::Shape;
use super::grid::point_of;
use super::metres_per_unit;
use super::point::Point;
use super::polygon::Polygon;
use crate::common::number::parse_double;

/// Which command it is. `may_store` is false for the read-only twins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Radius { may_store: bool },
    RadiusByMember { may_store: bool },
    Search,
    SearchStore,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    NearestFirst,
    FarthestFirst,
}

#[derive(Default)]
pub(super) struct Query {
    /// These two can be missing only when the key is.
    pub(super) centre: Option<Point>,
    pub(super) shape: Option<Shape>,
    pub(super) metres_per_unit: f64,
    pub(super) order: Option<Order>,
    pub(super) count: Option<usize>,
    /// ANY: the first places found will do.
    pub(super) any: bool,
    pub(super) with_distance: bool,
    pub(super) with_hash: bool,
    pub(super) with_point: bool,
    /// The index of the key to store in.
    pub(super) destination: Option<usize>,
    pub(super) store_distance: bool,
    from_member: bool,
}

fn length(word: &[u8], name: &str) -> Result<f64> {
    parse_double(word).ok_or_else(|| Error::message(format!("need numeric {name}")))
}

impl Query {
    pub(super) fn parse(args: Args, form: Form, set: Option<&SortedSet>) -> Result<Self> {
        let mut query = Self::default();
        let mut options = args.options(if form == Form::SearchStore { 3 } else { 2 });
        match form {
            Form::Radius { .. } => {
                query.read_point(&mut options)?;
                query.read_circle(&mut options)?;
            }
            Form::RadiusByMember { .. } if set.is_none() => options = args.options(5),
            Form::RadiusByMember { .. } => {
                query.read_member(&mut options, set)?;
                query.read_circle(&mut options)?;
            }
            Form::Search => {}
            Form::SearchStore => query.destination = Some(1),
        }
        while let Some(keyword) = options.keyword() {
            query.read_option(keyword.bytes(), &mut options, form, set)?;
        }
        query.check(form, args[0])?;
        Ok(query)
    }

    /// How many things the reply says of each place besides its name.
    pub(super) fn details(&self) -> usize {
        [self.with_distance, self.with_hash, self.with_point].into_iter().map(usize::from).sum()
    }

    fn read_option(
        &mut self,
        keyword: &[u8],
        options: &mut Options,
        form: Form,
        set: Option<&SortedSet>,
    ) -> Result {
        let searches = matches!(form, Form::Search | Form::SearchStore);
        let may_store = matches!(
            form,
            Form::Radius { may_store: true } | Form::RadiusByMember { may_store: true }
        );
        match (keyword, options.rest().len(), &self.shape) {
            (b"WITHDIST", ..) => self.with_distance = true,
            (b"WITHHASH", ..) => self.with_hash = true,
            (b"WITHCOORD", ..) => self.with_point = true,
            (b"ANY", ..) => self.any = true,
            (b"ASC", ..) => self.order = Some(Order::NearestFirst),
            (b"DESC", ..) => self.order = Some(Order::FarthestFirst),
            (b"COUNT", ..) => match options.integer()? {
                ..1 => return Err(Error::message("COUNT must be > 0")),
                count => self.count = Some(count as usize),
            },
            (b"STORE" | b"STOREDIST", ..) if may_store => {
                self.destination = Some(options.position());
                self.store_distance = keyword == b"STOREDIST";
                options.value()?;
            }
            (b"STOREDIST", ..) if form == Form::SearchStore => self.store_distance = true,
            (b"FROMMEMBER", ..) if searches && (self.from_member || self.centre.is_none()) => {
                self.read_member(options, set)?
            }
            (b"FROMLONLAT", _, None | Some(Shape::Circle { .. } | Shape::Box { .. }))
                if searches && !self.from_member =>
            {
                self.read_point(options)?
            }
            (b"BYRADIUS", 2.., None | Some(Shape::Circle { .. })) if searches => {
                self.read_circle(options)?
            }
            (b"BYBOX", 3.., None | Some(Shape::Box { .. })) if searches => {
                self.read_box(options)?
            }
            (b"BYPOLYGON", 3.., None) if searches && !self.from_member && self.centre.is_none() => {
                let polygon = Polygon::parse(options)?;
                self.centre = Some(polygon.centre());
                self.metres_per_unit = 1.0;
                self.shape = Some(Shape::Polygon(polygon));
            }
            _ => return Err(Error::Syntax),
        }
        Ok(())
    }

    fn read_point(&mut self, options: &mut Options) -> Result {
        self.centre = Some(Point::parse(options.value()?, options.value()?)?);
        Ok(())
    }

    fn read_member(&mut self, options: &mut Options, set: Option<&SortedSet>) -> Result {
        let member = options.value()?;
        if let Some(set) = set {
            let score = set
                .score(member)
                .ok_or(Error::message("could not decode requested zset member"))?;
            self.centre = Some(point_of(score));
        }
        self.from_member = true;
        Ok(())
    }

    fn read_circle(&mut self, options: &mut Options) -> Result {
        let radius = length(options.value()?, "radius")?;
        if radius < 0.0 {
            return Err(Error::message("radius cannot be negative"));
        }
        self.metres_per_unit = metres_per_unit(options.value()?)?;
        self.shape = Some(Shape::Circle { radius: radius * self.metres_per_unit });
        Ok(())
    }

    fn read_box(&mut self, options: &mut Options) -> Result {
        let (width, height) =
            (length(options.value()?, "width")?, length(options.value()?, "height")?);
        if width < 0.0 || height < 0.0 {
            return Err(Error::message("height or width cannot be negative"));
        }
        self.metres_per_unit = metres_per_unit(options.value()?)?;
        let [half_width, half_height] =
            [width, height].map(|side| side * self.metres_per_unit / 2.0);
        self.shape = Some(Shape::Box { half_width, half_height });
        Ok(())
    }

    fn check(&self, form: Form, command: &[u8]) -> Result {
        let searches = matches!(form, Form::Search | Form::SearchStore);
        let complaint = if self.destination.is_some() && self.details() > 0 {
            let storer = if searches { "GEOSEARCHSTORE" } else { "STORE option in GEORADIUS" };
            format!("{storer} is not compatible with WITHDIST, WITHHASH and WITHCOORD options")
        } else if searches && !self.from_member && self.centre.is_none() {
            format!(
                "exactly one of FROMMEMBER or FROMLONLAT can be specified for {}",
                quoted(command)
            )
        } else if searches && self.shape.is_none() {
            format!("exactly one of BYRADIUS and BYBOX can be specified for {}", quoted(command))
        } else if self.any && self.count.is_none() {
            "the ANY argument requires COUNT argument".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::message(complaint))
    }
}
