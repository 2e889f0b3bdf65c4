//! A matrix setting, which people write as one value or as a list.

use std::fmt;

use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

/// Never an empty list, which would silently multiply its row out to nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(super) struct Values(pub Vec<String>);

impl Values {
    pub fn one(value: &str) -> Self {
        Self(vec![value.to_owned()])
    }

    pub fn contains(&self, value: &str) -> bool {
        self.0.iter().any(|own| own == value)
    }
}

impl<'de> Deserialize<'de> for Values {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValuesVisitor)
    }
}

struct ValuesVisitor;

impl<'de> Visitor<'de> for ValuesVisitor {
    type Value = Values;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string, a whole number or a list of them")
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Values, E> {
        Ok(Values::one(value))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Values, E> {
        Ok(Values::one(&value.to_string()))
    }

    fn visit_f64<E: de::Error>(self, _: f64) -> Result<Values, E> {
        Err(E::custom("put a version in quotes: as a number, 12.10 is the same as 12.1"))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Values, A::Error> {
        let mut values = Vec::new();
        while let Some(Values(more)) = list.next_element()? {
            values.extend(more);
        }
        if values.is_empty() {
            return Err(de::Error::custom("this list is empty; give it a value or remove it"));
        }
        Ok(Values(values))
    }
}
