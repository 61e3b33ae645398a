//! What a device and a kernel say of sub-groups.

use weftcl_runtime::device::DeviceInfo;

use super::prelude::*;

/// Answers the queries of `clGetDeviceInfo` about sub-groups.
pub fn device_info(info: &DeviceInfo, name: u32, reply: Reply) -> Result<()> {
    let mut sizes = info.sub_group_sizes.to_vec();
    sizes.sort_unstable();
    match name {
        CL_DEVICE_MAX_NUM_SUB_GROUPS => {
            reply.uint(sizes.first().map_or(0, |least| info.max_group_size / least) as u32)
        }
        CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS => reply.boolean(!sizes.is_empty()),
        _ => reply.array(&sizes),
    }
}

/// The number of `size_t`s in so many bytes, which must be that of a range's dimensions.
fn dimensions(bytes: usize, name: &str) -> Result<usize> {
    let count = bytes / size_of::<usize>();
    let valid = bytes.is_multiple_of(size_of::<usize>()) && (1..=3).contains(&count);
    ensure!(valid, InvalidValue, "{name} is {bytes}, which is not the size of 1, 2 or 3 size_t");
    Ok(count)
}

entries!(
    fn clGetKernelSubGroupInfo(
        kernel: Handle<Kernel>,
        device: DeviceId,
        name: u32,
        input_size: usize,
        input: In<usize>,
        reply: Reply,
    ) -> Result<()> {
        let kernel = kernel.get()?;
        let build = super::kernel::build_for(&kernel, device)?;
        let (device, limits) = (build.device, build.limits());
        let Some(&default) = device.info().sub_group_sizes.first() else {
            bail!(InvalidOperation, "the device does not support sub-groups")
        };
        let width = build.info().sub_group_size.map_or(default, |size| size as usize);
        let required_count = build.info().sub_group_count.map(|count| count as usize);
        let required_items = build.info().required_size.map(|size| size.map(|side| side as usize));
        let items = || {
            let count = dimensions(input_size, "input_value_size")?;
            // SAFETY: the API obliges the caller to pass as many bytes as it counts.
            let size: Option<[usize; 3]> = unsafe { input.padded(count, 1) };
            let size = size.ok_or_else(|| error!(InvalidValue, "input_value is NULL"))?;
            Ok(size.into_iter().fold(1, usize::saturating_mul))
        };
        match name {
            CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => items().and_then(|_| reply.size(width)),
            CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE => reply.size(items()?.div_ceil(width)),
            CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT => {
                let valid = input_size == size_of::<usize>();
                ensure!(
                    valid,
                    InvalidValue,
                    "input_value_size is {input_size}, not that of a size_t"
                );
                let wanted = input.require("input_value")?;
                let size = [wanted.saturating_mul(width), 1, 1];
                let most = limits.max_group_size.min(device.info().max_group_sides[0]);
                let fits = (1..=most).contains(&size[0])
                    && required_items.is_none_or(|it| it == size)
                    && required_count.is_none_or(|it| it == wanted);
                let count = reply.room().map_or(Ok(3), |room| {
                    dimensions(room.min(size_of_val(&size)), "param_value_size")
                })?;
                reply.array(&if fits { size } else { [0; 3] }[..count])
            }
            CL_KERNEL_MAX_NUM_SUB_GROUPS => {
                let most = required_items.map_or(limits.max_group_size, |it| it.iter().product());
                reply.size(most.div_ceil(width).min(required_count.unwrap_or(usize::MAX)))
            }
            CL_KERNEL_COMPILE_NUM_SUB_GROUPS => reply.size(required_count.unwrap_or(0)),
            CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL => {
                let is_required = build.info().attributes.contains("reqd_sub_group_size");
                reply.size(if is_required { width } else { 0 })
            }
            _ => reply.unknown(name),
        }
    }
);
