//! A node of a document.

use std::sync::Arc;

use crate::{Array, Object, Text};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Boolean(bool),
    Integer(i64),
    /// Only above `i64::MAX`.
    Unsigned(u64),
    /// Always finite.
    Float(f64),
    String(Text),
    Array(Arc<Array>),
    Object(Arc<Object>),
}

/// The size of an `Arc`'s allocation.
pub(crate) const fn shared_bytes<T>() -> usize {
    2 * size_of::<usize>() + size_of::<T>()
}

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        i64::try_from(number).map_or(Self::Unsigned(number), Self::Integer)
    }
}

impl From<Vec<Value>> for Value {
    fn from(items: Vec<Value>) -> Self {
        Self::Array(Arc::new(Array::new(items)))
    }
}

impl From<Object> for Value {
    fn from(mut object: Object) -> Self {
        object.shrink_to_fit();
        Self::Object(Arc::new(object))
    }
}

impl Value {
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Boolean(_) => "boolean",
            Self::Integer(_) | Self::Unsigned(_) => "integer",
            Self::Float(_) => "number",
            Self::String(_) => "string",
            Self::Array(_) => "array",
            Self::Object(_) => "object",
        }
    }

    pub fn as_text(&self) -> Option<&Text> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn as_array(&self) -> Option<&Array> {
        if let Self::Array(array) = self { Some(array) } else { None }
    }

    pub fn as_object(&self) -> Option<&Object> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    pub fn as_array_mut(&mut self) -> Option<&mut Array> {
        if let Self::Array(array) = self { Some(Arc::make_mut(array)) } else { None }
    }

    pub(crate) fn as_object_mut(&mut self) -> Option<&mut Object> {
        if let Self::Object(object) = self { Some(Arc::make_mut(object)) } else { None }
    }

    /// How many values a container holds.
    pub fn child_count(&self) -> Option<usize> {
        match self {
            Self::Array(array) => Some(array.len()),
            Self::Object(object) => Some(object.members().len()),
            _ => None,
        }
    }

    pub(crate) fn child(&self, position: usize) -> Option<&Self> {
        match self {
            Self::Array(array) => array.get(position),
            Self::Object(object) => object.members().get(position).map(|(_, value)| value),
            _ => None,
        }
    }

    pub fn at(&self, location: &[u32]) -> Option<&Self> {
        location.iter().try_fold(self, |value, &position| value.child(position as usize))
    }

    pub(crate) fn children(&self) -> impl Iterator<Item = &Self> {
        (0..).map_while(|position| self.child(position))
    }

    /// It depends on the content alone, so a limit on it falls the same way when a log is replayed.
    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::String(text) => text.heap_bytes(),
            Self::Array(array) => array.heap_bytes(),
            Self::Object(object) => object.heap_bytes(),
            _ => 0,
        }
    }

    /// With its own place in a container.
    pub fn total_bytes(&self) -> usize {
        size_of::<Self>() + self.heap_bytes()
    }

    /// How many containers are nested in it, with itself. This walks the value.
    pub fn depth(&self) -> usize {
        self.child_count().map_or(0, |_| 1 + self.children().map(Self::depth).max().unwrap_or(0))
    }

    /// Changes the value at a location, if there is one, and keeps the sizes above it right.
    pub fn update<T>(
        &mut self,
        location: &[u32],
        change: impl FnOnce(&mut Self) -> T,
    ) -> Option<T> {
        let Some((&position, rest)) = location.split_first() else { return Some(change(self)) };
        let descend = |child: &mut Self| child.update(rest, change);
        match self {
            Self::Array(array) => Arc::make_mut(array).update(position as usize, descend)?,
            Self::Object(object) => Arc::make_mut(object).update(position as usize, descend)?,
            _ => None,
        }
    }
}
