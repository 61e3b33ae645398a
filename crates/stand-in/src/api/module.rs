//! Linking and loading modules, and launching their kernels. A linked image is its own PTX text.

use std::collections::VecDeque;
use std::ffi::{CStr, CString, c_char};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::stream::stream;
use super::{Handles, Out, current, own};
use crate::machine::{Entry, Grid, Image, Module};
use crate::settings::{DEFAULT_SHARED_BYTES, SETTINGS};
use crate::status::Result;
use crate::streams;

const ERROR_LOG: i32 = 5;
const ERROR_LOG_BYTES: i32 = 6;
const INPUT_PTX: i32 = 1;
const MAX_DYNAMIC_SHARED_BYTES: i32 = 8;

struct Link {
    /// The address and the size of the caller's buffer for errors.
    log: Option<(usize, usize)>,
    text: OnceLock<CString>,
}

struct Loaded {
    module: Arc<Module>,
    /// The handle of each entry.
    functions: Vec<usize>,
}

struct Function {
    module: Arc<Module>,
    index: usize,
    most_shared: AtomicU32,
}

impl Function {
    fn entry(&self) -> &Entry {
        &self.module.image.entries[self.index]
    }
}

static LINKS: Handles<Link> = Handles::new();
static MODULES: Handles<Loaded> = Handles::new();
static FUNCTIONS: Handles<Function> = Handles::new();

fn function(handle: usize) -> Result<Arc<Function>> {
    let function = FUNCTIONS.get(handle)?;
    own(function.module.device).map(|()| function)
}

/// The last few images are kept, so that loading what was just linked does not read it again.
fn assemble(text: &[u8]) -> Result<Arc<Image>> {
    static RECENT: Mutex<VecDeque<Arc<Image>>> = Mutex::new(VecDeque::new());
    if let Some(image) = RECENT.lock().iter().find(|image| image.text().as_bytes() == text) {
        return Ok(image.clone());
    }
    let image = Image::assemble(&String::from_utf8_lossy(text))?;
    let mut recent = RECENT.lock();
    recent.truncate(7);
    recent.push_front(image.clone());
    Ok(image)
}

/// A string that the caller vouches for, unless it is null.
#[repr(transparent)]
struct Text(*const c_char);

impl Text {
    fn get(&self) -> Result<&CStr> {
        require!(!self.0.is_null(), InvalidValue, "a string is null");
        // SAFETY: the caller of the C function passed a string.
        Ok(unsafe { CStr::from_ptr(self.0) })
    }
}

