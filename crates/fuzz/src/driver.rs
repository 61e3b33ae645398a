//! Runs a case through the OpenCL API of any driver.

use std::collections::BTreeMap;

use weftcl_client::{self as cl, Device, Kernel, Range};

use crate::ast::{Arg, Case, Launch, Program};
use crate::eval::Expected;
use crate::execute::compare;

const LARGEST_BUFFER: u64 = 64 << 20;

/// Checks the launches that the API can express, and says how many ran.
pub fn check(device: &Device, case: &Case, expected: &[Expected]) -> Result<usize, String> {
    let kernels = device.build(
        &case.program.to_string(),
        case.program.build_options(),
        &[Program::KERNEL_NAME],
    )?;
    let mut ran = 0;
    // Repeats invite the device to specialise, and then the arguments change under it.
    for index in [0, 0, 0, 1, 1, 0].map(|index| index % case.launches.len()) {
        let (launch, expected) = (&case.launches[index], &expected[index]);
        let shifted = launch.args.iter().any(|arg| matches!(arg, Arg::Buffer { offset: 1.., .. }));
        if !shifted
            && launch.idle_groups == 0
            && expected.values().all(|buffer| buffer.size <= LARGEST_BUFFER)
        {
            check_launch(device, &kernels[0], case, launch, expected)
                .map_err(|why| format!("{why} in launch {index}"))?;
            ran += 1;
        }
    }
    Ok(ran)
}

fn check_launch(
    device: &Device,
    kernel: &Kernel<'_>,
    case: &Case,
    launch: &Launch,
    expected: &Expected,
) -> Result<(), String> {
    let mut buffers = BTreeMap::new();
    for (&memory, wanted) in expected {
        let buffer = device.buffer(wanted.size as usize)?;
        wanted
            .chunks
            .iter()
            .try_for_each(|chunk| buffer.write(chunk.offset as usize, &chunk.before))?;
        buffers.insert(memory, buffer);
    }
    let params = launch.args.iter().zip(&case.program.kernel().variables);
    let bytes = Vec::from_iter(params.map(|(arg, param)| match arg {
        Arg::Value(bits) => param.ty.encode(bits),
        _ => Vec::new(),
    }));
    let args = launch.args.iter().zip(&bytes).map(|(arg, bytes)| match arg {
        Arg::Value(_) => cl::Arg::Bytes(bytes),
        Arg::Buffer { memory, .. } => cl::Arg::Buffer(&buffers[memory]),
        Arg::Local(size) => cl::Arg::Local(*size as usize),
    });
    kernel.set_args(&Vec::from_iter(args))?;
    let [global, local, offset] = [launch.global(), launch.local, launch.offset]
        .map(|sizes| sizes[..launch.dimensions].iter().map(|&size| size as usize).collect());
    // SAFETY: the buffers are alive, and the evaluator has seen the kernel stay within them.
    unsafe { kernel.launch(&Range { global, local, offset })? };
    device.finish()?;
    for (memory, wanted) in expected {
        for chunk in &wanted.chunks {
            let mut got = vec![0; chunk.before.len()];
            buffers[memory].read(chunk.offset as usize, &mut got)?;
            compare(case, *memory, chunk, &got)?;
        }
    }
    Ok(())
}
