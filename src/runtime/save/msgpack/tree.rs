//! MessagePack of any type, read without knowing that type.

use super::Error;
use super::reader::{Reader, Token};

/// A value with all that is in it. Two are equal if their bits are, so NaN equals itself.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Tree<'a> {
    Nil,
    Bool(bool),
    Unsigned(u64),
    Signed(i64),
    F32(u32),
    F64(u64),
    Text(&'a str),
    Bytes(&'a [u8]),
    List(Vec<Tree<'a>>),
    Map(Vec<(Tree<'a>, Tree<'a>)>),
}

impl<'a> Tree<'a> {
    pub(crate) fn read(bytes: &'a [u8]) -> Result<Self, Error> {
        Self::next(&mut Reader::new(bytes))
    }

    fn next(reader: &mut Reader<'a>) -> Result<Self, Error> {
        Ok(match reader.token()? {
            Token::Nil => Self::Nil,
            Token::Bool(value) => Self::Bool(value),
            Token::Unsigned(number) => Self::Unsigned(number),
            Token::Signed(number) => Self::Signed(number),
            Token::F32(number) => Self::F32(number.to_bits()),
            Token::F64(number) => Self::F64(number.to_bits()),
            Token::Text(text) => Self::Text(text),
            Token::Bytes(bytes) => Self::Bytes(bytes),
            Token::Extension => Self::next(reader)?,
            Token::Array(length) => {
                reader.descend()?;
                let mut items = Vec::new();
                for _ in 0..length {
                    items.push(Self::next(reader)?);
                }
                reader.ascend(0).map(|()| Self::List(items))?
            }
            Token::Map(length) => {
                reader.descend()?;
                let mut entries = Vec::new();
                for _ in 0..length {
                    entries.push((Self::next(reader)?, Self::next(reader)?));
                }
                reader.ascend(0).map(|()| Self::Map(entries))?
            }
        })
    }

    /// The value of a struct's field.
    pub(crate) fn field(&self, name: &str) -> Option<&Self> {
        let Self::Map(entries) = self else { return None };
        let is_named = |key: &Self| matches!(key, Self::Text(key) if *key == name);
        entries.iter().find(|(key, _)| is_named(key)).map(|(_, value)| value)
    }

    /// The position that `[x, y]` or `[x, y, deck]` stands for.
    #[cfg(feature = "station")]
    pub(crate) fn cell(&self) -> Option<[i32; 3]> {
        let number = |item: &Self| match *item {
            Self::Unsigned(number) => number.try_into().ok(),
            Self::Signed(number) => number.try_into().ok(),
            _ => None,
        };
        match self.items() {
            [x, y] => Some([number(x)?, number(y)?, 0]),
            [x, y, deck] => Some([number(x)?, number(y)?, number(deck)?]),
            _ => None,
        }
    }

    /// Matches the items of two lists by the cell in their field `key`. Both must be in the order
    /// of deck, row and column.
    #[cfg(feature = "station")]
    pub(crate) fn pair_by_cell<'t>(
        lists: [Option<&'t Tree<'t>>; 2],
        key: &str,
    ) -> Option<Vec<([i32; 3], [Option<&'t Tree<'t>>; 2])>> {
        let (mut lists, mut pairs) =
            (lists.map(|list| list.map_or(&[][..], Tree::items)), Vec::new());
        while lists.iter().any(|list| !list.is_empty()) {
            let cells = lists.map(|list| list.first()?.field(key)?.cell());
            let cell = cells.into_iter().flatten().min_by_key(|&[x, y, deck]| (deck, y, x))?;
            let take =
                |side: usize| (cells[side] == Some(cell)).then(|| lists[side].split_off_first())?;
            pairs.push((cell, [0, 1].map(take)));
        }
        Some(pairs)
    }

    /// The items of a list. Anything else has none.
    pub(crate) fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }
}
