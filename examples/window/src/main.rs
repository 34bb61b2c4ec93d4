//! The demo station and a city, simulated on their own thread and drawn by Bevy.
//!
//! Arrows or a right drag pan, and the wheel zooms. Space pauses, `+` and `-` change the speed, and
//! a click on a wall of the station breaches it.

use bevy::asset::RenderAssetUsages;
use bevy::color::palettes::css::PURPLE;
use bevy::input::mouse::{AccumulatedMouseMotion, AccumulatedMouseScroll};
use bevy::prelude::*;
use bevy::render::render_resource::{Extent3d, TextureDimension, TextureFormat};
use bevy::sprite::Anchor;
use bevy_simloop::city::{Agent, CityPlan, CityPlugin, parse_map};
use bevy_simloop::commands::{Pause, Resume, SetSpeed};
use bevy_simloop::mirror::*;
use bevy_simloop::scenario::Ground;
use bevy_simloop::station::commands::SetTile;
use bevy_simloop::station::{self, Atmosphere, Crew, Place, StationPlugin, Tile};
use bevy_simloop::{SimClock, SimLoopPlugins};

/// Where a map's cell `[0, 0]` begins in the picture, and the size of a cell.
#[derive(Clone, Copy)]
struct Placement(Vec2, f32);

const STATION: Placement = Placement(Vec2::new(-470.0, 150.0), 9.0);
const CITY: Placement = Placement(Vec2::new(190.0, 430.0), 5.0);

impl Placement {
    fn corner_of(self, x: f32, y: f32) -> Vec2 {
        self.0 + Vec2::new(x, -y) * self.1
    }
}

fn simulation() -> App {
    let mut app = App::new();
    app.add_plugins((SimLoopPlugins, StationPlugin, CityPlugin));
    station::demo().set_up(app.world_mut()).expect("the demo should be valid");
    let streets = parse_map(include_str!("../../../assets/city.map")).expect("so should the map");
    CityPlan::new(streets, 2000).build(app.world_mut()).expect("the city should have room");
    app
}

/// Where something is drawn, and how many seconds it takes over one pixel.
#[derive(Component, Clone, PartialEq)]
struct Spot(Vec2, f64);

impl Blend for Spot {
    fn blend(&self, to: &Self, share: f32) -> Self {
        Self(self.0.lerp(to.0, share), to.1)
    }

    fn is_teleport(&self, to: &Self) -> bool {
        self.0.distance(to.0) > 100.0
    }

    fn spread_s(&self, to: &Self) -> f64 {
        to.1 * f64::from(self.0.distance(to.0).min(1.5 * STATION.1))
    }
}

fn spot_of_thing(Place(at): &Place, _: &World) -> Spot {
    let at = STATION.corner_of(at.x as f32 + 0.5, at.y as f32 + 0.5);
    // A cell is 2 m wide, and people walk at 1.4 m/s.
    Spot(at, 2.0 / 1.4 / f64::from(STATION.1))
}

fn spot_of_agent(agent: &Agent, world: &World) -> Spot {
    let rate = world.resource::<SimClock>().steps_per_second();
    let at = CITY.corner_of(agent.at().x as f32 + 0.5, agent.at().y as f32 + 0.5);
    Spot(at, f64::from(agent.steps_per_cell()) / f64::from(rate) / f64::from(CITY.1))
}

#[derive(Component, Clone, PartialEq)]
struct Person;

#[derive(Resource, Clone, PartialEq, Default)]
struct AirMoles(u64);

/// A sprite with a pixel for each cell of a layer.
#[derive(Component)]
#[require(Sprite, Anchor::TOP_LEFT)]
struct MapSprite(LayerKey, Placement);

fn pressure() -> LayerKey {
    LayerKey::new("station", "pressure")
}

fn streets() -> LayerKey {
    LayerKey::new("city", "waiting")
}

fn main() -> AppExit {
    let air = |world: &World| world.resource::<Atmosphere>().totals().air.total_moles();
    let mirror = MirrorPlugin::new(simulation)
        .blended_as(spot_of_thing)
        .blended_as(spot_of_agent)
        .component_as(|_: &Crew, _| Person)
        .resource_as(move |world| Some(AirMoles(air(world) as u64)))
        .layer(pressure())
        .layer(streets());
    let window = Window { resolution: (960, 400).into(), ..default() };
    let windows = WindowPlugin { primary_window: Some(window), ..default() };
    App::new()
        .add_plugins((DefaultPlugins.set(windows).set(ImagePlugin::default_nearest()), mirror))
        .insert_resource(ClearColor(Color::srgb(0.03, 0.04, 0.07)))
        .add_observer(attach_sprite)
        .add_systems(Startup, set_the_scene)
        .add_systems(Update, (paint_maps, place_sprites, steer_camera, control, breach, set_title))
        .run()
}

fn set_the_scene(mut commands: Commands) {
    commands.spawn((Camera2d, Msaa::Off));
    commands.spawn(MapSprite(pressure(), STATION));
    commands.spawn(MapSprite(streets(), CITY));
}

fn attach_sprite(new: On<Add<Spot>>, all: Query<(&Spot, Has<Person>)>, mut commands: Commands) {
    let sprite = match all.get(new.entity) {
        Ok((_, true)) => Sprite::from_color(Color::WHITE, Vec2::splat(7.0)),
        Ok((Spot(at, _), _)) if at.x < CITY.0.x => Sprite::from_color(PURPLE, Vec2::splat(4.0)),
        _ => Sprite::from_color(Color::srgb(1.0, 0.75, 0.2), Vec2::splat(3.0)),
    };
    commands.entity(new.entity).insert(sprite);
}

