//! The fields of a message: numbers in LEB128, and bytes, texts and lists after their length.

use crate::SimSpeed;

/// No honest list comes near this, and each entry takes far more memory than its one byte.
const LONGEST_LIST: u64 = 1 << 14;
const CUT_OFF: &str = "it is cut off";

pub(super) fn put_number(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

pub(super) fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put_number(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

pub(super) fn put_texts(out: &mut Vec<u8>, texts: &[String]) {
    put_number(out, texts.len() as u64);
    texts.iter().for_each(|text| put_bytes(out, text.as_bytes()));
}

/// The bytes that have not been read yet. No length in them is trusted.
pub(super) struct Fields<'a>(pub(super) &'a [u8]);

impl<'a> Fields<'a> {
    pub(super) fn byte(&mut self) -> Result<u8, String> {
        Ok(*self.0.split_off_first().ok_or(CUT_OFF)?)
    }

    pub(super) fn number(&mut self) -> Result<u64, String> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            if shift == 63 && byte > 1 {
                break;
            }
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err("it has a number of more than 64 bits".to_owned())
    }

    pub(super) fn flag(&mut self) -> Result<bool, String> {
        Ok(self.number()? != 0)
    }

    pub(super) fn speed(&mut self) -> Result<f64, String> {
        let speed = f64::from_bits(self.number()?);
        SimSpeed::check(speed).map(|()| speed).map_err(|error| error.to_string())
    }

    pub(super) fn bytes(&mut self) -> Result<&'a [u8], String> {
        let length = self.number()?.try_into().unwrap_or(usize::MAX);
        Ok(self.0.split_off(..length).ok_or(CUT_OFF)?)
    }

    pub(super) fn text(&mut self) -> Result<String, String> {
        Ok(str::from_utf8(self.bytes()?).or(Err("it has a text that is not UTF-8"))?.to_owned())
    }

    pub(super) fn texts(&mut self) -> Result<Vec<String>, String> {
        match self.number()? {
            length @ ..=LONGEST_LIST => (0..length).map(|_| self.text()).collect(),
            _ => Err(format!("it has a list of more than {LONGEST_LIST} texts")),
        }
    }
}
