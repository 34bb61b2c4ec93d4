//! The messages between a host and a follower, and their bytes.
//!
//! A packet is one message of a transport. It holds whole messages and ends in their CRC-32, so one
//! that is damaged or cut off is refused before any of it is used.
//!
//! A *position* counts the steps of the host's stream. Unlike the frame index, it never goes back.

mod fields;
#[cfg(test)]
mod tests;

use serde_json::{Value, json};

use crate::runtime::save::msgpack::{decode, encode};
use crate::{AnyCommand, CommandResult, InputError, Reply};
use fields::{Fields, put_bytes, put_number, put_texts};

/// Raise this with every change to the bytes or the meaning of a message.
const PROTOCOL: u64 = 1;

/// The most bytes in a follower's command, as JSON.
pub(super) const LARGEST_COMMAND: usize = 1 << 20;
/// The most commands of one follower that may wait for their answer.
pub(super) const MOST_WAITING: usize = 1024;
pub(super) const MOST_WAITING_BYTES: usize = 16 << 20;
/// The most bytes in a save that a follower takes.
pub(super) const LARGEST_SAVE: u64 = 4 << 30;
/// The most characters in a follower's name.
pub(super) const LONGEST_NAME: usize = 40;

/// How much a packet may hold.
#[derive(Clone, Copy)]
pub(super) struct PacketLimit {
    pub(super) bytes: usize,
    pub(super) messages: usize,
}

pub(super) const TO_HOST: PacketLimit = PacketLimit { bytes: 2 << 20, messages: 1 };
pub(super) const TO_FOLLOWER: PacketLimit = PacketLimit { bytes: 64 << 20, messages: 1 << 20 };

/// What a program must share with another to follow it.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Hello {
    /// The follower's name, or from the host the one that it gives a follower that has none.
    pub(super) name: String,
    pub(super) model: String,
    /// The keys of its saved parts.
    pub(super) parts: Vec<String>,
}

/// How the host's time goes.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct HostTime {
    pub(super) selected_speed: f64,
    /// The speed that it reaches, which is less while something limits it.
    pub(super) speed: f64,
    pub(super) holds: Vec<String>,
    pub(super) followers: u64,
}

/// How far a follower is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Reached {
    /// The serial number of the last world that it has loaded.
    pub(super) world: u64,
    pub(super) position: u64,
    /// Every check before this position has been compared.
    pub(super) checked: u64,
}

/// The first difference between two states.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Finding {
    pub(super) part: String,
    /// The entity's id, or 0.
    pub(super) entity: u64,
    pub(super) field: String,
    pub(super) text: String,
}

/// A piece of a save.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Chunk {
    /// Whether the save is a state that has differed, and not a world to load.
    pub(super) is_evidence: bool,
    pub(super) total: u64,
    pub(super) bytes: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Message {
    // From either side.
    Hello(Hello),
    Bye {
        reason: String,
        is_final: bool,
    },
    Ping,
    Chunk(Chunk),

    // From the host.
    /// The stream starts anew, from a save whose chunks come next.
    World {
        serial: u64,
        position: u64,
    },
    Steps(u64),
    Command(AnyCommand),
    /// The agenda's next commands were applied here.
    Agenda,
    /// The state was taken here. Its digest follows before the next check.
    Check,
    Digest(u64),
    Time(HostTime),
    Answer {
        ticket: u64,
        result: CommandResult,
    },

    // From a follower.
    Request {
        ticket: u64,
        json: Vec<u8>,
    },
    Reached(Reached),
    Differs {
        position: u64,
        frame: u64,
        agreed_frame: u64,
    },
    Finding(Finding),
}

