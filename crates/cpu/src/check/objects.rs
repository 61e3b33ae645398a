//! The objects that a launch can reach, by their [`Handle`].

use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::Arc;

use weftcl_builtins::image::Descriptor;
use weftcl_check::Footprint;
use weftcl_instrument::{GAP, Handle, Usage};
use weftcl_ir::{Entity, GlobalId, Space};
use weftcl_runtime::Access;
use weftcl_runtime::device::{Arg, Bytes, MEMORY_ALIGN};

use super::Subject;
use super::cells::{Arena, Cells};
use super::footprint::Touched;
use super::order::Realm;
use super::shadow::{self, Block};
use crate::os::pages::page_bytes;

/// What the source calls an object.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Name {
    /// Memory of the host's, or none at all.
    Unknown,
    Arg(usize),
    Global(GlobalId),
    /// With the site of its declaration.
    Private(u32),
    /// One that no argument points to.
    Allocation,
}

#[derive(Clone, Copy)]
pub struct Object {
    pub name: Name,
    pub space: Space,
    pub start: u64,
    pub size: u64,
    /// An address that counts as aligned. Where the host has put a buffer is not the kernel's fault.
    pub aligned: u64,
    pub allowed: Access,
    /// Of its first byte. Null if it is always defined.
    pub shadow: *mut u8,
    /// An index into [`Objects::blocks`], if it is in one of the device's allocations.
    pub block: Option<u32>,
    /// An index into [`Objects::touched`], if it is in global memory.
    pub region: Option<u32>,
    pub cells: Cells,
}

impl Object {
    fn new(name: Name, space: Space, bytes: Range<u64>) -> Self {
        let allowed = if space == Space::Constant { Access::READ } else { Access::BOTH };
        let (start, size, cells) = (bytes.start, bytes.end - bytes.start, Cells::NONE);
        let (aligned, shadow, block, region) = (start, null_mut(), None, None);
        Self { name, space, start, size, aligned, allowed, shadow, block, region, cells }
    }

    pub fn span(&self) -> Range<u64> {
        self.start..self.start + self.size
    }

    pub fn shadow_of(&self, address: u64) -> *mut u8 {
        self.shadow.wrapping_add(address.wrapping_sub(self.start) as usize)
    }
}

/// What one running work-group has for an object in local memory.
pub struct Local {
    index: usize,
    shadow: Vec<u8>,
    cells: Cells,
}

pub struct Objects<'a> {
    subject: Subject<'a>,
    pub table: Vec<Object>,
    pub blocks: Vec<Arc<Block>>,
    pub touched: Vec<Touched>,
    /// The entries that stand for one private variable, and for one piece of the host's memory.
    private: usize,
    foreign: usize,
    /// The address of each image's descriptor, with the entry of its pixels.
    images: Vec<(u64, usize)>,
    /// The handles of private variables, and of the objects that addresses have led to, by their start.
    declared: BTreeMap<u64, Handle>,
    located: BTreeMap<u64, usize>,
    arena: Arena,
}

fn span(bytes: Bytes) -> Range<u64> {
    bytes.address as u64..bytes.address as u64 + bytes.size as u64
}

impl<'a> Objects<'a> {
    /// # Safety
    ///
    /// `args` match the kernel's parameters and name live memory.
    pub unsafe fn new(
        subject: Subject<'a>,
        args: &[Arg],
        allowed: &[Access],
        arena: Arena,
    ) -> Self {
        let unknown = Object::new(Name::Unknown, Space::Generic, 0..0);
        let (mut table, mut pixels) = (vec![unknown], Vec::new());
        for (index, &arg) in args.iter().enumerate() {
            let (name, allowed) =
                (Name::Arg(index), allowed.get(index).copied().unwrap_or(Access::BOTH));
            let buffer =
                |bytes| Object { allowed, ..Object::new(name, Space::Global, span(bytes)) };
            table.push(match arg {
                Arg::Word(_) | Arg::Pointer { object: Bytes::ALL, .. } => unknown,
                Arg::Bytes(bytes) => Object::new(name, Space::Constant, span(bytes)),
                Arg::Buffer(bytes) => buffer(bytes),
                Arg::Pointer { object, .. } => Object { aligned: 0, ..buffer(object) },
                Arg::Local(size) => Object::new(name, Space::Local, 0..size as u64),
                Arg::Image { descriptor, pixels: bytes } => {
                    pixels.push((descriptor.address as u64, index, buffer(bytes)));
                    Object::new(name, Space::Constant, span(descriptor))
                }
            });
        }
        for (id, global) in subject.module().globals.iter() {
            let start = subject.kernel.variables.addresses()[id.index()];
            let is_absent =
                global.space == Space::Local && subject.compiled.locals.offsets[id].is_none();
            let object = Object::new(Name::Global(id), global.space, start..start + global.size);
            table.push(if is_absent { unknown } else { object });
        }
        let (mut usage, mut images) = (subject.facts().usage.clone(), Vec::new());
        for (descriptor, index, object) in pixels {
            let mut own = usage[Handle::of_arg(index).index()].and(usage[Handle::UNKNOWN.index()]);
            // SAFETY: the caller's promise.
            let texel_bytes = unsafe { (*(descriptor as *const Descriptor)).texel_bytes };
            own.writes |= if own.writes != 0 { texel_bytes } else { 0 };
            images.push((descriptor, table.len()));
            table.push(object);
            usage.push(own);
        }
        let (private, foreign) = (table.len(), table.len() + 1);
        table.extend([Object::new(Name::Unknown, Space::Private, 0..0), unknown]);
        let (blocks, touched, declared, located) = Default::default();
        let mut this = Self {
            subject,
            table,
            blocks,
            touched,
            private,
            foreign,
            images,
            declared,
            located,
            arena,
        };
        this.cover_arguments(&usage);
        this
    }