exports! {
    fn cuLinkCreate_v2(count: u32, options: *const i32, values: *const usize, link: Out<usize>) {
        current()?;
        // SAFETY: the caller gives as many options and values as it counts.
        let given = (0..count as usize).map(|at| unsafe { (*options.add(at), *values.add(at)) });
        let value = |option| given.clone().find(|each| each.0 == option).map(|each| each.1);
        link.put(LINKS.add(Link { log: value(ERROR_LOG).zip(value(ERROR_LOG_BYTES)), text: OnceLock::new() }))
    }

    fn cuLinkAddData_v2(link: usize, kind: i32, data: *const u8, size: usize, _: Text, _: u32, _: usize, _: usize) {
        current()?;
        let link = LINKS.get(link)?;
        require!(kind == INPUT_PTX && !data.is_null(), InvalidValue, "the input is no PTX");
        // SAFETY: the caller gives this many bytes.
        let text = CStr::from_bytes_until_nul(unsafe { std::slice::from_raw_parts(data, size) });
        let text = text.map_err(|_| refusal!(InvalidValue, "the PTX does not end with a NUL"))?;
        assemble(text.to_bytes()).inspect_err(|refusal| {
            let Some((log, room @ 1..)) = link.log else { return };
            let words = [&refusal.reason.as_bytes()[..refusal.reason.len().min(room - 1)], b"\0"].concat();
            // SAFETY: the caller keeps its buffer for as long as the link lives.
            unsafe { words.as_ptr().copy_to(log as *mut u8, words.len()) };
        })?;
        link.text.set(text.into()).map_err(|_| refusal!(InvalidValue, "the stand-in links one input"))
    }

    fn cuLinkComplete(link: usize, image: Out<*const c_char>, size: Out<usize>) {
        current()?;
        let link = LINKS.get(link)?;
        let text = link.text.get().ok_or_else(|| refusal!(InvalidValue, "there is no input"))?;
        image.put(text.as_ptr())?;
        size.put(text.count_bytes() + 1)
    }

    fn cuLinkDestroy(link: usize) {
        LINKS.remove(link)
    }

    fn cuModuleLoadData(handle: Out<usize>, image: Text) {
        let device = current()?;
        let module = Arc::new(assemble(image.get()?.to_bytes())?.load(device)?);
        let functions = module.image.entries.iter().enumerate().map(|(index, entry)| {
            let most_shared = AtomicU32::new(DEFAULT_SHARED_BYTES - entry.shared_bytes());
            FUNCTIONS.add(Function { module: module.clone(), index, most_shared })
        });
        handle.put(MODULES.add(Loaded { functions: functions.collect(), module }))
    }

    fn cuModuleUnload(handle: usize) {
        let loaded = MODULES.get(handle)?;
        own(loaded.module.device)?;
        streams::synchronize(loaded.module.device)?;
        loaded.functions.iter().try_for_each(|&function| FUNCTIONS.remove(function))?;
        MODULES.remove(handle)
    }

    fn cuModuleGetFunction(function: Out<usize>, handle: usize, name: Text) {
        let loaded = MODULES.get(handle)?;
        own(loaded.module.device)?;
        function.put(loaded.functions[loaded.module.image.entry(&name.get()?.to_string_lossy())?])
    }

    fn cuFuncGetAttribute(value: Out<u32>, attribute: i32, handle: usize) {
        let function = function(handle)?;
        value.put(match attribute {
            0 => 1024,
            1 => function.entry().shared_bytes(),
            3 => function.entry().local_bytes as u32,
            // Registers for each thread.
            4 => 32,
            MAX_DYNAMIC_SHARED_BYTES => function.most_shared.load(Relaxed),
            _ => return Err(refusal!(InvalidValue, "the stand-in lacks attribute {attribute}")),
        })
    }

    fn cuFuncSetAttribute(handle: usize, attribute: i32, value: u32) {
        let function = function(handle)?;
        require!(attribute == MAX_DYNAMIC_SHARED_BYTES, InvalidValue, "the stand-in lacks attribute {attribute}");
        let most = SETTINGS.most_shared_bytes() - function.entry().shared_bytes();
        require!(value <= most, InvalidValue, "{value} bytes of shared memory, where {most} are left");
        function.most_shared.store(value, Relaxed);
        Ok(())
    }

    fn cuLaunchKernel(
        handle: usize, blocks_x: u32, blocks_y: u32, blocks_z: u32,
        threads_x: u32, threads_y: u32, threads_z: u32, shared_bytes: u32,
        on: usize, pointers: *const *const u8, extra: usize,
    ) {
        let (function, stream) = (function(handle)?, stream(on)?);
        let (blocks, threads) = ([blocks_x, blocks_y, blocks_z], [threads_x, threads_y, threads_z]);
        let (grid, entry) = (Grid { blocks, threads, shared_bytes }, function.entry());
        function.module.check(function.index, grid, function.most_shared.load(Relaxed))?;
        let given = extra == 0 && (entry.params.is_empty() || !pointers.is_null());
        require!(given, InvalidValue, "the parameters are not given one by one");
        let mut params = vec![0; entry.param_bytes()];
        for (index, place) in entry.params.iter().enumerate() {
            // SAFETY: the caller gives the address of each parameter's bytes.
            unsafe { (*pointers.add(index)).copy_to(params[place.clone()].as_mut_ptr(), place.len()) };
        }
        stream.run(move || function.module.launch(function.index, grid, &params))
    }
}
