//! What the history costs on the large station that is lived in: throughput, stops, seeks and memory.
//!
//! Words after `--` choose among the scenes `busy` and `still`, and among `throughput`, `seeks`, `stops`
//! and `long`. In the busy station loads switch and the crew walk. In the still one they don't, so its
//! ticks are shorter and the same costs weigh more.

#[path = "scenes/data.rs"]
pub mod data;
#[path = "scenes/lived_in.rs"]
pub mod lived_in;
#[path = "scenes/world.rs"]
pub mod world;

use std::time::Instant;

use bevy_app::App;
use bevy_simloop::commands::Seek;
use bevy_simloop::prelude::*;
use bevy_simloop::{Capture, History, HistoryAppExt, HistoryPlugin, Recording, StateHash};

const STEPS_PER_TICK: u64 = 30;
const TEN_MINUTES_IN_TICKS: u64 = 1200;
/// By then the scenario's events are over, and heat and breath have spread.
const WARM_UP_TICKS: u64 = 100;
const ROUNDS: usize = 15;
/// The ticks between two frames that are sought. It is prime, so that they fall at all distances
/// from the keyframes.
const TICKS_BETWEEN_SEEKS: u64 = 37;
/// The steps between two stops that are timed. All of them fall between ticks, whose time would
/// otherwise be counted in.
const STEPS_BETWEEN_STOPS: u64 = 48 * STEPS_PER_TICK + 1;

/// Measures one thing, and prints it.
type Part = fn(&Scene);

struct Scene {
    scenario: String,
    is_busy: bool,
}

impl Scene {
    fn start(&self, history: Option<HistoryPlugin>) -> App {
        let mut app = world::app(Pool::default(), STEPS_PER_TICK as u32);
        if self.is_busy {
            lived_in::make_busy(&mut app);
        }
        if let Some(history) = history {
            app.add_plugins(history);
        }
        world::set_up(&mut app, &self.scenario);
        app.run_ticks(WARM_UP_TICKS).unwrap();
        app
    }

    fn with_and_without(&self) -> (App, App) {
        (self.start(Some(HistoryPlugin::default())), self.start(None))
    }
}

fn milliseconds(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64() * 1e3
}

fn median_and_most(mut figures: Vec<f64>) -> (f64, f64) {
    figures.sort_by(f64::total_cmp);
    (figures[figures.len() / 2], figures[figures.len() - 1])
}

fn history(app: &App) -> &History {
    app.world().resource()
}

fn frame(app: &App) -> u64 {
    app.world().resource::<SimClock>().frame_index()
}

fn hash(app: &App) -> StateHash {
    StateHash::of(app.world()).unwrap()
}

fn mib(bytes: usize) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}

/// Runs until the next keyframe has been packed, and returns how many ticks that took.
fn run_past_keyframe(app: &mut App) -> u64 {
    let (bytes, mut ticks) = (history(app).bytes(), 0);
    while history(app).bytes() == bytes {
        app.run_ticks(1).unwrap();
        ticks += 1;
    }
    ticks
}

/// The two worlds take turns. Each turn of the one with a history ends with a packed keyframe, so
/// none of its work falls into the other's turn.
fn throughput(scene: &Scene) {
    let (kept, plain) = &mut scene.with_and_without();
    let (mut costs, mut tick_times, mut all_ticks) = (Vec::new(), Vec::new(), 0);
    plain.run_ticks(run_past_keyframe(kept)).unwrap();
    for _ in 0..ROUNDS {
        let mut ticks = 0;
        let with = milliseconds(|| ticks = run_past_keyframe(kept) + run_past_keyframe(kept));
        let without = milliseconds(|| (0..ticks).for_each(|_| plain.run_ticks(1).unwrap()));
        costs.push(100.0 * (1.0 - without / with));
        tick_times.push(without / ticks as f64);
        all_ticks += ticks;
    }
    assert_eq!(hash(kept), hash(plain));
    let (tick, cost) = (median_and_most(tick_times).0, median_and_most(costs).0);
    let spacing = all_ticks / (2 * ROUNDS as u64);
    println!("  a tick takes {tick:.2} ms, and a keyframe is taken every {spacing} ticks");
    println!("  throughput: {cost:.1}% less with a history (aim: 15%)");
}

/// Seeks from the present to frames all over the last ten minutes. Each is set against the ticks that
/// the plain world runs just before it.
fn seeks(scene: &Scene) {
    let (kept, plain) = &mut scene.with_and_without();
    let mut moments = Vec::new();
    for _ in 0..TEN_MINUTES_IN_TICKS.div_ceil(TICKS_BETWEEN_SEEKS) {
        moments.push((frame(plain), hash(plain)));
        plain.run_ticks(TICKS_BETWEEN_SEEKS).unwrap();
    }
    kept.run_steps(frame(plain) - frame(kept)).unwrap();
    let (present, mut times) = (frame(kept), Vec::new());
    for (goal, then) in moments {
        let tick = milliseconds(|| plain.run_ticks(30).unwrap()) / 30.0;
        times.push(milliseconds(|| kept.seek(goal).unwrap()) / tick);
        assert_eq!(hash(kept), then);
        kept.seek(present).unwrap();
    }
    let (median, most) = median_and_most(times);
    println!("  a seek: {median:.0} ticks, and the longest {most:.0} (aim: 100)");
}

