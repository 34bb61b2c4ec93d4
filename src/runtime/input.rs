//! Turns what users wrote, in a command or a scenario, into typed values, or into an error that
//! names the key and the cause.

#[cfg(feature = "station")]
mod fields;
mod json;
mod map_key;
mod strict;

use std::fmt::{self, Display};

use serde::de::{DeserializeOwned, Error as _, Expected, Unexpected};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

#[cfg(feature = "station")]
pub(crate) use fields::fields_of;
pub(crate) use json::{to_json, write_json};

/// The largest amount that input may name. Products of several such amounts stay finite.
const LARGEST_AMOUNT: f64 = 1e30;

/// Why a command or a part of a scenario was refused, and under which key.
///
/// ```
/// # use bevy_simloop::InputError;
/// let error = InputError::unknown("gas", "oxigen", ["oxygen", "nitrogen"]).under("air");
/// assert_eq!(error.to_string(), "air: unknown gas `oxigen`; did you mean `oxygen`?");
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct InputError(Box<Details>);

/// These are boxed because serde passes the error up through every level of every type that it
/// reads, and a small one makes for much less code.
#[derive(Clone, PartialEq, Eq)]
struct Details {
    /// Keys and list indices, outermost first.
    path: Vec<String>,
    cause: String,
}

impl InputError {
    /// The most names that an error lists. That is room for the built-in commands and a few more.
    pub(crate) const MOST_LISTED: usize = 32;

    /// An error about the value as a whole.
    pub fn new(cause: impl Display) -> Self {
        Self::with_cause(&cause)
    }

    fn with_cause(cause: &dyn Display) -> Self {
        Self(Box::new(Details { path: Vec::new(), cause: cause.to_string() }))
    }

    /// `name` is no known `what`, such as a key or a gas. Suggests the nearest of `known`, or
    /// lists them if none is near.
    pub fn unknown(what: &str, name: &str, known: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let mut names = Vec::new();
        for name in known {
            names.push(name.as_ref().to_owned());
        }
        Self::unknown_among(what, name, &names)
    }

    fn unknown_among(what: &str, name: &str, known: &[String]) -> Self {
        // Comparing costs the product of the lengths, and a very long name is near nothing.
        let typed: String = name.chars().take(64).collect();
        let lower = typed.to_lowercase();
        let nearest = known
            .iter()
            .map(|known| (strsim::damerau_levenshtein(&lower, &known.to_lowercase()), known))
            .filter(|(edits, known)| {
                *edits <= (known.chars().count() / 3).max(1)
                    || (lower.len() > 2 && known.contains(&lower))
            })
            .min_by_key(|(edits, _)| *edits);
        let hint = match nearest {
            Some((_, nearest)) => format!("; did you mean `{nearest}`?"),
            None if known.is_empty() || known.len() > Self::MOST_LISTED => String::new(),
            None => format!("; expected one of `{}`", known.join("`, `")),
        };
        Self::new(format!("unknown {what} `{typed}`{hint}"))
    }

    /// Says that the error is inside `key`, a table's key or a list's index.
    #[must_use]
    pub fn under(self, key: impl Display) -> Self {
        self.under_key(&key)
    }

    fn under_key(mut self, key: &dyn Display) -> Self {
        self.0.path.insert(0, key.to_string());
        self
    }

    /// The keys and indices that lead to the faulty value, outermost first.
    pub fn path(&self) -> &[String] {
        &self.0.path
    }

    /// Whether the table as a whole lacks a key.
    #[cfg(feature = "station")]
    pub(crate) fn is_missing_key(&self) -> bool {
        self.path().is_empty() && self.cause().starts_with("the key `")
    }

    /// What is wrong.
    pub fn cause(&self) -> &str {
        &self.0.cause
    }
}

impl Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path().is_empty() {
            write!(f, "{}: ", self.path().join("."))?;
        }
        f.write_str(self.cause())
    }
}

impl fmt::Debug for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { path, cause } = &*self.0;
        f.debug_struct("InputError").field("path", path).field("cause", cause).finish()
    }
}

impl std::error::Error for InputError {}

impl serde::de::Error for InputError {
    fn custom<T: Display>(cause: T) -> Self {
        Self::new(cause)
    }

    /// Words it as JSON does, with `null` where serde would say `unit value`.
    fn invalid_type(found: Unexpected, expected: &dyn Expected) -> Self {
        Self::new(serde_json::Error::invalid_type(found, expected))
    }

    fn invalid_value(found: Unexpected, expected: &dyn Expected) -> Self {
        Self::new(serde_json::Error::invalid_value(found, expected))
    }

    fn unknown_variant(variant: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("value", variant, known)
    }

    fn unknown_field(field: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("key", field, known)
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new(format!("the key `{field}` is missing"))
    }
}

/// Reads a `T` from `value`. A key that no struct knows is an error at any depth, and `3.0`
/// counts as `3`.
///
/// ```
/// # use bevy_simloop::{input, serde_json::json};
/// #[derive(serde::Deserialize, Debug)]
/// struct Field { rows: u8 }
///
/// assert_eq!(input::read::<Field>(&json!({ "rows": 3.0 }))?.rows, 3);
/// let error = input::read::<Field>(&json!({ "rowz": 3 })).unwrap_err();
/// assert_eq!(error.cause(), "unknown key `rowz`; did you mean `rows`?");
/// # Ok::<(), bevy_simloop::InputError>(())
/// ```
pub fn read<T: DeserializeOwned>(value: &Value) -> Result<T, InputError> {
    read_beside(value, &[])
}

/// Like [`read`], for a table whose keys `others` are read elsewhere. `T` may have no field of
/// such a name.
pub fn read_beside<T: DeserializeOwned>(value: &Value, others: &[&str]) -> Result<T, InputError> {
    T::deserialize(strict::Strict::new(value, others))
}

/// For `#[serde(deserialize_with)]`: an amount, from 0 to 1e30.
pub fn amount<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    match f64::deserialize(input)? {
        // Adding zero turns -0 into 0, which would otherwise hash differently.
        value if (0.0..=LARGEST_AMOUNT).contains(&value) => Ok(value + 0.0),
        value if value < 0.0 => Err(D::Error::custom(format!("{value} is negative"))),
        value => Err(D::Error::custom(format!("{value:e} is past the limit of 1e30"))),
    }
}

/// For `#[serde(default, deserialize_with)]`: an [`amount`] that may be left out.
pub fn optional_amount<'de, D: Deserializer<'de>>(input: D) -> Result<Option<f64>, D::Error> {
    #[derive(Deserialize)]
    struct Amount(#[serde(deserialize_with = "amount")] f64);
    Ok(Option::<Amount>::deserialize(input)?.map(|Amount(amount)| amount))
}

/// For `#[serde(deserialize_with)]`: an [`amount`] that is safe to divide by.
pub fn positive<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    match amount(input)? {
        value if value >= 1.0 / LARGEST_AMOUNT => Ok(value),
        0.0 => Err(D::Error::custom("must be above 0")),
        _ => Err(D::Error::custom("must be at least 1e-30")),
    }
}

/// For `#[serde(deserialize_with)]`: a share, from 0 to 1.
pub fn share<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    match amount(input)? {
        value if value <= 1.0 => Ok(value),
        value => Err(D::Error::custom(format!("{value} is not a share from 0 to 1"))),
    }
}
