//! What a kind of thing reads and writes beside its own component, as slices that threads split.

use bevy_ecs::change_detection::ContiguousMut;
use bevy_ecs::component::{ComponentId, Mutable};
use bevy_ecs::prelude::*;
use bevy_ecs::query::ContiguousQueryData;
use bevy_ecs::system::{ReadOnlySystemParam, SystemParamItem};

use crate::station::phases::Phase;

/// What [`Thing::tick`](super::Thing::tick) is given: `()`, `&C` or `&mut C` for a component of
/// the thing, `Option<&C>`, `Res<R>`, which arrives as `&R`, [`Others<C>`](super::Others), or a
/// tuple of these. Write `'static` for each lifetime. The thing's own components must be stored in
/// tables, as they are by default.
pub trait Needs: sealed::Fetch {}

impl<N: sealed::Fetch> Needs for N {}

pub(super) mod sealed {
    use super::*;

    pub trait Fetch: 'static {
        type Item<'a>;
        type Columns: ContiguousQueryData + 'static;
        type Resources: ReadOnlySystemParam + 'static;
        type Slices<'a>: Send;

        /// Lists the components that a thing cannot tick without.
        fn list(_world: &mut World, _needed: &mut Vec<ComponentId>) {}

        /// Sets up whatever must run before the turns of `phase`.
        fn prepare(_world: &mut World, _phase: Phase) {}

        fn slices<'a>(
            columns: <Self::Columns as ContiguousQueryData>::Contiguous<'a, '_>,
            resources: &'a SystemParamItem<'_, '_, Self::Resources>,
        ) -> Self::Slices<'a>;

        /// Takes the first `rows` off the front.
        fn split_off<'a>(slices: &mut Self::Slices<'a>, rows: usize) -> Self::Slices<'a>;

        fn item<'a>(slices: &'a mut Self::Slices<'_>, row: usize) -> Self::Item<'a>;
    }
}

use sealed::Fetch;

pub(super) type Columns<'a, 's, N> =
    <<N as Fetch>::Columns as ContiguousQueryData>::Contiguous<'a, 's>;

impl<C: Component> Fetch for &'static C {
    type Item<'a> = &'a C;
    type Columns = Self;
    type Resources = ();
    type Slices<'a> = &'a [C];

    fn list(world: &mut World, needed: &mut Vec<ComponentId>) {
        needed.push(world.register_component::<C>());
    }

    fn slices<'a>(column: Columns<'a, '_, Self>, (): &'a ()) -> &'a [C] {
        column
    }

    #[inline]
    fn split_off<'a>(slice: &mut Self::Slices<'a>, rows: usize) -> Self::Slices<'a> {
        let front;
        (front, *slice) = slice.split_at(rows);
        front
    }

    #[inline]
    fn item<'a>(slice: &'a mut &[C], row: usize) -> &'a C {
        &slice[row]
    }
}

impl<C: Component<Mutability = Mutable>> Fetch for &'static mut C {
    type Item<'a> = &'a mut C;
    type Columns = Self;
    type Resources = ();
    type Slices<'a> = &'a mut [C];

    fn list(world: &mut World, needed: &mut Vec<ComponentId>) {
        <&C>::list(world, needed);
    }

    fn slices<'a>(column: Columns<'a, '_, Self>, (): &'a ()) -> &'a mut [C] {
        ContiguousMut::split(column).0
    }

    #[inline]
    fn split_off<'a>(slice: &mut Self::Slices<'a>, rows: usize) -> Self::Slices<'a> {
        let front;
        (front, *slice) = std::mem::take(slice).split_at_mut(rows);
        front
    }

    #[inline]
    fn item<'a>(slice: &'a mut &mut [C], row: usize) -> &'a mut C {
        &mut slice[row]
    }
}

impl<C: Component> Fetch for Option<&'static C> {
    type Item<'a> = Option<&'a C>;
    type Columns = Self;
    type Resources = ();
    type Slices<'a> = Option<&'a [C]>;

    fn slices<'a>(column: Columns<'a, '_, Self>, (): &'a ()) -> Option<&'a [C]> {
        column
    }

    #[inline]
    fn split_off<'a>(slice: &mut Self::Slices<'a>, rows: usize) -> Self::Slices<'a> {
        slice.as_mut().map(|slice| <&C>::split_off(slice, rows))
    }

    #[inline]
    fn item<'a>(slice: &'a mut Option<&[C]>, row: usize) -> Option<&'a C> {
        slice.map(|slice| &slice[row])
    }
}

impl<R: Resource> Fetch for Res<'static, R> {
    type Item<'a> = &'a R;
    type Columns = ();
    type Resources = Self;
    type Slices<'a> = &'a R;

    fn slices<'a>((): Columns<'a, '_, Self>, resource: &'a SystemParamItem<'_, '_, Self>) -> &'a R {
        resource
    }

    #[inline]
    fn split_off<'a>(resource: &mut Self::Slices<'a>, _: usize) -> Self::Slices<'a> {
        resource
    }

    #[inline]
    fn item<'a>(resource: &'a mut &R, _: usize) -> &'a R {
        resource
    }
}

macro_rules! tuples {
    ($(($($need:ident $at:tt),*))*) => {$(
        #[allow(clippy::unused_unit, reason = "the empty tuple")]
        impl<$($need: Fetch),*> Fetch for ($($need,)*) {
            type Item<'a> = ($($need::Item<'a>,)*);
            type Columns = ($($need::Columns,)*);
            type Resources = ($($need::Resources,)*);
            type Slices<'a> = ($($need::Slices<'a>,)*);

            fn list(_world: &mut World, _needed: &mut Vec<ComponentId>) {
                $($need::list(_world, _needed);)*
            }

            fn prepare(_world: &mut World, _phase: Phase) {
                $($need::prepare(_world, _phase);)*
            }

            fn slices<'a>(
                _columns: Columns<'a, '_, Self>,
                _resources: &'a SystemParamItem<'_, '_, Self::Resources>,
            ) -> Self::Slices<'a> {
                ($($need::slices(_columns.$at, &_resources.$at),)*)
            }

            #[inline]
            fn split_off<'a>(_slices: &mut Self::Slices<'a>, _rows: usize) -> Self::Slices<'a> {
                ($($need::split_off(&mut _slices.$at, _rows),)*)
            }

            #[inline]
            fn item<'a>(_slices: &'a mut Self::Slices<'_>, _row: usize) -> Self::Item<'a> {
                ($($need::item(&mut _slices.$at, _row),)*)
            }
        }
    )*};
}

tuples! {
    ()
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}
