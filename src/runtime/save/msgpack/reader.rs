//! Splits MessagePack into tokens. Nothing here is generic over the type that is being read, and
//! no length in the input is trusted further than the bytes that are really there.

use std::ops::Range;

use rmp::Marker;

use super::Error;

/// The deepest nesting that is read, so that a damaged file cannot overflow a thread's stack.
const DEEPEST: u32 = 192;

/// One value, or the start of a container whose items follow.
pub(super) enum Token<'a> {
    Nil,
    Bool(bool),
    Unsigned(u64),
    Signed(i64),
    F32(f32),
    F64(f64),
    Text(&'a str),
    Bytes(&'a [u8]),
    Array(u32),
    Map(u32),
    /// Its tag and data follow, as an array of two.
    Extension,
}

/// Tokens that are owed before any more of the input is read.
#[derive(Clone, Copy)]
enum Owed<'a> {
    Nothing,
    /// Bytes that the type asked for as a list of numbers.
    Numbers(&'a [u8]),
    ExtensionStart(i8, &'a [u8]),
    ExtensionTag(i8, &'a [u8]),
    ExtensionData(&'a [u8]),
}

/// The input that has not been read yet.
pub(crate) struct Reader<'a> {
    input: &'a [u8],
    owed: Owed<'a>,
    depth: u32,
}

fn cut_off() -> Error {
    Error::new(&"it ends in the middle of a value")
}

impl<'a> Reader<'a> {
    pub(crate) fn new(input: &'a [u8]) -> Self {
        Self { input, owed: Owed::Nothing, depth: 0 }
    }

    /// Reads an array, and calls `read_item` for each of its items.
    pub(crate) fn array(
        &mut self,
        read_item: &mut dyn FnMut(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Token::Array(length) = self.token()? else {
            return Err(Error::new(&"expected a list"));
        };
        self.descend()?;
        (0..length).try_for_each(|_| read_item(self))?;
        self.ascend(0)
    }

    /// Reads an array of two, whose items `read_both` reads.
    pub(crate) fn pair(
        &mut self,
        read_both: &mut dyn FnMut(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Token::Array(2) = self.token()? else { return Err(Error::new(&"expected a pair")) };
        self.descend()?;
        read_both(self)?;
        self.ascend(0)
    }

    /// Enters a container.
    pub(super) fn descend(&mut self) -> Result<(), Error> {
        self.depth += 1;
        if self.depth > DEEPEST { Err(Error::new(&"depth limit exceeded")) } else { Ok(()) }
    }

    /// Leaves a container, of which the type left `unread` items.
    pub(super) fn ascend(&mut self, unread: u32) -> Result<(), Error> {
        self.depth -= 1;
        match unread {
            0 => Ok(()),
            _ => Err(Error::new(&format_args!("a list has {unread} more items than expected"))),
        }
    }

    /// Skips the next value if it is `marker` alone, and returns whether it was.
    pub(super) fn skip_if(&mut self, marker: Marker) -> bool {
        let found =
            matches!(self.owed, Owed::Nothing) && self.input.first() == Some(&marker.to_u8());
        self.input = &self.input[usize::from(found)..];
        found
    }

    /// Begins an enum, and returns whether its variant has data: whether it is a map of one entry
    /// and not a bare name.
    pub(super) fn begin_variant(&mut self) -> Result<bool, Error> {
        let before = (self.input, self.owed);
        match self.token()? {
            Token::Map(1) => Ok(true),
            Token::Map(_) => Err(Error::new(&"a variant should be a map of one entry")),
            _ => {
                (self.input, self.owed) = before;
                Ok(false)
            }
        }
    }

    /// A number of 128 bits is written as 16 bytes. Smaller ones are taken too.
    pub(super) fn wide_number(&mut self) -> Result<i128, Error> {
        match self.token()? {
            Token::Unsigned(number) => Ok(number.into()),
            Token::Signed(number) => Ok(number.into()),
            Token::Bytes(bytes) if let Ok(bytes) = bytes.try_into() => {
                Ok(i128::from_be_bytes(bytes))
            }
            _ => Err(Error::new(&"expected a whole number")),
        }
    }

    /// The next token. With `bytes_as_list`, bytes arrive as an array of numbers.
    pub(super) fn token_for(&mut self, bytes_as_list: bool) -> Result<Token<'a>, Error> {
        match self.token()? {
            Token::Bytes(bytes) if bytes_as_list => {
                self.owe_numbers(bytes);
                Ok(Token::Array(bytes.len() as u32))
            }
            token => Ok(token),
        }
    }

    fn owe_numbers(&mut self, numbers: &'a [u8]) {
        self.owed = if numbers.is_empty() { Owed::Nothing } else { Owed::Numbers(numbers) };
    }

    pub(super) fn token(&mut self) -> Result<Token<'a>, Error> {
        match std::mem::replace(&mut self.owed, Owed::Nothing) {
            Owed::Nothing => self.parse(),
            Owed::Numbers(numbers) => {
                self.owe_numbers(&numbers[1..]);
                Ok(Token::Unsigned(numbers[0].into()))
            }
            Owed::ExtensionStart(tag, data) => {
                self.owed = Owed::ExtensionTag(tag, data);
                Ok(Token::Array(2))
            }
            Owed::ExtensionTag(tag, data) => {
                self.owed = Owed::ExtensionData(data);
                Ok(Token::Signed(tag.into()))
            }
            Owed::ExtensionData(data) => Ok(Token::Bytes(data)),
        }
    }

    fn parse(&mut self) -> Result<Token<'a>, Error> {
        let [marker] = self.fixed()?;
        Ok(match Marker::from_u8(marker) {
            Marker::Null => Token::Nil,
            Marker::True => Token::Bool(true),
            Marker::False => Token::Bool(false),
            Marker::FixPos(number) => Token::Unsigned(number.into()),
            Marker::U8 => Token::Unsigned(self.length::<1>()?.into()),
            Marker::U16 => Token::Unsigned(self.length::<2>()?.into()),
            Marker::U32 => Token::Unsigned(self.length::<4>()?.into()),
            Marker::U64 => Token::Unsigned(u64::from_be_bytes(self.fixed()?)),
            Marker::FixNeg(number) => Token::Signed(number.into()),
            Marker::I8 => Token::Signed(i8::from_be_bytes(self.fixed()?).into()),
            Marker::I16 => Token::Signed(i16::from_be_bytes(self.fixed()?).into()),
            Marker::I32 => Token::Signed(i32::from_be_bytes(self.fixed()?).into()),
            Marker::I64 => Token::Signed(i64::from_be_bytes(self.fixed()?)),
            Marker::F32 => Token::F32(f32::from_be_bytes(self.fixed()?)),
            Marker::F64 => Token::F64(f64::from_be_bytes(self.fixed()?)),
            Marker::FixStr(length) => text(self.take(length.into())?),
            Marker::Str8 => text(self.counted::<1>()?),
            Marker::Str16 => text(self.counted::<2>()?),
            Marker::Str32 => text(self.counted::<4>()?),
            Marker::Bin8 => Token::Bytes(self.counted::<1>()?),
            Marker::Bin16 => Token::Bytes(self.counted::<2>()?),
            Marker::Bin32 => Token::Bytes(self.counted::<4>()?),
            Marker::FixArray(length) => Token::Array(length.into()),
            Marker::Array16 => Token::Array(self.length::<2>()?),
            Marker::Array32 => Token::Array(self.length::<4>()?),
            Marker::FixMap(length) => Token::Map(length.into()),
            Marker::Map16 => Token::Map(self.length::<2>()?),
            Marker::Map32 => Token::Map(self.length::<4>()?),
            Marker::FixExt1 => self.extension(1)?,
            Marker::FixExt2 => self.extension(2)?,
            Marker::FixExt4 => self.extension(4)?,
            Marker::FixExt8 => self.extension(8)?,
            Marker::FixExt16 => self.extension(16)?,
            Marker::Ext8 => self.length::<1>().and_then(|size| self.extension(size))?,
            Marker::Ext16 => self.length::<2>().and_then(|size| self.extension(size))?,
            Marker::Ext32 => self.length::<4>().and_then(|size| self.extension(size))?,
            Marker::Reserved => return Err(Error::new(&"it has a byte that starts no value")),
        })
    }

    fn extension(&mut self, size: u32) -> Result<Token<'a>, Error> {
        let tag = i8::from_be_bytes(self.fixed()?);
        self.owed = Owed::ExtensionStart(tag, self.take(size)?);
        Ok(Token::Extension)
    }

    fn take(&mut self, size: u32) -> Result<&'a [u8], Error> {
        self.input.split_off(..size as usize).ok_or_else(cut_off)
    }

    fn fixed<const SIZE: usize>(&mut self) -> Result<[u8; SIZE], Error> {
        let (bytes, rest) = self.input.split_first_chunk().ok_or_else(cut_off)?;
        self.input = rest;
        Ok(*bytes)
    }

    /// A big-endian number of up to four bytes.
    fn length<const SIZE: usize>(&mut self) -> Result<u32, Error> {
        Ok(self.fixed::<SIZE>()?.iter().fold(0, |high, &low| high << 8 | u32::from(low)))
    }

    /// Bytes that follow their count, which takes `SIZE` bytes itself.
    fn counted<const SIZE: usize>(&mut self) -> Result<&'a [u8], Error> {
        let size = self.length::<SIZE>()?;
        self.take(size)
    }
}

/// Where `bytes` has long runs of raw bytes, in order. It gives up where there have been none for a
/// long while, so that a list of small values costs next to nothing.
pub(crate) fn long_byte_runs(bytes: &[u8]) -> Vec<Range<usize>> {
    const LONG: usize = 1024;
    const PATIENCE: u32 = 4096;
    let (mut reader, mut runs, mut patience) = (Reader::new(bytes), Vec::new(), PATIENCE);
    while patience > 0
        && let Ok(token) = reader.token()
    {
        patience -= 1;
        if let Token::Bytes(run) = token
            && run.len() >= LONG
        {
            let end = bytes.len() - reader.input.len();
            runs.push(end - run.len()..end);
            patience = patience.saturating_add(PATIENCE);
        }
    }
    runs
}

/// Text that is not UTF-8 is offered to the type as bytes.
fn text(bytes: &[u8]) -> Token<'_> {
    str::from_utf8(bytes).map_or(Token::Bytes(bytes), Token::Text)
}
