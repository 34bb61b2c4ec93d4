//! Steps, commands, seeks, branches and loads in any order give what a straight run does.

use std::time::Duration;

use bevy_ecs::prelude::*;
use bevy_simloop::commands::{Branch, Pause, Release, Reset, Seek};
use bevy_simloop::prelude::*;
use bevy_simloop::{Harness, History, HistoryAppExt, HistoryPlugin, Player, StateHash, every};

use super::order;
use crate::farm::{self, Sow};
use crate::player::{fed, record};

/// One thing that has happened to a world.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Event {
    Step,
    Sow(u32),
    Release,
    Load(usize),
    Reset,
}

impl Event {
    fn begins_span(self) -> bool {
        matches!(self, Self::Load(_) | Self::Reset)
    }
}

/// A paused farm with a system that sends commands and one that fails now and then.
fn eventful() -> Harness {
    fn hail(clock: Res<SimClock>) {
        assert!(clock.step() % 50 < 46, "hail");
    }
    let sends = |sender: Res<CommandSender>| sender.send(Sow { count: 1 }).unwrap();
    let mut sim = farm::fallow();
    sim.add_systems(GameSimulation, (sends.run_if(every(17, 3)), hail));
    order(&mut sim, Sow { count: 6 });
    order(&mut sim, Pause);
    sim
}

/// Returns false if a command is refused.
fn happen(sim: &mut Harness, events: &[Event], saves: &[Vec<u8>]) -> bool {
    events.chunk_by(|a, b| [*a, *b] == [Event::Step; 2]).all(|same| {
        let done = match same[0] {
            Event::Step => sim.run_steps(same.len() as u64).is_ok(),
            Event::Sow(count) => sim.world_mut().apply_command(Sow { count }).is_ok(),
            Event::Release => sim.world_mut().apply_command(Release::new("hail")).is_ok(),
            Event::Load(save) => farm::load(sim, &saves[save]).is_ok(),
            Event::Reset => sim.world_mut().apply_command(Reset).is_ok(),
        };
        sim.frame(Duration::ZERO);
        done
    })
}

/// The hash of a run with no history.
fn straight(events: &[Event], saves: &[Vec<u8>]) -> StateHash {
    let mut sim = eventful();
    assert!(happen(sim.finish_loading(), events, saves));
    sim.hash()
}

/// How many of `events` a world shows that is `steps` steps into the span at `index`.
fn shown_at(events: &[Event], index: usize, steps: u64) -> usize {
    let (mut span, mut step) = (0, 0);
    let is_shown = |event: &&Event| {
        span += usize::from(event.begins_span());
        step += u64::from(span == index && **event == Event::Step);
        span <= index && step <= steps
    };
    events.iter().take_while(is_shown).count()
}

fn mix(seed: u64, saves: &mut Vec<Vec<u8>>) {
    let mut random = Random::new(seed).stream("history").clone();
    let mut sim = eventful();
    let budget = if seed.is_multiple_of(2) { 1 << 20 } else { 40_000 };
    sim.add_plugins(HistoryPlugin::with_budget(budget).keyframe_every(5 + random.below(30)));
    let (recording, wire) = record(sim.finish_loading(), 13);
    // All that leads to the present, and how much of that the world shows.
    let (mut events, mut shown) = (Vec::<Event>::new(), 0_usize);
    for turn in 0..40 {
        let spans: Vec<_> = sim.get::<History>().spans().collect();
        match random.below(12) {
            0..=3 => {
                let mut steps = 1 + random.below(40);
                happen(&mut sim, &vec![Event::Step; steps as usize], saves);
                // A load at the frame where the steps end is played only with the next.
                while steps > 0
                    || events
                        .get(shown)
                        .is_some_and(|&next| next != Event::Step && !next.begins_span())
                {
                    events.extend((shown == events.len()).then_some(Event::Step));
                    steps -= u64::from(events[shown] == Event::Step);
                    shown += 1;
                }
            }
            4..=7 => {
                let index = random.below(spans.len() as u64) as usize;
                let span = spans[index];
                let frame = span.from + random.below(span.to - span.from + 1);
                sim.seek(Seek::new(frame).in_span(span.id)).unwrap();
                // The oldest spans and frames may have been forgotten, so they count from the end.
                let index = events.iter().filter(|event| event.begins_span()).count() + 1 + index
                    - spans.len();
                let start = if index == 0 { 0 } else { shown_at(&events, index - 1, u64::MAX) };
                let all = &events[start..shown_at(&events, index, u64::MAX)];
                let length = all.iter().filter(|&&event| event == Event::Step).count() as u64;
                shown = shown_at(&events, index, length - (span.to - frame));
            }
            8 => {
                order(&mut sim, Branch);
                events.truncate(shown);
                saves.push(farm::save(&sim));
            }
            _ => {
                let event = match random.below(8) {
                    0 => Event::Reset,
                    1 | 2 => Event::Load(random.below(saves.len() as u64) as usize),
                    3 | 4 => Event::Release,
                    _ => Event::Sow(random.below(4) as u32),
                };
                if happen(&mut sim, &[event], saves) {
                    events.truncate(shown);
                    events.push(event);
                    shown += 1;
                }
            }
        }
        let history = sim.get::<History>();
        assert!(history.bytes() <= budget && history.error().is_none(), "seed {seed}: {history:?}");
        assert_eq!(history.is_in_past(), shown < events.len(), "seed {seed}, turn {turn}");
        if turn % 2 == 1 || history.is_in_past() {
            assert_eq!(sim.hash(), straight(&events[..shown], saves), "seed {seed}, turn {turn}");
        }
    }
    recording.finish(sim.world_mut()).unwrap();
    let mut again = fed(eventful(), &wire.take());
    assert!(Player::play(&mut again, u64::MAX).unwrap().complete, "seed {seed}");
    assert_eq!(again.hash(), sim.hash(), "seed {seed}");
}

#[test]
fn any_mix_agrees_with_a_straight_run_and_its_journal_replays() {
    let seeds = std::env::var("HISTORY_SEEDS").map_or(6, |count| count.parse().unwrap());
    for seed in 0..seeds {
        mix(seed, &mut vec![farm::save(&farm::grown(70))]);
    }
}
