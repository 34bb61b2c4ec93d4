//! How fast a follower runs. Steps come in packets, at uneven times. It keeps just enough of them in
//! hand to outlast the longest recent gap, and bends its speed by a few per cent to stay there.

/// What it aims to have left, at the worst moment of the last seconds.
const MARGIN_S: f64 = 0.025;
/// That moment is remembered for between one and two of these.
const MEMORY_S: f64 = 1.0;
/// It makes up any difference from its aim in about this time.
const SETTLING_S: f64 = 0.5;
const SLOWEST: f64 = 0.9;
/// It never keeps more than this in hand, however uneven the network.
const LARGEST_BUFFER_S: f64 = 0.25;
/// Further behind than this, it runs flat out until [`CAUGHT_UP_S`] is left.
const FAR_BEHIND_S: f64 = 0.5;
const CAUGHT_UP_S: f64 = 0.05;
/// It hurries to show its own user's command within this time of hearing from the host.
const OWN_COMMAND_S: f64 = 0.04;
const SHORTEST_HURRY_S: f64 = 0.01;

/// Where a follower stands.
pub(super) struct Standing {
    /// The steps that it knows of and has not run.
    pub(super) steps: u64,
    /// How far it is into the next one, from 0 to 1.
    pub(super) frame_time: f64,
    /// The host's steps in a second.
    pub(super) rate: f64,
    /// The steps up to an answer for its user, and for how many seconds that has been here.
    pub(super) awaited: Option<(u64, f64)>,
}

pub(super) enum Pace {
    FlatOut(u64),
    /// This multiple of the host's speed.
    Even(f64),
}

pub(super) struct Buffer {
    /// The least time that it has had in hand, in the last stretch and in this one.
    lows_s: [f64; 2],
    stretch_s: f64,
    factor: f64,
}

impl Default for Buffer {
    fn default() -> Self {
        Self { lows_s: [f64::INFINITY; 2], stretch_s: 0.0, factor: 1.0 }
    }
}

impl Buffer {
    /// Books the `dt_s` since the last call, and chooses the pace from here on.
    pub(super) fn plan(&mut self, dt_s: f64, standing: Standing) -> Pace {
        let Standing { steps, frame_time, rate, awaited } = standing;
        let behind_s = (steps as f64 - 1.0) / rate;
        if behind_s > FAR_BEHIND_S {
            *self = Self::default();
            return Pace::FlatOut(steps - (CAUGHT_UP_S * rate).ceil() as u64);
        }
        // What it has gained since would have been missing at those moments too.
        self.lows_s = self.lows_s.map(|low_s| low_s - (self.factor - 1.0) * dt_s);
        self.stretch_s += dt_s;
        if self.stretch_s >= MEMORY_S {
            (self.lows_s, self.stretch_s) = ([self.lows_s[1], f64::INFINITY], 0.0);
        }
        self.lows_s[1] = self.lows_s[1].min((steps as f64 + 1.0 - frame_time) / rate);

        let low_s = self.lows_s[0].min(self.lows_s[1]);
        let excess_s = (low_s - MARGIN_S).max(behind_s - LARGEST_BUFFER_S).min(FAR_BEHIND_S);
        let hurry = awaited.map_or(0.0, |(steps, waited_s)| {
            (steps as f64 - frame_time) / rate / (OWN_COMMAND_S - waited_s).max(SHORTEST_HURRY_S)
        });
        self.factor = (1.0 + excess_s / SETTLING_S).max(SLOWEST).max(hurry);
        Pace::Even(self.factor)
    }
}
