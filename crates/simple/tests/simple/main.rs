//! Runs kernels written in the IR, and checks their results.

mod arithmetic;
mod calls;
mod memory;
mod suspension;

use weftcl_abi::{ALIGN, Launch, LocalLayout, Span};
use weftcl_ir::{FuncId, Module};

/// The first function of a module, compiled as its kernel.
struct Kernel {
    compiled: weftcl_simple::Compiled,
    local_bytes: u64,
}

/// Gives back its operands' sum, counted from the call's number.
unsafe extern "C" fn host(_: *const Launch, call: u64, a: u64, b: u64, c: u64) -> u64 {
    call + a + b + c
}

fn launch(args: &[u64], local_size: [u64; 3], num_groups: [u64; 3]) -> Launch {
    Launch {
        args: args.as_ptr(),
        globals: std::ptr::null(),
        work_dim: 3,
        global_offset: [0; 3],
        global_size: std::array::from_fn(|d| local_size[d] * num_groups[d]),
        local_size,
        enqueued_local_size: local_size,
        num_groups,
        host,
        host_data: std::ptr::null(),
    }
}

fn address<T>(buffer: &mut [T]) -> u64 {
    buffer.as_mut_ptr() as u64
}

impl Kernel {
    fn new(module: &Module) -> Self {
        weftcl_ir::verify(module).unwrap();
        let compiled = weftcl_simple::compile(module, FuncId(0)).unwrap();
        Self { compiled, local_bytes: LocalLayout::new(module, FuncId(0)).size }
    }

    fn parse(text: &str) -> Self {
        Self::new(&weftcl_ir::text::parse(text).unwrap())
    }

    fn run(&self, args: &[u64], local_size: u64, groups: u64) {
        self.run_span(&launch(args, [local_size, 1, 1], [groups, 1, 1]), [0; 3]);
    }

    /// Runs the groups from `start` on, and checks that they stay within their scratch memory.
    fn run_span(&self, launch: &Launch, start: [u64; 3]) {
        const JUNK: u8 = 0xa5;
        let scratch_bytes = self.compiled.needs.scratch_bytes(launch.local_size.iter().product());
        let sizes = [self.local_bytes + 1024, scratch_bytes].map(|size| size as usize);
        let mut memories = sizes.map(|size| vec![JUNK; size + 2 * ALIGN]);
        let [local, scratch] = memories.each_mut().map(|memory| {
            let skip = memory.as_ptr().align_offset(ALIGN);
            &mut memory[skip..]
        });
        let span = Span { start, end: launch.num_groups };
        // SAFETY: the memory is as the contract asks, and each test's kernel keeps to its buffers.
        unsafe { self.compiled.entry()(launch, &span, local.as_mut_ptr(), scratch.as_mut_ptr()) };
        assert!(scratch[sizes[1]..].iter().all(|&byte| byte == JUNK));
    }

    /// For a kernel whose one argument is an array with an element for each work-item.
    fn output(&self, local_size: u64, groups: u64) -> Vec<u64> {
        let mut out = vec![0; (local_size * groups) as usize];
        self.run(&[address(&mut out)], local_size, groups);
        out
    }
}
