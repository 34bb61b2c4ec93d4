//! Four `f64` lanes, on AVX2 or in portable code that the compiler vectorises as it can.
//!
//! The width is fixed and every operation is exactly rounded, so both give the same bits.
//! Whatever handles [`Lanes`] must be `#[inline(always)]`, to be compiled for the instruction set.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Sub};

/// Runs an expression with `$isa` bound to the pool's instruction set.
macro_rules! vectorized {
    ($pool:expr, |$isa:ident| $body:expr) => {
        match $pool.arch() {
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V3($isa) => $crate::station::gas::lanes::avx2::run(
                $isa,
                #[inline(always)]
                || $body,
            ),
            _ => {
                let $isa = $crate::station::gas::lanes::Portable;
                $body
            }
        }
    };
}

/// Runs an expression with `$count` as a constant for the usual numbers of planes, so that loops
/// over planes unroll and their sums stay in registers.
macro_rules! unrolled {
    ($planes:expr, |$count:ident| $body:expr) => {
        match $planes {
            3 => {
                let $count = 3;
                $body
            }
            4 => {
                let $count = 4;
                $body
            }
            $count => $body,
        }
    };
}

pub(super) use {unrolled, vectorized};

type Raw = [f64; 4];
type Whole = [i64; 4];

/// The mask for each set of four bits. A mask has all bits of a lane set, or none.
static MASKS: Masks = {
    let mut masks = [[0; 4]; 16];
    let mut at = 0;
    while at < 64 {
        masks[at / 4][at % 4] = if (at / 4) >> (at % 4) & 1 == 1 { u64::MAX } else { 0 };
        at += 1;
    }
    Masks(masks)
};

#[repr(align(64))]
struct Masks([[u64; 4]; 16]);

/// The vector operations of one instruction set. Every implementation gives the same bits.
pub(super) trait Isa: Copy {
    fn add(self, a: Raw, b: Raw) -> Raw;
    fn sub(self, a: Raw, b: Raw) -> Raw;
    fn mul(self, a: Raw, b: Raw) -> Raw;
    fn div(self, a: Raw, b: Raw) -> Raw;
    fn max(self, a: Raw, b: Raw) -> Raw;
    fn min(self, a: Raw, b: Raw) -> Raw;
    fn and(self, a: Raw, b: Raw) -> Raw;
    fn or(self, a: Raw, b: Raw) -> Raw;
    fn above(self, a: Raw, b: Raw) -> Raw;
    fn select(self, mask: Raw, set: Raw, clear: Raw) -> Raw;
    fn signs(self, a: Raw) -> usize;
    fn prefetch(self, address: *const u8);
    /// Reads four numbers as one vector.
    fn read(self, values: &Raw) -> Raw;
    /// A bit for each place in which the two differ.
    fn differing(self, a: [u32; 8], b: [u32; 8]) -> u8;
    /// Adds integers, wrapping.
    fn add_whole(self, a: Whole, b: Whole) -> Whole;
    /// Adds each of `values` that is `given` to its sum, wrapping, and sets its bits in `union`.
    fn add_given(self, sums: &mut Whole, union: &mut Whole, values: Whole, given: [bool; 4]);
    /// The numbers whose bits are the upper 32 of each integer XOR `upper`, and those whose bits are
    /// the lower 32 XOR `lower`.
    fn halves(self, whole: Whole, upper: u64, lower: u64) -> [Lanes<Self>; 2];

    #[inline(always)]
    fn splat(self, value: f64) -> Lanes<Self> {
        Lanes(self, [value; 4])
    }

    #[inline(always)]
    fn load(self, values: &[f64], at: usize) -> Lanes<Self> {
        Lanes(self, self.read(&values[at..at + 4].as_chunks().0[0]))
    }

    #[inline(always)]
    fn mask(self, lanes: usize) -> Lanes<Self> {
        Lanes(self, pulp::cast!(MASKS.0[lanes & 15]))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Portable;

macro_rules! portable {
    ($($name:ident: |$a:ident, $b:ident| $lane:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, a: Raw, b: Raw) -> Raw {
            #[inline(always)]
            fn lane($a: f64, $b: f64) -> f64 {
                $lane
            }
            [lane(a[0], b[0]), lane(a[1], b[1]), lane(a[2], b[2]), lane(a[3], b[3])]
        }
    )*};
}

impl Isa for Portable {
    portable! {
        add: |a, b| a + b;
        sub: |a, b| a - b;
        mul: |a, b| a * b;
        div: |a, b| a / b;
        max: |a, b| if a > b { a } else { b };
        min: |a, b| if a < b { a } else { b };
        and: |a, b| f64::from_bits(a.to_bits() & b.to_bits());
        or: |a, b| f64::from_bits(a.to_bits() | b.to_bits());
        above: |a, b| f64::from_bits(if a > b { u64::MAX } else { 0 });
    }

