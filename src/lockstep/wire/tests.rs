use rand_core::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::*;

struct Dice(Pcg64Mcg);

impl Dice {
    fn below(&mut self, end: usize) -> usize {
        (self.0.next_u64() % end as u64) as usize
    }

    /// A number of any length in bits.
    fn number(&mut self) -> u64 {
        self.0.next_u64() >> self.below(64)
    }

    fn text(&mut self) -> String {
        (0..self.below(6)).map(|_| ['a', '\0', 'é', '\n', '🌾'][self.below(5)]).collect()
    }

    fn texts(&mut self) -> Vec<String> {
        (0..self.below(4)).map(|_| self.text()).collect()
    }

    fn message(&mut self) -> Message {
        let [a, b, c] = [(); 3].map(|()| self.number());
        let [text, other, third] = [(); 3].map(|()| self.text());
        let (texts, flag) = (self.texts(), a % 2 == 0);
        let json = json!({ "do": text, "z": [a, -0.0, 0.1 + b as f64], "a": { "b": null } });
        match self.below(17) {
            0 => Message::Hello(Hello { name: text, model: other, parts: texts }),
            1 => Message::Bye { reason: text, is_final: flag },
            2 => Message::Ping,
            3 => Message::Chunk(Chunk { is_evidence: flag, total: b, bytes: text.into_bytes() }),
            4 => Message::World { serial: a, position: b },
            5 => Message::Steps(a),
            6 => Message::Command(json.into()),
            7 => Message::Agenda,
            8 => Message::Check,
            9 => Message::Digest(a),
            10 => {
                let [selected_speed, speed] = [a, b].map(|number| (number % 3072) as f64 / 3.0);
                Message::Time(HostTime { selected_speed, speed, holds: texts, followers: c })
            }
            11 => Message::Answer { ticket: a, result: Ok(Reply::default().with(&other, json)) },
            12 => {
                let result = Err(InputError::new(text).under(other).under(third));
                Message::Answer { ticket: a, result }
            }
            13 => Message::Request { ticket: a, json: json.to_string().into_bytes() },
            14 => Message::Reached(Reached { world: a, position: b, checked: c }),
            15 => Message::Differs { position: a, frame: b, agreed_frame: c },
            _ => Message::Finding(Finding { part: text, entity: a, field: other, text: third }),
        }
    }
}

fn body(messages: &[Message]) -> Vec<u8> {
    messages.iter().flat_map(Message::to_bytes).collect()
}

fn for_each_packet(mut check: impl FnMut(&mut Dice, Vec<Message>)) {
    for seed in 0..500 {
        let mut dice = Dice(Pcg64Mcg::seed_from_u64(seed));
        let messages = (0..=dice.below(4)).map(|_| dice.message()).collect();
        check(&mut dice, messages);
    }
}

#[test]
fn any_messages_come_back_as_they_were() {
    for_each_packet(|_, messages| {
        assert_eq!(open(&seal(body(&messages)), TO_FOLLOWER), Ok(messages))
    });
}

#[test]
fn a_packet_that_is_cut_off_or_has_a_wrong_bit_is_refused() {
    for_each_packet(|dice, messages| {
        let mut packet = seal(body(&messages));
        assert!((0..packet.len()).all(|end| open(&packet[..end], TO_FOLLOWER).is_err()));
        let at = dice.below(packet.len());
        packet[at] ^= 1 << dice.below(8);
        assert_eq!(open(&packet, TO_FOLLOWER), Err("it is damaged or cut off".to_owned()));
    });
}

#[test]
fn nonsense_under_a_right_checksum_is_refused_or_read_as_some_messages() {
    let (mut read, mut refused) = (0, 0);
    for_each_packet(|dice, messages| {
        let mut bytes = body(&messages);
        for round in 0..20 {
            if round % 3 == 0 {
                bytes = body(&messages);
            }
            let at = dice.below(bytes.len());
            match dice.below(4) {
                0 => bytes.truncate(at + 1),
                1 => drop(bytes.splice(at..at, vec![0xff; dice.below(12)])),
                _ => bytes[at] = dice.number() as u8,
            }
            match open(&seal(bytes.clone()), TO_FOLLOWER) {
                Ok(messages) => {
                    assert_eq!(open(&seal(body(&messages)), TO_FOLLOWER), Ok(messages));
                    read += 1;
                }
                Err(_) => refused += 1,
            }
        }
    });
    assert!(read > 500 && refused > 500, "{read} read and {refused} refused");
}

#[test]
fn a_refusal_names_the_limit_or_the_protocol() {
    let refusal = |bytes: Vec<u8>| open(&seal(bytes), TO_HOST).unwrap_err();
    assert_eq!(refusal(vec![3; 2 << 20]), "it is past the limit of 2 MiB");
    assert_eq!(refusal(vec![3, 3]), "it has more than 1 in one packet");
    assert_eq!(refusal(vec![1, 9]), "it is in protocol 9, not 1");
    assert_eq!(
        refusal(vec![1, 1, 0, 0, 0xff, 0xff, 0x7f]),
        "it has a list of more than 16384 texts"
    );
}
