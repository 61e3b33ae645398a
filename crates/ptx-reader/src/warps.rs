//! What a kernel needs of its warps as a whole.

use crate::Program;

impl Program {
    /// A kernel that can tell its warps apart needs sub-groups of their size.
    pub(crate) fn size_sub_groups(&mut self) {
        for kernel in &self.kernels {
            let size = self.module.sees_sub_groups(kernel.id).then_some(32);
            if let Some(info) = &mut self.module.functions[kernel.id].kernel {
                info.sub_group_size = size;
            }
        }
    }

    /// See [`weftcl_ir::Module::keep_in_step`] and [`weftcl_ir::Module::protect_broadcasts`].
    pub fn keep_warps_in_step(&mut self) {
        for kernel in &self.kernels {
            self.module.keep_in_step(kernel.id);
            self.module.protect_broadcasts(kernel.id);
        }
        self.size_sub_groups();
    }
}