    /// Objects that overlap share their cells. So do all in one allocation, if a pointer could
    /// lead to the whole of it.
    fn cover_arguments(&mut self, usage: &[Usage]) {
        let mut extents = Vec::new();
        for index in 0..usage.len() {
            let object = self.table[index];
            if object.space == Space::Global && object.size > 0 {
                let whole = self.attach(index).filter(|_| self.subject.facts().has_strays);
                extents.push((whole.unwrap_or(object.span()), index));
            }
        }
        extents.sort_by_key(|extent| extent.0.start);
        let mut rest = &extents[..];
        while let [(first, _), ..] = rest {
            let mut bytes = first.clone();
            let overlaps = |(next, _): &&(Range<u64>, usize)| {
                (next.start < bytes.end).then(|| bytes.end = bytes.end.max(next.end)).is_some()
            };
            let members;
            (members, rest) = rest.split_at(rest.iter().take_while(overlaps).count());
            let members: Vec<_> = members.iter().map(|member| member.1).collect();
            let all = members.iter().fold(Usage::default(), |all, &index| all.and(usage[index]));
            self.cover(bytes, &members, all);
        }
    }

    /// Gives an object its shadow, and says which bytes its allocation has.
    fn attach(&mut self, index: usize) -> Option<Range<u64>> {
        let object = &mut self.table[index];
        let (block, grant) =
            shadow::find(object.start, 0).filter(|it| object.span().end <= it.0.span().end)?;
        object.allowed.read &= grant.allowed.read;
        object.allowed.write &= grant.allowed.write;
        (object.shadow, object.block) =
            (block.shadow_of(object.start), Some(self.blocks.len() as u32));
        let all = block.span();
        self.blocks.push(block);
        Some(all)
    }

    fn cover(&mut self, bytes: Range<u64>, members: &[usize], usage: Usage) {
        let mut usage = usage.and(self.subject.facts().usage[Handle::UNKNOWN.index()]);
        if usage.writes != 0 {
            let skew = |&index: &usize| self.table[index].aligned.wrapping_sub(bytes.start) as u32;
            usage.writes |= members.iter().map(skew).fold(0, |all, skew| all | skew);
        }
        let cells = self.arena.cells(bytes.clone(), usage, Realm::Global);
        for &index in members {
            (self.table[index].cells, self.table[index].region) =
                (cells, Some(self.touched.len() as u32));
        }
        self.touched.push(Touched::new(bytes));
    }

    /// For another work-group that runs at the same time.
    pub fn new_locals(&mut self) -> Vec<Local> {
        let facts = self.subject.facts();
        let locals = self.table.iter().enumerate().filter(|it| it.1.space == Space::Local);
        let local = |(index, object): (usize, &Object)| {
            let is_internal =
                matches!(object.name, Name::Global(id) if facts.internal.contains(&id));
            let usage = facts.usage[index].and(facts.usage[Handle::UNKNOWN.index()]);
            let usage = if is_internal { Usage::default() } else { usage };
            let cells = self.arena.cells(0..object.size, usage, Realm::Local);
            Local { index, shadow: vec![0; object.size as usize], cells }
        };
        locals.map(local).collect()
    }

    /// Puts an object where `address_of` says, and gives its bytes. With `is_new`, they are undefined.
    pub fn use_local(
        &mut self,
        local: &mut Local,
        is_new: bool,
        address_of: impl Fn(Name) -> u64,
    ) -> Range<u64> {
        if is_new {
            local.shadow.fill(self.fresh_shadow());
        }
        let object = &mut self.table[local.index];
        let start = address_of(object.name);
        (object.start, object.aligned) = (start, start);
        (object.shadow, object.cells) = (local.shadow.as_mut_ptr(), local.cells.at(start));
        object.span()
    }

