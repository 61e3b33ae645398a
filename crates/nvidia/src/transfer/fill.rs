//! Fills. The driver repeats a byte or a word along one row, and a kernel does all others.
//!
//! That kernel stores *units*: the most bytes, up to 16, to which every row's start and length are
//! aligned. A block's threads cover whole patterns, so each stores one value wherever it goes.

use std::sync::OnceLock;

use weftcl_ptx::{ENTRY, Grid};
use weftcl_runtime::device::{DeviceError, Extent, Strided};

use super::Move;
use crate::Result;
use crate::card::Card;
use crate::driver::{Module, Queue, assemble, call};

const LONGEST_PATTERN: usize = 128;
const THREADS: usize = 256;
const STORES_OF_A_THREAD: usize = 4;
/// The most blocks along y and z.
const MOST_BLOCKS: usize = 65535;

/// The type and the operand with which a unit moves, by the logarithm of its size.
const UNITS: [(&str, &str); 5] = [
    ("u8", "%r0"),
    ("u16", "%r0"),
    ("b32", "%r0"),
    ("v2.b32", "{%r0, %r1}"),
    ("v4.b32", "{%r0, %r1, %r2, %r3}"),
];

/// The kernel for each of the [`UNITS`], once it has been needed.
#[derive(Default)]
pub struct Fillers([OnceLock<Module>; UNITS.len()]);

/// A fill that is ready to be submitted, which calls for no compiling.
pub struct Fill {
    all: Move,
    way: Way,
}

enum Way {
    Bytes(u8),
    Words(u32),
    /// The pattern is repeated until it is whole units.
    Kernel {
        module: &'static Module,
        unit: usize,
        pattern: Vec<u8>,
    },
}

impl Fill {
    /// The pattern's length divides a row's.
    pub fn new(card: &'static Card, pattern: &[u8], to: Strided, extent: Extent) -> Result<Self> {
        let all @ Move { to, extent, .. } = Move { from: to, to, extent }.simplified();
        let steps = [(extent.rows, to.row_pitch), (extent.slices, to.slice_pitch)];
        let steps = steps.into_iter().filter(|step| step.0 > 1);
        let log2 = steps
            .fold(to.address | extent.row_bytes | 16, |bits, step| bits | step.1)
            .trailing_zeros();
        let (unit, is_row) = (1 << log2, extent.rows == 1 && extent.slices == 1);
        let repeats = |period| pattern.chunks(period).all(|part| part == &pattern[..part.len()]);
        let way = if is_row && unit >= 4 && pattern.len().is_power_of_two() && repeats(4) {
            Way::Words(u32::from_le_bytes(std::array::from_fn(|at| pattern[at % pattern.len()])))
        } else if is_row && repeats(1) {
            Way::Bytes(pattern[0])
        } else {
            let pattern = pattern.repeat((unit >> pattern.len().trailing_zeros()).max(1));
            if pattern.len() > LONGEST_PATTERN {
                return Err(DeviceError("the pattern is too long".into()));
            }
            Way::Kernel { module: filler(card, log2 as usize)?, unit, pattern }
        };
        Ok(Self { all, way })
    }

    /// # Safety
    ///
    /// The GPU can write to the box until the fill is done.
    pub unsafe fn submit(&self, queue: &Queue) -> Result<()> {
        let (context, to, size) = (queue.context, self.all.to.address, self.all.extent.row_bytes);
        // SAFETY: each writes within the box.
        unsafe {
            match self.way {
                Way::Bytes(byte) => {
                    queue.submit(|it| call!(context, cuMemsetD8Async(to, byte, size, it)))
                }
                Way::Words(word) => {
                    queue.submit(|it| call!(context, cuMemsetD32Async(to, word, size / 4, it)))
                }
                Way::Kernel { module, unit, ref pattern } => {
                    let most = Extent { row_bytes: size, rows: MOST_BLOCKS, slices: MOST_BLOCKS };
                    self.all
                        .cut(most)
                        .try_for_each(|part| launch(queue, module, unit, pattern, part))
                }
            }
        }
    }
}

/// # Safety
///
/// The module is for this unit, and the GPU can write to the box until the fill is done.
unsafe fn launch(
    queue: &Queue,
    module: &Module,
    unit: usize,
    pattern: &[u8],
    part: Move,
) -> Result<()> {
    let (Move { to, extent, .. }, period) = (part, pattern.len() / unit);
    let units = extent.row_bytes / unit;
    let threads = units.min(THREADS / period * period);
    let blocks = units.div_ceil(threads * STORES_OF_A_THREAD);
    let words = [to.address, extent.row_bytes, to.row_pitch, to.slice_pitch, period, 0];
    let mut params = [words.map(usize::to_le_bytes).as_flattened(), pattern].concat();
    params.resize(size_of_val(&words) + LONGEST_PATTERN, 0);
    let grid = Grid {
        blocks: [blocks, extent.rows, extent.slices].map(|count| count as u32),
        threads: [threads as u32, 1, 1],
        shared_bytes: 0,
        params: &params,
    };
    // SAFETY: the parameters are as `text` reads them, and the caller vouches for the box.
    unsafe { module.launch(queue, grid) }
}

fn filler(card: &'static Card, log2: usize) -> Result<&'static Module> {
    let slot = &card.fillers.0[log2];
    if let Some(module) = slot.get() {
        return Ok(module);
    }
    let module = Module::load(&card.context, &assemble(&card.context, &text(log2))?)?;
    Ok(slot.get_or_init(|| module))
}

fn text(log2: usize) -> String {
    let ((ty, value), unit, size) = (UNITS[log2], 1 << log2, 48 + LONGEST_PATTERN);
    let store = format!(
        "setp.lt.u64 %p, %at, %end;
        @%p st.global.{ty} [%at], {value};
        add.u64 %at, %at, %step;
        "
    );
    let stores = store.repeat(STORES_OF_A_THREAD);
    format!(
        ".version 7.7
        .target sm_70
        .address_size 64
        .visible .entry {ENTRY}(.param .align 16 .b8 params[{size}])
        {{
        .reg .pred %p;
        .reg .b32 %r<4>, %thread, %n;
        .reg .b64 %at, %end, %step, %a, %b;

        // The row.
        ld.param.u64 %at, [params];
        mov.u32 %n, %ctaid.y;
        cvt.u64.u32 %a, %n;
        ld.param.u64 %b, [params+16];
        mad.lo.u64 %at, %a, %b, %at;
        mov.u32 %n, %ctaid.z;
        cvt.u64.u32 %a, %n;
        ld.param.u64 %b, [params+24];
        mad.lo.u64 %at, %a, %b, %at;
        ld.param.u64 %end, [params+8];
        add.u64 %end, %end, %at;

        // This thread's first unit.
        mov.u32 %n, %ntid.x;
        mul.wide.u32 %step, %n, {unit};
        mov.u32 %n, %ctaid.x;
        mul.wide.u32 %a, %n, {STORES_OF_A_THREAD};
        mad.lo.u64 %at, %a, %step, %at;
        mov.u32 %thread, %tid.x;
        mad.wide.u32 %at, %thread, {unit}, %at;

        // Its part of the pattern.
        ld.param.u32 %n, [params+32];
        rem.u32 %n, %thread, %n;
        mov.b64 %a, params;
        mad.wide.u32 %a, %n, {unit}, %a;
        ld.param.{ty} {value}, [%a+48];

        {stores}ret;
        }}"
    )
}
