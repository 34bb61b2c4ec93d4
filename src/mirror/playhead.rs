//! How fast the window plays the states that it has, so that it neither runs dry nor falls behind.
//!
//! All times here are wall time: the *reserve* is how long the states in hand would last.

/// Until a longer wait for a state has been seen, this is expected.
const FIRST_GAP_S: f64 = 0.03;
/// A long wait is forgotten with this half-life.
const GAP_HALF_LIFE_S: f64 = 8.0;
/// The reserve that is aimed at is the longest wait times this, and [`SPARE_S`] more.
const MARGIN: f64 = 1.15;
const SPARE_S: f64 = 0.02;
/// A reserve that is off its aim is brought back over about this time, too gently to be seen.
const SETTLES_IN_S: f64 = 1.0;
/// When the reserve runs out, movement dies away over this time instead of stopping dead.
const BRAKES_IN_S: f64 = 0.012;

#[derive(Debug)]
pub(super) struct Playhead {
    longest_gap_s: f64,
}

impl Default for Playhead {
    fn default() -> Self {
        Self { longest_gap_s: FIRST_GAP_S }
    }
}

impl Playhead {
    /// Takes the time that a running simulation needed for a state.
    pub(super) fn note_gap(&mut self, gap_s: f64) {
        self.longest_gap_s = self.longest_gap_s.max(gap_s);
    }

    /// How much of `reserve_s` a frame of `frame_s` plays. Unless more is coming, that may be all.
    pub(super) fn advance(&mut self, frame_s: f64, reserve_s: f64, more_is_coming: bool) -> f64 {
        let aim_s = MARGIN * self.longest_gap_s + SPARE_S;
        let correction = (frame_s / SETTLES_IN_S.max(4.0 * aim_s)).min(1.0);
        let excess_s = reserve_s - frame_s - aim_s;
        if !more_is_coming {
            return reserve_s.min(frame_s + correction * excess_s.max(0.0));
        }
        self.longest_gap_s *= 0.5_f64.powf(frame_s / GAP_HALF_LIFE_S);
        let most_s = reserve_s * (1.0 - (-frame_s / BRAKES_IN_S).exp());
        (frame_s + correction * excess_s).max(0.5 * frame_s).min(most_s)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FRAME_S: f64 = 1.0 / 144.0;
    const STEP_S: f64 = 1.0 / 60.0;

    /// Plays a world at 1× whose every 30th step takes `tick_s(now)`, and which then catches up.
    /// Returns each frame's share of the right speed, and its reserve.
    fn play(seconds: u32, tick_s: impl Fn(f64) -> f64) -> Vec<(f64, f64)> {
        let (mut playhead, mut reserve_s) = (Playhead::default(), 0.0);
        let (mut step, mut last_s) = (1_u32, 0.0_f64);
        let frame = |frame: u32| {
            loop {
                let begins_s = last_s.max(f64::from(step) * STEP_S);
                let ends_s = begins_s + if step % 30 == 0 { tick_s(begins_s) } else { 0.0 };
                if ends_s > f64::from(frame) * FRAME_S {
                    break;
                }
                playhead.note_gap(ends_s - last_s);
                (step, last_s, reserve_s) = (step + 1, ends_s, reserve_s + STEP_S);
            }
            let played_s = playhead.advance(FRAME_S, reserve_s, true);
            reserve_s -= played_s;
            (played_s / FRAME_S, reserve_s)
        };
        (1..=144 * seconds).map(frame).collect()
    }

    #[test]
    fn after_a_few_ticks_of_any_length_the_speed_is_even_and_the_lag_about_one_tick() {
        for tick_s in [0.0, 0.01, 0.05, 0.2, 0.4] {
            for (speed, reserve_s) in play(20, |_| tick_s).into_iter().skip(144 * 6) {
                assert!((0.8..1.2).contains(&speed), "{speed} beside ticks of {tick_s} s");
                assert!((0.0..0.07 + 1.7 * tick_s).contains(&reserve_s), "{reserve_s}, {tick_s}");
            }
        }
    }

    #[test]
    fn the_lag_shrinks_again_when_ticks_do() {
        let frames = play(70, |now_s| if now_s < 5.0 { 0.3 } else { 0.0 });
        assert!(frames[144 * 5 - 20].1 > 0.2 && frames.last().unwrap().1 < 0.06);
        assert!(frames.iter().all(|&(speed, _)| (0.0..1.5).contains(&speed)));
    }

    #[test]
    fn a_pause_plays_the_reserve_to_its_very_end_at_the_same_speed() {
        let mut playhead = Playhead::default();
        assert_eq!(playhead.advance(FRAME_S, 0.05, false), FRAME_S);
        assert_eq!(playhead.advance(FRAME_S, 0.001, false), 0.001);
    }

    #[test]
    fn a_long_frame_plays_all_but_the_usual_reserve() {
        let played_s = Playhead::default().advance(5.0, 5.2, true);
        assert!((5.1..5.19).contains(&played_s), "{played_s}");
    }
}