impl Message {
    /// Appends its bytes: a tag, and then its fields.
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        let mut head = |tag: u8, numbers: &[u64]| {
            out.push(tag);
            numbers.iter().for_each(|&number| put_number(out, number));
        };
        match self {
            Self::Hello(Hello { name, model, parts }) => {
                head(1, &[PROTOCOL]);
                [name, model].iter().for_each(|text| put_bytes(out, text.as_bytes()));
                put_texts(out, parts);
            }
            Self::Bye { reason, is_final } => {
                head(2, &[(*is_final).into()]);
                put_bytes(out, reason.as_bytes());
            }
            Self::Ping => head(3, &[]),
            Self::Chunk(Chunk { is_evidence, total, bytes }) => {
                head(4, &[(*is_evidence).into(), *total]);
                put_bytes(out, bytes);
            }
            Self::World { serial, position } => head(5, &[*serial, *position]),
            Self::Steps(steps) => head(6, &[*steps]),
            Self::Command(command) => {
                head(7, &[]);
                // These are the bytes that a journal has for it. Any JSON can be written so.
                put_bytes(out, &encode(command).unwrap_or_default());
            }
            Self::Agenda => head(8, &[]),
            Self::Check => head(9, &[]),
            Self::Digest(digest) => head(10, &[*digest]),
            Self::Time(HostTime { selected_speed, speed, holds, followers }) => {
                head(11, &[selected_speed.to_bits(), speed.to_bits(), *followers]);
                put_texts(out, holds);
            }
            Self::Answer { ticket, result: Ok(reply) } => {
                head(12, &[*ticket]);
                put_bytes(out, json!(reply).to_string().as_bytes());
            }
            Self::Answer { ticket, result: Err(error) } => {
                head(13, &[*ticket]);
                put_texts(out, error.path());
                put_bytes(out, error.cause().as_bytes());
            }
            Self::Request { ticket, json } => {
                head(14, &[*ticket]);
                put_bytes(out, json);
            }
            Self::Reached(Reached { world, position, checked }) => {
                head(15, &[*world, *position, *checked]);
            }
            Self::Differs { position, frame, agreed_frame } => {
                head(16, &[*position, *frame, *agreed_frame]);
            }
            Self::Finding(Finding { part, entity, field, text }) => {
                head(17, &[*entity]);
                [part, field, text].iter().for_each(|text| put_bytes(out, text.as_bytes()));
            }
        }
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(&mut bytes);
        bytes
    }

    fn read(fields: &mut Fields) -> Result<Self, String> {
        Ok(match fields.byte()? {
            1 => match fields.number()? {
                PROTOCOL => Self::Hello(Hello {
                    name: fields.text()?,
                    model: fields.text()?,
                    parts: fields.texts()?,
                }),
                other => return Err(format!("it is in protocol {other}, not {PROTOCOL}")),
            },
            2 => Self::Bye { is_final: fields.flag()?, reason: fields.text()? },
            3 => Self::Ping,
            4 => Self::Chunk(Chunk {
                is_evidence: fields.flag()?,
                total: fields.number()?,
                bytes: fields.bytes()?.to_vec(),
            }),
            5 => Self::World { serial: fields.number()?, position: fields.number()? },
            6 => Self::Steps(fields.number()?),
            7 => Self::Command(decode(fields.bytes()?)?),
            8 => Self::Agenda,
            9 => Self::Check,
            10 => Self::Digest(fields.number()?),
            11 => Self::Time(HostTime {
                selected_speed: fields.speed()?,
                speed: fields.speed()?,
                followers: fields.number()?,
                holds: fields.texts()?,
            }),
            12 => Self::Answer { ticket: fields.number()?, result: Ok(reply(fields.bytes()?)?) },
            13 => {
                let (ticket, path, cause) = (fields.number()?, fields.texts()?, fields.text()?);
                let error = path.iter().rfold(InputError::new(cause), InputError::under);
                Self::Answer { ticket, result: Err(error) }
            }
            14 => Self::Request { ticket: fields.number()?, json: fields.bytes()?.to_vec() },
            15 => Self::Reached(Reached {
                world: fields.number()?,
                position: fields.number()?,
                checked: fields.number()?,
            }),
            16 => Self::Differs {
                position: fields.number()?,
                frame: fields.number()?,
                agreed_frame: fields.number()?,
            },
            17 => Self::Finding(Finding {
                entity: fields.number()?,
                part: fields.text()?,
                field: fields.text()?,
                text: fields.text()?,
            }),
            tag => return Err(format!("it has the unknown tag {tag}")),
        })
    }
}

fn reply(json: &[u8]) -> Result<Reply, String> {
    match serde_json::from_slice(json) {
        Ok(Value::Object(keys)) => Ok(keys
            .into_iter()
            .fold(Reply::default(), |reply, (key, value)| reply.with(&key, value))),
        _ => Err("its reply is no JSON object".to_owned()),
    }
}

/// Makes a packet of the bytes of whole messages.
pub(super) fn seal(mut messages: Vec<u8>) -> Vec<u8> {
    messages.extend(crc32fast::hash(&messages).to_le_bytes());
    messages
}

/// The messages of a packet, or what is wrong with it.
pub(super) fn open(packet: &[u8], limit: PacketLimit) -> Result<Vec<Message>, String> {
    if packet.len() > limit.bytes {
        return Err(format!("it is past the limit of {} MiB", limit.bytes >> 20));
    }
    let is_whole = |(body, sum): &(&[u8], &[u8; 4])| {
        !body.is_empty() && crc32fast::hash(body).to_le_bytes() == **sum
    };
    let (body, _) = packet.split_last_chunk().filter(is_whole).ok_or("it is damaged or cut off")?;
    let (mut fields, mut messages) = (Fields(body), Vec::new());
    while !fields.0.is_empty() {
        if messages.len() == limit.messages {
            return Err(format!("it has more than {} in one packet", limit.messages));
        }
        messages.push(Message::read(&mut fields)?);
    }
    Ok(messages)
}

/// The other side's words, fit for one line of a log.
pub(super) fn one_line(text: &str, most: usize) -> String {
    text.chars().take(most).map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
}
