//! Seeded stations with every tile and kind in any place, and edits of every sort.

use bevy_simloop::{Random, SimRng};
use serde_json::{Value, json};

const SIZE: [u64; 3] = [18, 5, 2];
pub const NAMES: u64 = 60;
const GASES: [&str; 7] = ["n2", "o2", "o2", "co2", "ch4", "h2", "pollutant"];

pub struct Designer {
    pub random: SimRng,
    /// Whether some amounts are 0, 1e-30 or 1e30.
    extreme: bool,
    /// Whether it has finite flow, walls that pass heat, radiators, pumps that stall and reserves.
    detailed: bool,
    /// The cells that most things go to, so that they meet.
    busy: Vec<[u64; 3]>,
}

impl Designer {
    pub fn new(seed: u64, extreme: bool) -> Self {
        let random = Random::new(seed).stream("design").clone();
        let mut this = Self { random, extreme, detailed: false, busy: Vec::new() };
        this.busy = (0..10).map(|_| this.anywhere()).collect();
        this
    }

    pub fn detailed(self, detailed: bool) -> Self {
        Self { detailed, ..self }
    }

    pub fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.random.below(from.len() as u64) as usize]
    }

    pub fn one_in(&mut self, odds: u64) -> bool {
        self.random.below(odds) == 0
    }

    pub fn anywhere(&mut self) -> [u64; 3] {
        SIZE.map(|span| self.random.below(span))
    }

    fn pos(&mut self) -> [u64; 3] {
        if self.one_in(4) { self.anywhere() } else { self.pick(&self.busy.clone()) }
    }

    fn amount(&mut self, most: f64) -> f64 {
        match self.extreme && self.one_in(4) {
            true => self.pick(&[0.0, 1e-30, 1e-13, 1e13, 1e30]),
            false => most * self.random.unit(),
        }
    }

    fn tile(&mut self) -> char {
        if self.one_in(40) { ' ' } else { self.pick(b"........HH##DO").into() }
    }

    fn air(&mut self, most_kpa: f64) -> Value {
        let mix = json!({ self.pick(&GASES): 1, self.pick(&GASES): 2 });
        let (kpa, kelvin) = (self.amount(most_kpa).min(1e13), 100.0 + self.amount(800.0).min(1e13));
        json!({ "pressure_kpa": kpa, "temperature_k": kelvin, "mix": mix })
    }

    /// A short line from a busy cell.
    fn line(&mut self) -> Value {
        let from = self.pos();
        let to = [(from[0] + self.random.below(3)).min(SIZE[0] - 1), from[1], from[2]];
        json!({ "from": from, "to": to })
    }

    fn thing(&mut self, name: u64) -> Value {
        let (watts, rate, kpa) = (self.amount(3000.0), self.amount(3000.0), self.amount(300.0));
        let joules = self.amount(1e5);
        let mut thing = match self.random.below(20) {
            0 => json!({ "kind": "sensor", "reads": self.pick(&["cell", "pipe"]) }),
            1 => json!({ "kind": "leak", "area_m2": self.amount(0.01) }),
            2..=4 => {
                json!({ "kind": self.pick(&["generator", "generator", "solar", "turbine"]), "watts": watts })
            }
            5 | 6 => json!({ "kind": "load", "watts": watts, "priority": self.random.below(3) }),
            7 => {
                json!({ "kind": "battery", "capacity_j": joules, "charge_j": joules * self.random.unit(), "efficiency": self.amount(1.0).min(1.0), "max_w": watts })
            }
            8 => json!({ "kind": "transformer", "max_w": watts }),
            9 | 10 => json!({ "kind": "tank", "volume_l": rate.min(1e13), "air": self.air(1e5) }),
            11 => json!({ "kind": "pump", "litres_per_s": rate }),
            12 => json!({ "kind": "valve", "open": !self.one_in(4) }),
            13 => json!({ "kind": "regulator", "target_kpa": kpa }),
            14 => json!({ "kind": "vent", "litres_per_s": rate, "target_kpa": kpa }),
            15 => json!({ "kind": "scrubber", "litres_per_s": rate, "gases": [self.pick(&GASES)] }),
            16 => json!({ "kind": "recycler", "mol_per_s": self.amount(50.0) }),
            17 => json!({ "kind": "cooler", "cooling_w": joules, "target_k": kpa }),
            18 => json!({ "kind": "crew", "o2_mol_per_s": self.amount(50.0) }),
            _ => json!({ "kind": "food", "shelf_life_s": joules.max(1e-29) }),
        };
        match thing["kind"].as_str().filter(|_| self.detailed) {
            Some("battery") => thing["reserve"] = self.pick(&[-1, 0, 1, 2]).into(),
            Some("pump") => thing["max_kpa"] = self.amount(1e5).into(),
            Some("food" | "solar") => {
                thing =
                    json!({ "kind": "radiator", "area_m2": self.amount(100.0), "w_per_m2_k": kpa });
            }
            _ => {}
        }
        let is = |kinds: &[&str]| kinds.iter().any(|&kind| thing["kind"] == kind);
        let has_two_ends = is(&["transformer", "pump", "valve", "regulator"]);
        if is(&["pump", "valve", "regulator", "vent", "scrubber", "cooler"]) && self.one_in(2) {
            thing["watts"] = (watts / 10.0).into();
        }
        for key in if has_two_ends { &["from", "to"][..] } else { &["at"] } {
            thing[key] = json!(self.pos());
        }
        thing["name"] = format!("t{name}").into();
        thing
    }

    /// A command, which may name a thing that is missing, taken or of the wrong kind.
    pub fn edit(&mut self) -> Value {
        let (at, number) = (self.pos(), self.random.below(NAMES));
        let name = format!("t{number}");
        let (command, mut keys) = match self.random.below(16) {
            0..=2 => ("set-tile", json!({ "at": at, "tile": self.tile() })),
            3 => (
                "add-gas",
                json!({ "at": at, "moles": { self.pick(&GASES): self.amount(300.0) }, "temperature_k": self.amount(1000.0) }),
            ),
            4 => (self.pick(&["ignite", "cut-cable", "cut-pipe"]), json!({ "at": at })),
            5 => ("cut-pipe", json!({ "at": at })),
            6 => ("lay-pipe", self.line()),
            7 => ("lay-cable", self.line()),
            8 => ("lay-cable", json!({ "from": at, "rating_w": self.amount(1000.0) })),
            9 => ("remove", json!({ "name": name })),
            10 => ("set", json!({ "name": name, "on": !self.one_in(3) })),
            11 => ("set", json!({ "name": name, self.pick(&["at", "from", "to"]): at })),
            12 => (
                "set",
                json!({ "name": name, self.pick(&["watts", "volume_l", "charge_j"]): self.amount(2000.0) }),
            ),
            _ => ("spawn", self.thing(number)),
        };
        keys["do"] = command.into();
        keys
    }

    /// A scenario's keys. All its things are named.
    pub fn station(&mut self) -> Value {
        let mut layout = vec![String::new(); SIZE[2] as usize];
        for deck in &mut layout {
            for y in 0..SIZE[1] {
                let is_hull = |x| x % (SIZE[0] - 1) == 0 || y % (SIZE[1] - 1) == 0;
                deck.extend((0..SIZE[0]).map(|x| if is_hull(x) { '#' } else { self.tile() }));
                deck.push('\n');
            }
        }
        let mut station = json!({ "layout": layout, "day_s": 13 });
        if self.one_in(2) {
            station["outside"] = self.air(150.0);
        }
        if self.detailed {
            station["flow"] = "finite".into();
            let emissivity = self.amount(1.0).min(1.0);
            station["walls"] =
                json!({ "w_per_m2_k": self.amount(100.0), "emissivity": emissivity });
        }
        json!({
            "station": station,
            "fill": (0..4).map(|_| json!({ "from": self.pos(), "to": self.pos(), "air": self.air(300.0) })).collect::<Value>(),
            "cable": (0..20).map(|_| self.line()).collect::<Value>(),
            "pipe": (0..20).map(|_| self.line()).collect::<Value>(),
            "thing": (0..NAMES - 10).map(|name| self.thing(name)).collect::<Value>(),
        })
    }
}

/// A scenario's keys as its text.
pub fn to_toml(keys: &Value) -> String {
    toml::to_string(&toml_value(keys)).unwrap()
}

/// With the `arbitrary_precision` of `serde_json`, serde would write each number as a table.
fn toml_value(value: &Value) -> toml::Value {
    match value {
        Value::Number(number) => {
            number.as_i64().map_or_else(|| number.as_f64().unwrap().into(), toml::Value::from)
        }
        Value::Array(items) => toml::Value::Array(items.iter().map(toml_value).collect()),
        Value::Object(keys) => toml::Value::Table(
            keys.iter().map(|(key, value)| (key.clone(), toml_value(value))).collect(),
        ),
        other => toml::Value::try_from(other).unwrap(),
    }
}
