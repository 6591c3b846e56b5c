//! The small value types of scenario files, each checked as it is read.

use regex::bytes::{Regex, RegexBuilder};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Deserializer, Unexpected, Visitor};
use serde::{Deserialize, Serialize, Serializer};
use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::time::Duration;

/// A value and where it stands in its file. The place is not serialised, so it joins no identity.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct At<T> {
    pub value: T,
    #[serde(skip)]
    pub offset: usize,
}

impl<T> From<T> for At<T> {
    /// A value that no file holds.
    fn from(value: T) -> Self {
        Self { value, offset: 0 }
    }
}

impl<T> Deref for At<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for At<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = toml::Spanned::<T>::deserialize(deserializer)?;
        Ok(Self {
            offset: spanned.span().start,
            value: spanned.into_inner(),
        })
    }
}

/// A value that may be written as text, a number, true or false, or a list.
trait Loose: Sized {
    const EXPECTED: &str;
    fn from_text(text: &str) -> Option<Self>;
    fn from_number(_: i64) -> Option<Self> {
        None
    }
    fn from_bool(_: bool) -> Option<Self> {
        None
    }
    fn from_list(_: Vec<String>) -> Option<Self> {
        None
    }
}

struct LooseVisitor<T>(std::marker::PhantomData<T>);

impl<'de, T: Loose> Visitor<'de> for LooseVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(T::EXPECTED)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        T::from_text(text).ok_or_else(|| E::invalid_value(Unexpected::Str(text), &self))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        T::from_number(number).ok_or_else(|| E::invalid_value(Unexpected::Signed(number), &self))
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<T, E> {
        T::from_bool(flag).ok_or_else(|| E::invalid_type(Unexpected::Bool(flag), &self))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<T, A::Error> {
        let wrong = || de::Error::invalid_type(Unexpected::Seq, &self);
        let list = Vec::deserialize(de::value::SeqAccessDeserializer::new(items));
        list.ok().and_then(T::from_list).ok_or_else(wrong)
    }
}

macro_rules! loose {
    ($name:ident, $schema:tt) => {
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(LooseVisitor(std::marker::PhantomData))
            }
        }

        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }
            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

/// A length of time, written as "90s" or "1h 30m".
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Period(pub Duration);

impl Period {
    /// From a flag.
    pub fn parse(text: &str) -> crate::Result<Self> {
        Self::from_text(text).ok_or_else(|| {
            crate::Error::input(format!("`{text}` is not a duration"))
                .hint("write it with a unit, such as 500ms, 60s or 15m")
        })
    }
}

impl Loose for Period {
    const EXPECTED: &str = "a duration in quotes, such as \"500ms\", \"60s\" or \"15m\"";
    fn from_text(text: &str) -> Option<Self> {
        // Anything longer would overflow a deadline.
        let century = Duration::from_secs(100 * 366 * 86_400);
        humantime::parse_duration(text.trim())
            .ok()
            .map(|time| Self(time.min(century)))
    }
}
loose!(Period, { "type": "string", "format": "duration-with-unit", "pattern": "^\\s*[0-9]" });

/// The exit status that a step expects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Exit {
    Code(i32),
    Nonzero,
}

impl Exit {
    /// "nonzero" means that a command said no. It leaves out a command that could not be started
    /// (126, 127) and a crash (128 and the signal; 129 is git's status for a usage error).
    pub fn accepts(self, status: i32) -> bool {
        match self {
            Self::Code(code) => status == code,
            Self::Nonzero => !matches!(status, 0 | 126 | 127 | 130..160),
        }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "{code}"),
            Self::Nonzero => f.write_str("nonzero"),
        }
    }
}

impl Loose for Exit {
    const EXPECTED: &str = "a number from 0 to 255, or \"nonzero\"";
    fn from_text(text: &str) -> Option<Self> {
        (text == "nonzero").then_some(Self::Nonzero)
    }
    fn from_number(number: i64) -> Option<Self> {
        u8::try_from(number)
            .ok()
            .map(|code| Self::Code(code.into()))
    }
}
loose!(Exit, { "anyOf": [{ "type": "integer", "minimum": 0, "maximum": 255 }, { "const": "nonzero" }] });

/// Whether the kernel keeps a unit's processes inside their workspace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub enum Confine {
    #[default]
    Off,
    /// Where the system cannot confine, samrun warns and goes on.
    IfPossible,
    /// Where the system cannot confine, nothing runs.
    Required,
}

impl Loose for Confine {
    const EXPECTED: &str = "true, false or \"if-possible\"";
    fn from_text(text: &str) -> Option<Self> {
        (text == "if-possible").then_some(Self::IfPossible)
    }
    fn from_bool(flag: bool) -> Option<Self> {
        Some(if flag { Self::Required } else { Self::Off })
    }
}
loose!(Confine, { "anyOf": [{ "type": "boolean" }, { "const": "if-possible" }] });

/// One name, or a list of them.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Names(pub Vec<String>);

impl Loose for Names {
    const EXPECTED: &str = "\"all\", or a list of hazards and tiers";
    fn from_text(text: &str) -> Option<Self> {
        Some(Self(vec![text.to_owned()]))
    }
    fn from_list(names: Vec<String>) -> Option<Self> {
        Some(Self(names))
    }
}
loose!(Names, { "anyOf": [{ "type": "string" }, { "type": "array", "items": { "type": "string" } }] });

/// The sections that a step pastes, each as `FILE#SLUG`. There is at least one.
#[derive(Clone, Debug, Serialize)]
pub struct Sections(pub Vec<String>);

impl Loose for Sections {
    const EXPECTED: &str = "\"FILE#SLUG\", or a list of one or more of them";
    fn from_text(text: &str) -> Option<Self> {
        Some(Self(vec![text.to_owned()]))
    }
    fn from_list(sections: Vec<String>) -> Option<Self> {
        (!sections.is_empty()).then_some(Self(sections))
    }
}
loose!(Sections, { "anyOf": [{ "type": "string" }, { "type": "array", "items": { "type": "string" } }] });

/// A matrix value.
#[derive(Clone, Debug, Serialize)]
pub struct Word(pub String);

impl Loose for Word {
    const EXPECTED: &str = "text in quotes, or a whole number";
    fn from_text(text: &str) -> Option<Self> {
        Some(Self(text.to_owned()))
    }
    fn from_number(number: i64) -> Option<Self> {
        Some(Self(number.to_string()))
    }
}
loose!(Word, { "type": ["string", "integer"] });

/// A regular expression over a command's output; `^` and `$` match at each line.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(with = "String", inline)]
pub struct Pattern(pub Regex);

impl Pattern {
    pub fn new(text: &str) -> crate::Result<Self> {
        let built = RegexBuilder::new(text).multi_line(true).build();
        built.map(Self).map_err(|error| {
            let cause = error.to_string();
            let cause = cause.lines().last().unwrap_or_default();
            crate::Error::input(format!(
                "bad regex ({}), expected a regex with a backslash before each literal ( [ * + ?",
                cause.trim_start_matches("error: ")
            ))
        })
    }

    /// Whether it matches whatever a command prints, as `""`, `".*"` and `"done|"` do.
    pub fn matches_anything(&self) -> bool {
        let samples = ["", "\n", "x", "Q 7\n", " \u{1}-"];
        samples.iter().all(|text| self.0.is_match(text.as_bytes()))
    }
}

impl Serialize for Pattern {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.0.as_str())
    }
}

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Self::new(&text).map_err(|error| de::Error::custom(error.message))
    }
}
