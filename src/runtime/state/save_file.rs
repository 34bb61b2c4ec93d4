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

use super::snapshot::{LoadError, SaveError, Snapshot};

/// LZ4 cannot expand a block more than this, so a larger claim is refused before memory is taken.
const LARGEST_EXPANSION: u64 = 256;

/// The deepest nesting that is read. The decoder's own limit of 1,024 can overflow a thread's stack.
const DEEPEST: usize = 192;

/// Reads MessagePack that came from a file.
pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let mut decoder = rmp_serde::Deserializer::from_read_ref(bytes);
    // It refuses the level that uses up its allowance.
    decoder.set_max_depth(DEEPEST + 1);
    T::deserialize(&mut decoder).map_err(|error| error.to_string())
}

/// A kind of file: a magic number, a version, then checksummed records.
pub(super) struct Format {
    pub(super) name: &'static str,
    pub(super) magic: [u8; 8],
    pub(super) version: u32,
}

const SAVE: Format = Format { name: "save", magic: *b"SIMSAVE\x1a", version: 1 };

impl Format {
    pub(super) fn write_header(&self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(&self.magic)?;
        out.write_all(&self.version.to_le_bytes())
    }

    pub(super) fn read_header(&self, input: &mut impl Read) -> Result<(), LoadError> {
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

fn read_array<const N: usize>(input: &mut impl Read) -> Result<[u8; N], LoadError> {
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

pub(super) fn write_record(out: &mut impl Write, record: &impl Serialize) -> io::Result<()> {
    let body = rmp_serde::to_vec_named(record).map_err(io::Error::other)?;
    let length = (body.len() as u64).to_le_bytes();
    out.write_all(&[&length[..], &length_check(length), &xxh3_64(&body).to_le_bytes()].concat())?;
    out.write_all(&body)
}

/// Takes no more memory than the input really holds.
pub(super) fn read_record<T: DeserializeOwned>(input: &mut impl Read) -> Result<T, LoadError> {
    let mismatch = || LoadError::Damaged("a checksum doesn't match".to_owned());
    let length = read_array(input)?;
    if read_array(input)? != length_check(length) {
        return Err(mismatch());
    }
    let (length, checksum) = (u64::from_le_bytes(length), u64::from_le_bytes(read_array(input)?));
    let mut body = Vec::new();
    if (input.take(length).read_to_end(&mut body)? as u64) < length {
        return Err(LoadError::CutOff);
    }
    if xxh3_64(&body) != checksum {
        return Err(mismatch());
    }
    decode(&body).map_err(LoadError::Damaged)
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

impl Snapshot {
    /// Compresses the snapshot, and writes it to `out` as a save.
    pub fn write_to(&self, mut out: impl Write) -> io::Result<()> {
        let pack = |bytes: &[u8]| Packed {
            size: bytes.len() as u64,
            lz4: ByteBuf::from(lz4_flex::compress(bytes)),
        };
        let parts = self.parts.iter().map(|(key, bytes)| (key.clone(), pack(bytes))).collect();
        SAVE.write_header(&mut out)?;
        write_record(&mut out, &Body { parts })
    }

    /// Reads a save from `input`, which must hold nothing else.
    pub fn read_from(mut input: impl Read) -> Result<Self, LoadError> {
        SAVE.read_header(&mut input)?;
        let body: Body = read_record(&mut input)?;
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
    /// kill or a full disk leaves an earlier save at `path` whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), SaveError> {
        let path = std::path::absolute(path)?;
        let folder = path.parent().unwrap_or(&path);
        let mut file = tempfile::Builder::new()
            .prefix(".simsave-")
            // Unlike the default, this gives the file the permissions of any other new one.
            .make_in(folder, |path| File::create_new(path))?;
        self.write_to(&mut file)?;
        file.as_file().sync_all()?;
        file.persist(&path).map_err(|error| error.error)?;
        // The rename lasts only once the folder is synced too.
        #[cfg(unix)]
        File::open(folder)?.sync_all()?;
        Ok(())
    }

    /// Reads a save file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, LoadError> {
        Self::read_from(BufReader::new(File::open(path)?))
    }
}