    #[inline(always)]
    fn select(self, mask: Raw, set: Raw, clear: Raw) -> Raw {
        let [a, b, c, d]: [u64; 4] = pulp::cast!(mask);
        self.or(self.and(mask, set), self.and(pulp::cast!([!a, !b, !c, !d]), clear))
    }

    #[inline(always)]
    fn signs(self, a: Raw) -> usize {
        let [a, b, c, d]: [u64; 4] = pulp::cast!(a);
        (a >> 63 | b >> 63 << 1 | c >> 63 << 2 | d >> 63 << 3) as usize
    }

    #[inline(always)]
    fn prefetch(self, _: *const u8) {}

    #[inline(always)]
    fn read(self, values: &Raw) -> Raw {
        *values
    }

    #[inline(always)]
    fn differing(self, a: [u32; 8], b: [u32; 8]) -> u8 {
        (0..8).fold(0, |bits, at| bits | u8::from(a[at] != b[at]) << at)
    }

    #[inline(always)]
    fn add_whole(self, a: Whole, b: Whole) -> Whole {
        std::array::from_fn(|lane| a[lane].wrapping_add(b[lane]))
    }

    #[inline(always)]
    fn add_given(self, sums: &mut Whole, union: &mut Whole, values: Whole, given: [bool; 4]) {
        for lane in 0..4 {
            let value = values[lane] & -i64::from(given[lane]);
            (sums[lane], union[lane]) = (sums[lane].wrapping_add(value), union[lane] | value);
        }
    }

    #[inline(always)]
    fn halves(self, whole: Whole, upper: u64, lower: u64) -> [Lanes<Self>; 2] {
        let upper = whole.map(|bits| f64::from_bits(bits as u64 >> 32 ^ upper));
        let lower = whole.map(|bits| f64::from_bits(u64::from(bits as u32) ^ lower));
        [Lanes(self, upper), Lanes(self, lower)]
    }
}

#[cfg(target_arch = "x86_64")]
pub(super) mod avx2 {
    use std::arch::x86_64::{_CMP_GT_OQ, _MM_HINT_T0};

    use pulp::cast;

    use super::{Isa, Lanes, Raw, Whole};

    /// The `FnOnce` bound matters: without it a kernel is called through a shim that is not
    /// inlined, and so is not compiled for AVX2.
    #[inline(always)]
    pub fn run<R>(isa: pulp::x86::V3, kernel: impl FnOnce() -> R) -> R {
        isa.vectorize(kernel)
    }

    macro_rules! avx {
        ($($name:ident: $intrinsic:ident $(<$constant:ident>)?;)*) => {$(
            #[inline(always)]
            fn $name(self, a: Raw, b: Raw) -> Raw {
                cast!(self.avx.$intrinsic$(::<$constant>)?(cast!(a), cast!(b)))
            }
        )*};
    }

    impl Isa for pulp::x86::V3 {
        avx! {
            add: _mm256_add_pd;
            sub: _mm256_sub_pd;
            mul: _mm256_mul_pd;
            div: _mm256_div_pd;
            max: _mm256_max_pd;
            min: _mm256_min_pd;
            and: _mm256_and_pd;
            or: _mm256_or_pd;
            above: _mm256_cmp_pd<_CMP_GT_OQ>;
        }

        #[inline(always)]
        fn select(self, mask: Raw, set: Raw, clear: Raw) -> Raw {
            cast!(self.avx._mm256_blendv_pd(cast!(clear), cast!(set), cast!(mask)))
        }

        #[inline(always)]
        fn signs(self, a: Raw) -> usize {
            self.avx._mm256_movemask_pd(cast!(a)) as usize
        }

        #[inline(always)]
        fn read(self, values: &Raw) -> Raw {
            let vector: std::arch::x86_64::__m256d = cast!(*values);
            cast!(vector)
        }

        #[inline(always)]
        fn prefetch(self, address: *const u8) {
            self.sse._mm_prefetch::<_MM_HINT_T0>(address.cast());
        }

