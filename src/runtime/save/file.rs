//! The bytes of a save, and the framing that journals share with it. `docs/saves.md` describes
//! the format.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use xxhash_rust::xxh3::xxh3_64;

use super::capture::Capture;
use super::disk::replace_file;
use super::error::{LoadError, SaveError};
use super::msgpack::{decode, encode};
use super::snapshot::{Snapshot, to_save};

/// LZ4 cannot expand a block more than this, so a larger claim is refused before memory is taken.
const LARGEST_EXPANSION: u64 = 256;

/// The bytes of a file before its first record, and of a record before its body.
pub(crate) const FILE_HEAD: usize = 12;
const RECORD_HEAD: u64 = 20;

/// A kind of file: a magic number, a version, then checksummed records.
pub(crate) struct Format {
    pub(crate) name: &'static str,
    pub(crate) magic: [u8; 8],
    pub(crate) version: u32,
}

const SAVE: Format = Format { name: "save", magic: *b"SIMSAVE\x1a", version: 1 };

impl Format {
    pub(crate) fn write_header(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(&self.magic)?;
        out.write_all(&self.version.to_le_bytes())
    }

    pub(crate) fn read_header(&self, input: &mut dyn Read) -> Result<(), LoadError> {
        let mut magic = Vec::new();
        input.take(self.magic.len() as u64).read_to_end(&mut magic)?;
        if magic.is_empty() || !self.magic.starts_with(&magic) {
            return Err(LoadError::Foreign(self.name));
        }
        match u32::from_le_bytes(read_array(input)?) {
            0 => Err(LoadError::Damaged("its format version is 0".to_owned())),
            found if found > self.version => Err(LoadError::Newer { found, known: self.version }),
            _ => Ok(()),
        }
    }
}

fn read_array<const N: usize>(input: &mut dyn Read) -> Result<[u8; N], LoadError> {
    let mut bytes = [0; N];
    match input.read_exact(&mut bytes) {
        Ok(()) => Ok(bytes),
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(LoadError::CutOff),
        Err(error) => Err(error.into()),
    }
}

/// The length has a checksum of its own, so that damage to it is not taken for a cut-off file.
fn length_check(length: [u8; 8]) -> [u8; 4] {
    (xxh3_64(&length) as u32).to_le_bytes()
}

/// How many bytes the first record of `input` takes, once enough of it is there to tell.
pub(crate) fn record_length(input: &[u8]) -> Result<Option<u64>, LoadError> {
    let Some((&length, rest)) = input.split_first_chunk() else { return Ok(None) };
    match rest.first_chunk() {
        Some(&check) if check != length_check(length) => Err(checksum_mismatch()),
        check => Ok(check.map(|_| u64::from_le_bytes(length).saturating_add(RECORD_HEAD))),
    }
}

fn checksum_mismatch() -> LoadError {
    LoadError::Damaged("a checksum doesn't match".to_owned())
}

pub(crate) fn write_record(out: &mut dyn Write, record: &impl Serialize) -> io::Result<()> {
    write_body(out, &encode(record).map_err(io::Error::other)?)
}

fn write_body(out: &mut dyn Write, body: &[u8]) -> io::Result<()> {
    let length = (body.len() as u64).to_le_bytes();
    out.write_all(&[&length[..], &length_check(length), &xxh3_64(body).to_le_bytes()].concat())?;
    out.write_all(body)
}

fn decode_body<T: DeserializeOwned>(body: &[u8]) -> Result<T, LoadError> {
    decode(body).map_err(|error| LoadError::Damaged(error.into()))
}

/// Reads a record of a file that grows. After a power failure such a file may have its length but
/// not its last bytes, which then read as zeros. That counts as being cut off.
pub(crate) fn read_appended_record<T: DeserializeOwned>(
    input: &mut dyn Read,
) -> Result<T, LoadError> {
    let mut input = LastByte { input, last: None };
    match read_body(&mut input) {
        Err(LoadError::Damaged(_)) if input.last == Some(0) && has_only_zeros(&mut input)? => {
            Err(LoadError::CutOff)
        }
        body => decode_body(&body?),
    }
}

