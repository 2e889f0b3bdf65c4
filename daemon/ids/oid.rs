//! Stores [`Oid`]s as hexadecimal text: `#[serde(with = "crate::ids::oid")]`.

use git2::Oid;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub fn serialize<S: Serializer>(id: &Oid, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(id)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Oid, D::Error> {
    // `Oid::from_str` would pad an abbreviation with zeros.
    let bytes = hex::decode(String::deserialize(deserializer)?).map_err(de::Error::custom)?;
    Oid::from_bytes(&bytes).map_err(de::Error::custom)
}

#[derive(Serialize, Deserialize)]
struct Hex(#[serde(with = "self")] Oid);

/// The same for a `Vec<Oid>`.
pub mod list {
    use super::*;

    pub fn serialize<S: Serializer>(ids: &[Oid], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(ids.iter().copied().map(Hex))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Oid>, D::Error> {
        Ok(Vec::<Hex>::deserialize(deserializer)?.into_iter().map(|hex| hex.0).collect())
    }
}

/// The same for an `Option<Oid>`.
pub mod optional {
    use super::*;

    pub fn serialize<S: Serializer>(id: &Option<Oid>, serializer: S) -> Result<S::Ok, S::Error> {
        id.map(Hex).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Oid>, D::Error> {
        Ok(Option::<Hex>::deserialize(input)?.map(|hex| hex.0))
    }
}