        #[inline(always)]
        fn differing(self, a: [u32; 8], b: [u32; 8]) -> u8 {
            let same = self.avx2._mm256_cmpeq_epi32(cast!(a), cast!(b));
            !self.avx._mm256_movemask_ps(cast!(same)) as u8
        }

        #[inline(always)]
        fn add_whole(self, a: Whole, b: Whole) -> Whole {
            cast!(self.avx2._mm256_add_epi64(cast!(a), cast!(b)))
        }

        #[inline(always)]
        fn add_given(self, sums: &mut Whole, union: &mut Whole, values: Whole, given: [bool; 4]) {
            let given = self.sse2._mm_cvtsi32_si128(i32::from_le_bytes(given.map(u8::from)));
            let given = self.avx2._mm256_cvtepu8_epi64(given);
            let mask = self.avx2._mm256_sub_epi64(cast!([0_i64; 4]), given);
            let values = self.avx2._mm256_and_si256(cast!(values), mask);
            *sums = self.add_whole(*sums, cast!(values));
            *union = cast!(self.avx2._mm256_or_si256(cast!(*union), values));
        }

        #[inline(always)]
        fn halves(self, whole: Whole, upper: u64, lower: u64) -> [Lanes<Self>; 2] {
            let avx2 = self.avx2;
            let high = avx2._mm256_srli_epi64::<32>(cast!(whole));
            let low = avx2._mm256_and_si256(cast!(whole), cast!([u64::from(u32::MAX); 4]));
            [
                Lanes(self, cast!(avx2._mm256_xor_si256(high, cast!([upper; 4])))),
                Lanes(self, cast!(avx2._mm256_xor_si256(low, cast!([lower; 4])))),
            ]
        }
    }
}

/// Four numbers, or a mask of four lanes.
#[derive(Clone, Copy)]
pub(super) struct Lanes<I>(I, Raw);

macro_rules! operators {
    ($($operator:ident $method:ident $name:ident;)*) => {$(
        impl<I: Isa> $operator for Lanes<I> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0, self.0.$name(self.1, other.1))
            }
        }
    )*};
}

operators! {
    Add add add;
    Sub sub sub;
    Mul mul mul;
    Div div div;
    BitAnd bitand and;
    BitOr bitor or;
}

impl<I: Isa> Lanes<I> {
    #[inline(always)]
    pub fn store(self, values: &mut [f64], at: usize) {
        let values = &mut values[at..at + 4];
        [values[0], values[1], values[2], values[3]] = self.1;
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self(self.0, self.0.max(self.1, other.1))
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        Self(self.0, self.0.min(self.1, other.1))
    }

    /// The mask of the lanes that are greater than `other`'s.
    #[inline(always)]
    pub fn above(self, other: Self) -> Self {
        Self(self.0, self.0.above(self.1, other.1))
    }

    /// `set` in the lanes of this mask, and `clear` in the others.
    #[inline(always)]
    pub fn select(self, set: Self, clear: Self) -> Self {
        Self(self.0, self.0.select(self.1, set.1, clear.1))
    }

    /// These numbers in `lanes`, and `old` in the others. Storing a [`select`](Self::select) over
    /// `old` would compile to a masked store, which is very slow on some processors.
    #[inline(always)]
    pub fn over(self, old: Self, lanes: usize) -> Self {
        self & self.0.mask(lanes) | old & self.0.mask(!lanes)
    }

    /// The western neighbours of these cells, given that of the first.
    #[inline(always)]
    pub fn shifted_east(self, first: f64) -> Self {
        Self(self.0, [first, self.1[0], self.1[1], self.1[2]])
    }

    /// The eastern neighbours of these cells, given that of the last.
    #[inline(always)]
    pub fn shifted_west(self, last: f64) -> Self {
        Self(self.0, [self.1[1], self.1[2], self.1[3], last])
    }

    /// This mask as four bits.
    #[inline(always)]
    pub fn bits(self) -> usize {
        self.0.signs(self.1)
    }

    /// The lowest of the four.
    #[inline(always)]
    pub fn least(self) -> f64 {
        self.1[0].min(self.1[2]).min(self.1[1].min(self.1[3]))
    }

    /// The highest of the four.
    #[inline(always)]
    pub fn most(self) -> f64 {
        self.1[0].max(self.1[2]).max(self.1[1].max(self.1[3]))
    }

    #[inline(always)]
    pub fn sum(self) -> f64 {
        (self.1[0] + self.1[2]) + (self.1[1] + self.1[3])
    }
}