/// A reader that remembers the last byte that it gave.
struct LastByte<'a> {
    input: &'a mut dyn Read,
    last: Option<u8>,
}

impl Read for LastByte<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        self.last = buffer[..length].last().copied().or(self.last);
        Ok(length)
    }
}

fn has_only_zeros(input: &mut dyn Read) -> io::Result<bool> {
    let other = BufReader::new(input).bytes().find(|byte| !matches!(byte, Ok(0)));
    Ok(other.transpose()?.is_none())
}

/// It takes no more memory than the input really holds, whatever length the record claims.
fn read_body(input: &mut dyn Read) -> Result<Vec<u8>, LoadError> {
    let length = read_array(input)?;
    if read_array(input)? != length_check(length) {
        return Err(checksum_mismatch());
    }
    let (length, checksum) = (u64::from_le_bytes(length), u64::from_le_bytes(read_array(input)?));
    let mut body = Vec::new();
    if (input.take(length).read_to_end(&mut body)? as u64) < length {
        return Err(LoadError::CutOff);
    }
    if xxh3_64(&body) != checksum {
        return Err(checksum_mismatch());
    }
    Ok(body)
}

#[derive(Serialize, Deserialize)]
struct Body {
    parts: BTreeMap<String, Packed>,
}

#[derive(Serialize, Deserialize)]
struct Packed {
    size: u64,
    lz4: ByteBuf,
}

impl Packed {
    fn unpack(&self) -> Result<Vec<u8>, LoadError> {
        let wrong_size = || LoadError::Damaged("a part has the wrong size".to_owned());
        if self.size > self.lz4.len() as u64 * LARGEST_EXPANSION {
            return Err(wrong_size());
        }
        let bytes = lz4_flex::decompress(&self.lz4, self.size as usize)
            .map_err(|error| LoadError::Damaged(error.to_string()))?;
        if bytes.len() as u64 == self.size { Ok(bytes) } else { Err(wrong_size()) }
    }
}

fn write_save(out: &mut dyn Write, all: &mut dyn Iterator<Item = (&str, &[u8])>) -> io::Result<()> {
    let mut parts = BTreeMap::new();
    for (key, bytes) in all {
        let lz4 = ByteBuf::from(lz4_flex::compress(bytes));
        parts.insert(key.to_owned(), Packed { size: bytes.len() as u64, lz4 });
    }
    SAVE.write_header(out)?;
    write_record(out, &Body { parts })
}

impl Capture {
    /// Encodes and compresses it, and gives the bytes of a save file.
    pub fn into_save(mut self) -> Result<Vec<u8>, SaveError> {
        let (parts, mut save) = (to_save(&mut self)?, Vec::new());
        write_save(&mut save, &mut parts.iter().map(|part| (part.key, &part.bytes[..])))?;
        Ok(save)
    }
}

impl Snapshot {
    /// Compresses the snapshot, and writes it to `out` as a save.
    pub fn write_to(&self, mut out: impl Write) -> io::Result<()> {
        self.write(&mut out)
    }

    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        write_save(out, &mut self.parts.iter().map(|(key, bytes)| (&key[..], &bytes[..])))
    }

    /// Reads a save from `input`, which must hold nothing else.
    pub fn read_from(mut input: impl Read) -> Result<Self, LoadError> {
        Self::read(&mut input)
    }

    fn read(input: &mut dyn Read) -> Result<Self, LoadError> {
        SAVE.read_header(input)?;
        let body: Body = decode_body(&read_body(input)?)?;
        if input.read(&mut [0])? > 0 {
            return Err(LoadError::Damaged("it goes on past its end".to_owned()));
        }
        let mut snapshot = Self::default();
        for (key, packed) in body.parts {
            snapshot.parts.insert(key, packed.unpack()?);
        }
        Ok(snapshot)
    }

    /// Writes a save file, through a temporary file beside it that is synced and then renamed. A
    /// kill or a full disk leaves an earlier save at `path` whole. A link is followed, and a file that
    /// is replaced keeps its permissions.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), SaveError> {
        Ok(replace_file(path.as_ref(), &|out| self.write(out))?)
    }

    /// Reads a save file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, LoadError> {
        Self::read_from(BufReader::new(File::open(path)?))
    }
}