/// Times the steps whose number is a multiple of the interval, each with `after_step`.
fn stops(what: &str, app: &mut App, tick: f64, after_step: &mut dyn FnMut(&App)) {
    let time = |_| {
        app.run_steps(STEPS_BETWEEN_STOPS - 1 - frame(app) % STEPS_BETWEEN_STOPS).unwrap();
        let ticks = app.world().resource::<TickCounter>().count();
        let stop = milliseconds(|| {
            app.run_steps(1).unwrap();
            after_step(app);
        });
        assert_eq!(app.world().resource::<TickCounter>().count(), ticks);
        stop / tick
    };
    let (median, most) = median_and_most((0..ROUNDS).map(time).collect());
    println!("  the stop for {what}: {median:.2} ticks, and the longest {most:.2} (aim: 2)");
}

fn all_stops(scene: &Scene) {
    let mut plain = scene.start(None);
    let ticks = (0..100).map(|_| milliseconds(|| plain.run_ticks(1).unwrap()));
    let (tick, _) = median_and_most(ticks.collect());
    println!("  a tick takes {tick:.2} ms");

    let mut app = scene.start(Some(HistoryPlugin::default().keyframe_every(STEPS_BETWEEN_STOPS)));
    stops("a keyframe", &mut app, tick, &mut |_| {});
    assert!(history(&app).keyframes() > ROUNDS);

    let mut app = scene.start(None);
    let journal = Recording::start(app.world_mut(), std::io::sink(), STEPS_BETWEEN_STOPS).unwrap();
    stops("a journal's hash", &mut app, tick, &mut |_| {});
    journal.finish(app.world_mut()).unwrap();

    // This is what a server does before it listens, and then for each autosave.
    let once = milliseconds(|| Capture::warm_up(plain.world())) / tick;
    println!("  warming up, once: {once:.1} ticks");
    let mut writers = Vec::new();
    stops("an autosave", &mut plain, tick, &mut |app| {
        let capture = Capture::take(app.world()).unwrap();
        writers.push(std::thread::spawn(|| capture.into_save().unwrap().len()));
    });
    assert!(writers.into_iter().all(|writer| writer.join().unwrap() > 0));
}

/// A simulated hour, and then a seek into its first minutes, where the keyframes have been thinned.
fn long_run(scene: &Scene) {
    let (mut app, mut most) = (scene.start(Some(HistoryPlugin::default())), 0);
    for _ in 0..6 * TEN_MINUTES_IN_TICKS {
        app.run_ticks(1).unwrap();
        most = most.max(history(&app).bytes());
    }
    let (budget, keyframes) = (history(&app).budget(), history(&app).keyframes());
    println!("  at most {:.1} of {} MiB, and {keyframes} keyframes", mib(most), mib(budget));
    assert!(most <= budget && history(&app).oldest_frame() == 0);

    let goal = TEN_MINUTES_IN_TICKS * STEPS_PER_TICK;
    app.world_mut().apply_command(Seek::new(goal)).unwrap();
    let (mut frames, mut progress) = (Vec::new(), 0.0);
    while let Some((_, done)) = history(&app).seeking() {
        assert!(done >= progress && history(&app).bytes() <= budget);
        progress = done;
        frames.push(milliseconds(|| app.update()));
    }
    assert_eq!(frame(&app), goal);
    let (count, seconds) = (frames.len(), frames.iter().sum::<f64>() / 1e3);
    let (median, most) = median_and_most(frames);
    println!("  a seek to the tenth minute: {seconds:.1} s, with {count} reports of progress");
    println!("  between two of those: {median:.0} ms, and at most {most:.0} ms");
}

fn main() {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let scenario = lived_in::scenario(data::real_station(10));
    let is_chosen = |name: &str, among: &[&str]| {
        words.iter().any(|word| word == name) || !words.iter().any(|word| among.contains(&&**word))
    };
    let scenes = ["busy", "still"];
    let parts: [(&str, Part); _] =
        [("throughput", throughput), ("seeks", seeks), ("stops", all_stops), ("long", long_run)];
    for name in scenes.into_iter().filter(|name| is_chosen(name, &scenes)) {
        println!("{name}");
        let scene = Scene { scenario: scenario.clone(), is_busy: name == "busy" };
        for (part, measure) in parts {
            if is_chosen(part, &parts.map(|(part, _)| part)) {
                measure(&scene);
            }
        }
    }
}