    fn fresh_shadow(&self) -> u8 {
        if self.subject.facts().has_unseen_writes { 0 } else { shadow::UNDEFINED }
    }

    /// The index of an object. That of a private one holds until the next call.
    #[inline(always)]
    pub fn index(&mut self, handle: Handle) -> usize {
        let Some((number, start)) = handle.as_private() else { return handle.index() };
        let (variable, object) =
            (self.subject.facts().variables[number], &mut self.table[self.private]);
        (object.name, object.size) = (Name::Private(variable.site), variable.size);
        (object.start, object.aligned) = (start, start);
        object.shadow = (start + variable.size + GAP) as *mut u8;
        self.private
    }

    /// Makes a private variable defined or undefined, and gives its bytes.
    ///
    /// # Safety
    ///
    /// The variable is live.
    pub unsafe fn reset(&mut self, handle: Handle, is_defined: bool) -> Range<u64> {
        let (index, byte) = (self.index(handle), if is_defined { 0 } else { self.fresh_shadow() });
        let object = &self.table[index];
        // SAFETY: the variable has been given room for its shadow.
        unsafe { object.shadow.write_bytes(byte, object.size as usize) };
        if self.subject.facts().has_strays
            && self.declared.insert(object.start, handle) != Some(handle)
        {
            // Those of functions that have returned may be in the way.
            let within = object.start + 1..=object.start + object.size;
            self.declared.extract_if(within, |_, _| true).for_each(drop);
        }
        object.span()
    }

    pub fn image(&self, descriptor: u64) -> Option<usize> {
        self.images.iter().find(|image| image.0 == descriptor).map(|image| image.1)
    }

    /// The object that an address is in or just behind, or else is at most `margin` bytes from.
    pub fn locate(&mut self, address: u64, margin: u64) -> Handle {
        let holds = |object: &Object| {
            object.size > 0
                && address.wrapping_sub(object.start).wrapping_add(margin)
                    <= object.size + 2 * margin
        };
        let private =
            self.declared.range(..=address.saturating_add(margin)).next_back().map(|it| *it.1);
        let known = self.located.range(..=address).next_back().map(|it| Handle(*it.1 as u64));
        for handle in private.into_iter().chain(known) {
            let index = self.index(handle);
            if holds(&self.table[index]) {
                return handle;
            }
        }
        let index = match shadow::find(address, MEMORY_ALIGN as u64) {
            Some((block, grant)) => {
                let index = self.allocation(&block, grant.bytes);
                self.located.insert(self.table[index].start, index);
                // The space around an allocation is nobody else's.
                (margin > 0 || holds(&self.table[index])).then_some(index)
            }
            None => {
                let fitting =
                    self.table[..self.private].iter().enumerate().filter(|it| holds(it.1));
                fitting.max_by_key(|(_, it)| (it.span().contains(&address), it.size)).map(|it| it.0)
            }
        };
        index.map_or(Handle::UNKNOWN, |index| Handle(index as u64))
    }

    fn allocation(&mut self, block: &Arc<Block>, used: Range<u64>) -> usize {
        let is_within =
            |it: &Object| it.block.is_some_and(|at| Arc::ptr_eq(&self.blocks[at as usize], block));
        let is_whole = |it: &Object| is_within(it) && it.span() == used;
        if let Some(index) = self.table.iter().position(is_whole) {
            return index;
        }
        let (part, index) = (self.table.iter().copied().find(is_within), self.table.len());
        self.table.push(Object::new(Name::Allocation, Space::Global, used));
        self.attach(index);
        match part.filter(|_| self.subject.facts().has_strays) {
            Some(part) => {
                (self.table[index].cells, self.table[index].region) = (part.cells, part.region)
            }
            None => self.cover(block.span(), &[index], Usage::default()),
        }
        index
    }

    /// The entry for some bytes of the host's own memory, if it has any there. Nothing else is known
    /// of them. It holds until the next call.
    pub fn foreign(&mut self, bytes: Range<u64>) -> Option<usize> {
        let known = self.table[self.foreign].span();
        if bytes.start < known.start || known.end < bytes.end {
            let page = page_bytes() as u64;
            let pages = bytes.start / page * page..bytes.end.checked_next_multiple_of(page)?;
            let size = (pages.end - pages.start) as usize;
            // SAFETY: with this flag, the call only fails where nothing is mapped.
            if unsafe { libc::msync(pages.start as _, size, libc::MS_ASYNC) } != 0 {
                return None;
            }
            self.table[self.foreign] = Object::new(Name::Unknown, Space::Global, pages);
        }
        Some(self.foreign)
    }

    pub fn finish(self, time: u32) -> Footprint {
        self.arena.give_back(time);
        let mut footprint = Footprint::default();
        self.touched.iter().for_each(|touched| touched.list(&mut footprint));
        footprint
    }
}
