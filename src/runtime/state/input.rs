//! Turns what users wrote, in a command or a scenario, into typed values, or into an error that
//! names the key and the cause.

mod strict;

use std::fmt::{self, Display};

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// The largest amount that input may name. Products of several such amounts stay finite.
const LARGEST_AMOUNT: f64 = 1e30;

/// Why a command or a part of a scenario was refused, and under which key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InputError {
    /// Keys and list indices, outermost first.
    path: Vec<String>,
    cause: String,
}

impl InputError {
    /// An error about the value as a whole.
    pub fn new(cause: impl Display) -> Self {
        Self { path: Vec::new(), cause: cause.to_string() }
    }

    /// `name` is no known `what`, such as a key or a gas. Suggests the nearest of `known`, or
    /// lists them if none is near.
    pub fn unknown(what: &str, name: &str, known: impl IntoIterator<Item: AsRef<str>>) -> Self {
        const MOST_LISTED: usize = 24;
        let known: Vec<String> = known.into_iter().map(|it| it.as_ref().to_owned()).collect();
        // Comparing costs the product of the lengths, and a very long name is near nothing.
        let typed: String = name.chars().take(64).collect();
        let lower = typed.to_lowercase();
        let nearest = known
            .iter()
            .map(|it| (strsim::damerau_levenshtein(&lower, &it.to_lowercase()), it))
            .filter(|(edits, it)| {
                *edits <= (it.chars().count() / 3).max(1)
                    || (lower.len() > 2 && it.contains(&lower))
            })
            .min_by_key(|(edits, _)| *edits);
        let hint = match nearest {
            Some((_, nearest)) => format!("; did you mean `{nearest}`?"),
            None if known.is_empty() || known.len() > MOST_LISTED => String::new(),
            None => format!("; expected one of `{}`", known.join("`, `")),
        };
        Self::new(format!("unknown {what} `{typed}`{hint}"))
    }

    /// Says that the error is inside `key`, a table's key or a list's index.
    #[must_use]
    pub fn under(mut self, key: impl Display) -> Self {
        self.path.insert(0, key.to_string());
        self
    }

    /// The keys and indices that lead to the faulty value, outermost first.
    pub fn path(&self) -> &[String] {
        &self.path
    }

    /// What is wrong.
    pub fn cause(&self) -> &str {
        &self.cause
    }
}

impl Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path.join("."))?;
        }
        f.write_str(&self.cause)
    }
}

impl std::error::Error for InputError {}

impl serde::de::Error for InputError {
    fn custom<T: Display>(cause: T) -> Self {
        Self::new(cause)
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
pub fn read<T: DeserializeOwned>(value: &Value) -> Result<T, InputError> {
    read_beside(value, &[])
}

/// Like [`read`], for a table whose keys `others` are read elsewhere. `T` may have no field of
/// such a name.
pub fn read_beside<T: DeserializeOwned>(value: &Value, others: &[&str]) -> Result<T, InputError> {
    T::deserialize(strict::Strict { value, others })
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
    Ok(Option::<Amount>::deserialize(input)?.map(|it| it.0))
}

/// For `#[serde(deserialize_with)]`: an [`amount`] that is safe to divide by.
pub fn positive<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    match amount(input)? {
        value if value >= 1.0 / LARGEST_AMOUNT => Ok(value),
        _ => Err(D::Error::custom("must be above 0")),
    }
}

/// For `#[serde(deserialize_with)]`: a share, from 0 to 1.
pub fn share<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    match amount(input)? {
        value if value <= 1.0 => Ok(value),
        value => Err(D::Error::custom(format!("{value} is not a share from 0 to 1"))),
    }
}