fn place_sprites(mut moved: Query<(&Spot, &mut Transform), Changed<Spot>>) {
    moved.iter_mut().for_each(|(spot, mut transform)| transform.translation = spot.0.extend(1.0));
}

fn paint_maps(
    layers: Res<Layers>,
    mut maps: Query<(&MapSprite, &mut Sprite, &mut Transform)>,
    mut images: ResMut<Assets<Image>>,
) -> Result {
    for (MapSprite(key, placement), mut sprite, mut transform) in &mut maps {
        let Some(shown) = layers.get(key).filter(|shown| !shown.changed.is_empty()) else {
            continue;
        };
        let (raster, width) = (&shown.raster, shown.raster.width);
        if shown.changed.len() >= raster.values.len() {
            let size = Extent3d { width: width as u32, height: raster.height as u32, ..default() };
            let (format, usage) = (TextureFormat::Rgba8UnormSrgb, RenderAssetUsages::default());
            let blank = Image::new_fill(size, TextureDimension::D2, &[0; 4], format, usage);
            sprite.image = images.add(blank);
            let corner = placement.corner_of(raster.origin[0] as f32, raster.origin[1] as f32);
            *transform = Transform::from_translation(corner.extend(0.0));
            transform.scale = Vec2::splat(placement.1).extend(1.0);
        }
        let mut image = images.get_mut(&sprite.image).ok_or("the map has no image")?;
        for &cell in &shown.changed {
            let color = match raster.ground[cell] {
                Ground::Void => Color::NONE,
                Ground::Solid => Color::srgb(0.32, 0.34, 0.4),
                Ground::Shut => Color::srgb(0.75, 0.5, 0.2),
                _ if key.view == "city" => Color::srgb(0.1, 0.11, 0.14),
                _ => Color::hsl((raster.values[cell] * 1.9).min(220.0), 0.6, 0.5),
            };
            image.set_color_at((cell % width) as u32, (cell / width) as u32, color)?;
        }
    }
    Ok(())
}

fn steer_camera(
    mut camera: Single<&mut Transform, With<Camera2d>>,
    (keys, buttons): (Res<ButtonInput<KeyCode>>, Res<ButtonInput<MouseButton>>),
    (motion, wheel): (Res<AccumulatedMouseMotion>, Res<AccumulatedMouseScroll>),
    time: Res<Time>,
) {
    let is_down = |key| f32::from(keys.pressed(key) || keys.just_pressed(key));
    let right = is_down(KeyCode::ArrowRight) - is_down(KeyCode::ArrowLeft);
    let up = is_down(KeyCode::ArrowUp) - is_down(KeyCode::ArrowDown);
    let drag = motion.delta * Vec2::new(-1.0, 1.0) * f32::from(buttons.pressed(MouseButton::Right));
    let zoom = camera.scale.x;
    camera.translation +=
        ((Vec2::new(right, up) * 400.0 * time.delta_secs() + drag) * zoom).extend(0.0);
    let zoom = (zoom * 0.85_f32.powf(wheel.delta.y.clamp(-3.0, 3.0))).clamp(0.1, 4.0);
    camera.scale = Vec3::new(zoom, zoom, 1.0);
}

fn control(keys: Res<ButtonInput<KeyCode>>, sim: Res<Simulation>, status: Res<SimStatus>) {
    let speed = |factor: f64| SetSpeed::new((status.selected_speed * factor).clamp(0.25, 1024.0));
    for key in keys.get_just_pressed() {
        let sent = match key {
            KeyCode::Space if status.is_running() => sim.send(Pause),
            KeyCode::Space => sim.send(Resume),
            KeyCode::Equal | KeyCode::NumpadAdd => sim.send(speed(2.0)),
            KeyCode::Minus | KeyCode::NumpadSubtract => sim.send(speed(0.5)),
            _ => continue,
        };
        sent.err().inspect(|error| warn!("{error}"));
    }
}

fn breach(
    (buttons, window): (Res<ButtonInput<MouseButton>>, Single<&Window>),
    camera: Single<(&Camera, &GlobalTransform)>,
    (layers, sim): (Res<Layers>, Res<Simulation>),
) {
    if buttons.just_pressed(MouseButton::Left)
        && let Some(cursor) = window.cursor_position()
        && let Ok(point) = camera.0.viewport_to_world_2d(camera.1, cursor)
        && let Some(MirroredLayer { raster, .. }) = layers.get(&pressure())
        && let at = ((point - STATION.0) * Vec2::new(1.0, -1.0) / STATION.1).floor().as_ivec2()
        && raster.index(at.into()).is_some_and(|cell| raster.ground[cell] == Ground::Solid)
    {
        sim.send(SetTile::new([at.x, at.y], Tile::Space)).err().inspect(|error| warn!("{error}"));
    }
}

fn set_title(
    mut window: Single<&mut Window>,
    (sim, status, clock): (Res<Simulation>, Res<SimStatus>, Res<PresentationClock>),
    air: Option<Res<AirMoles>>,
) {
    let state = match (sim.ended(), status.holds.first(), status.loading) {
        (Some(end), ..) => end.failure.clone().unwrap_or("ended".to_owned()),
        (_, Some(hold), _) => format!("paused by {hold}"),
        (.., Some(share)) => format!("loading, {:.0}%", share * 100.0),
        _ => format!("{:.1}x of {}x", status.achieved_speed, status.selected_speed),
    };
    let (time_s, air, faults) =
        (clock.elapsed_s(), air.map_or(0, |air| air.0), status.faults.len());
    window.title = format!("simloop: {time_s:.0} s, {air} mol of air, {faults} faults, {state}");
}
