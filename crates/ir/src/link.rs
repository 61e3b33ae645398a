//! Joins modules: linking units, importing from a library, and dropping what nothing reaches.

use rustc_hash::FxHashMap;

use crate::{
    Entity, FuncId, Function, Global, GlobalId, Linkage, Loc, Module, Op, RelocTarget, Table, Text,
};

/// Why units do not make a program.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LinkError {
    #[error("`{0}` is defined more than once")]
    Duplicate(String),
    #[error("`{0}` is declared with different types in different units")]
    Mismatch(String),
}

/// Merges units by the names of their functions and variables. What no unit defines stays declared.
pub fn link(units: Vec<Module>) -> Result<Module, LinkError> {
    let mut linked = Module::default();
    let (mut functions, mut globals) = (FxHashMap::default(), FxHashMap::default());
    for unit in units {
        let file = |(index, name): (u16, &String)| linked.file(name, unit.texts.get(&index));
        let files: Vec<u16> = (0..=u16::MAX).zip(&unit.files).map(file).collect();
        linked.language = linked.language.max(unit.language);
        let function_ids = place(&unit.functions, &mut linked.functions, &mut functions)?;
        let global_ids = place(&unit.globals, &mut linked.globals, &mut globals)?;
        let rename = |target| match target {
            RelocTarget::Function(id) => RelocTarget::Function(function_ids[id]),
            RelocTarget::Global(id) => RelocTarget::Global(global_ids[id]),
        };
        for (id, func) in unit.functions.iter() {
            let held = &mut linked.functions[function_ids[id]];
            if prevails(func, held)? {
                *held = func.clone();
                held.map_symbols(rename);
                held.map_locs(|loc| match files.get(usize::from(loc.file)) {
                    Some(&file) if loc.line != 0 => Loc { file, ..loc },
                    _ => Loc::default(),
                });
            }
        }
        for (id, global) in unit.globals.iter() {
            let held = &mut linked.globals[global_ids[id]];
            if prevails(global, held)? {
                *held = global.clone();
                held.relocs.iter_mut().for_each(|reloc| reloc.target = rename(reloc.target));
            }
        }
    }
    Ok(linked)
}

/// What functions and variables have in common.
trait Symbol {
    fn name(&self) -> &str;
    fn linkage(&self) -> Linkage;
    fn defined(&self) -> bool;
    fn declare(&self) -> Self;
    fn agrees_with(&self, other: &Self) -> bool;
}

impl Symbol for Function {
    fn name(&self) -> &str {
        &self.name
    }
    fn linkage(&self) -> Linkage {
        self.linkage
    }
    fn defined(&self) -> bool {
        self.is_defined()
    }
    fn declare(&self) -> Self {
        self.declaration()
    }
    fn agrees_with(&self, other: &Self) -> bool {
        self.params == other.params && self.results == other.results
    }
}

impl Symbol for Global {
    fn name(&self) -> &str {
        &self.name
    }
    fn linkage(&self) -> Linkage {
        self.linkage
    }
    fn defined(&self) -> bool {
        self.init.is_some()
    }
    fn declare(&self) -> Self {
        Self { name: self.name.clone(), init: None, relocs: Vec::new(), ..*self }
    }
    fn agrees_with(&self, other: &Self) -> bool {
        self.space == other.space
    }
}

/// Gives each symbol of a unit its place in the program, declaring those that are new.
fn place<K: Entity, S: Symbol>(
    unit: &Table<K, S>,
    linked: &mut Table<K, S>,
    names: &mut FxHashMap<String, K>,
) -> Result<Table<K, K>, LinkError> {
    let place_one = |symbol: &S| {
        if symbol.linkage() == Linkage::Internal {
            return Ok(linked.push(symbol.declare()));
        }
        let name = symbol.name().to_owned();
        let id = *names.entry(name).or_insert_with(|| linked.push(symbol.declare()));
        if linked[id].agrees_with(symbol) {
            Ok(id)
        } else {
            Err(LinkError::Mismatch(symbol.name().to_owned()))
        }
    };
    unit.values().map(place_one).collect()
}

/// Whether `new` takes the place of the symbol that the program holds.
fn prevails<S: Symbol>(new: &S, held: &S) -> Result<bool, LinkError> {
    if !new.defined() || !held.defined() {
        return Ok(new.defined());
    }
    match (new.linkage(), held.linkage()) {
        (Linkage::Weak, _) => Ok(false),
        (_, Linkage::Weak) => Ok(true),
        _ => Err(LinkError::Duplicate(new.name().to_owned())),
    }
}

impl Function {
    /// The functions and variables that the blocks mention, with repeats.
    pub fn symbols(&self) -> impl Iterator<Item = RelocTarget> {
        let insts = self.blocks.values().flat_map(|block| &block.insts);
        insts.filter_map(|&inst| match self.op(inst) {
            Op::Call(id) | Op::FuncAddr(id) => Some(RelocTarget::Function(id)),
            Op::GlobalAddr(id) => Some(RelocTarget::Global(id)),
            _ => None,
        })
    }

    /// Replaces each of [`Self::symbols`] by another of its kind.
    pub fn map_symbols(&mut self, mut map: impl FnMut(RelocTarget) -> RelocTarget) {
        for &inst in self.blocks.values().flat_map(|block| &block.insts) {
            match &mut self.values[inst].op {
                Op::Call(id) | Op::FuncAddr(id) => {
                    if let RelocTarget::Function(new) = map(RelocTarget::Function(*id)) {
                        *id = new;
                    }
                }
                Op::GlobalAddr(id) => {
                    if let RelocTarget::Global(new) = map(RelocTarget::Global(*id)) {
                        *id = new;
                    }
                }
                _ => {}
            }
        }
    }

    fn map_locs(&mut self, map: impl Fn(Loc) -> Loc) {
        self.values.values_mut().for_each(|value| value.loc = map(value.loc));
        self.blocks.values_mut().for_each(|block| block.loc = map(block.loc));
    }
}

impl Module {
    /// The index of a file name, which is added if it is new or has another text.
    fn file(&mut self, name: &str, text: Option<&Text>) -> u16 {
        let is_same = |(index, file)| file == name && self.texts.get(&(index as u16)) == text;
        let index = self.files.iter().enumerate().position(is_same).unwrap_or_else(|| {
            self.texts.extend(text.map(|text| (self.files.len() as u16, text.clone())));
            self.files.push(name.to_owned());
            self.files.len() - 1
        });
        index as u16
    }

    /// Gives the declaration `id` the body of the library's function `source`, and copies what that
    /// needs. Copies have no source positions.
    ///
    /// What is internal to the library is copied afresh. Its other symbols are matched by name, so
    /// they are shared between imports, and those that it only declares may be left declared here.
    pub fn import(&mut self, id: FuncId, library: &Module, source: FuncId) {
        let mut import = Import { into: self, library, placed: Vec::new(), pending: Vec::new() };
        let first = (RelocTarget::Function(source), RelocTarget::Function(id));
        import.placed.push(first);
        import.pending.push(first);
        import.run();
    }

    /// The functions and variables that `roots` lead to, in the order in which they are found.
    /// The blocks that they enqueue are kernels of their own, and are not among them.
    pub fn reachable(&self, roots: impl IntoIterator<Item = RelocTarget>) -> Vec<RelocTarget> {
        self.reach(roots, false)
    }

    /// The variables among what a function reaches.
    pub fn reachable_globals(&self, root: FuncId) -> impl Iterator<Item = (GlobalId, &Global)> {
        let reached = self.reachable([RelocTarget::Function(root)]);
        reached.into_iter().filter_map(|target| match target {
            RelocTarget::Global(id) => Some((id, &self.globals[id])),
            RelocTarget::Function(_) => None,
        })
    }

    fn reach(
        &self,
        roots: impl IntoIterator<Item = RelocTarget>,
        blocks: bool,
    ) -> Vec<RelocTarget> {
        let mut functions = Table::filled(self.functions.len(), false);
        let mut globals = Table::filled(self.globals.len(), false);
        let mut is_new = |target: &RelocTarget| match *target {
            RelocTarget::Function(id) => !std::mem::replace(&mut functions[id], true),
            RelocTarget::Global(id) => !std::mem::replace(&mut globals[id], true),
        };
        let mut found: Vec<RelocTarget> = roots.into_iter().filter(&mut is_new).collect();
        let mut next = 0;
        while let Some(&target) = found.get(next) {
            next += 1;
            match target {
                RelocTarget::Function(id) => {
                    found.extend(self.functions[id].symbols().filter(&mut is_new));
                }
                RelocTarget::Global(id) => {
                    let relocs = self.globals[id].relocs.iter();
                    let followed = relocs.filter(|reloc| blocks || !self.names_block(reloc));
                    found.extend(followed.map(|reloc| reloc.target).filter(&mut is_new));
                }
            }
        }
        found
    }

    /// Drops the functions and variables that no kernel reaches, and renumbers the rest in order.
    pub fn drop_unreachable(&mut self) {
        let mut functions = Table::filled(self.functions.len(), None);
        let mut globals = Table::filled(self.globals.len(), None);
        for target in self.reach(self.kernels().map(|(id, ..)| RelocTarget::Function(id)), true) {
            match target {
                RelocTarget::Function(id) => functions[id] = Some(id),
                RelocTarget::Global(id) => globals[id] = Some(id),
            }
        }
        compact(&mut self.functions, &mut functions);
        compact(&mut self.globals, &mut globals);
        let rename = |target| match target {
            RelocTarget::Function(id) => functions[id].map_or(target, RelocTarget::Function),
            RelocTarget::Global(id) => globals[id].map_or(target, RelocTarget::Global),
        };
        self.functions.values_mut().for_each(|func| func.map_symbols(rename));
        for reloc in self.globals.values_mut().flat_map(|global| &mut global.relocs) {
            reloc.target = rename(reloc.target);
        }
    }

    /// The names of the functions and variables that are declared and not defined.
    pub fn undefined(&self) -> impl Iterator<Item = &str> {
        let functions = self.functions.values().filter(|func| !func.defined()).map(Symbol::name);
        functions.chain(self.globals.values().filter(|global| !global.defined()).map(Symbol::name))
    }
}

/// Keeps the symbols that have an entry in `kept`, and writes their new numbers there.
fn compact<K: Entity, S: Symbol>(symbols: &mut Table<K, S>, kept: &mut Table<K, Option<K>>) {
    let mut old = std::mem::take(symbols);
    for (symbol, kept) in old.values_mut().zip(kept.values_mut()) {
        if kept.is_some() {
            let left = symbol.declare();
            *kept = Some(symbols.push(std::mem::replace(symbol, left)));
        }
    }
}

struct Import<'a> {
    into: &'a mut Module,
    library: &'a Module,
    /// A library's symbols and their places here. One import needs few.
    placed: Vec<(RelocTarget, RelocTarget)>,
    /// Those of `placed` that are still to be copied.
    pending: Vec<(RelocTarget, RelocTarget)>,
}

impl Import<'_> {
    fn run(&mut self) {
        while let Some(pair) = self.pending.pop() {
            match pair {
                (RelocTarget::Function(from), RelocTarget::Function(to)) => {
                    let mut func = self.library.functions[from].clone();
                    func.map_symbols(|target| self.place(target));
                    func.map_locs(|_| Loc::default());
                    func.name = std::mem::take(&mut self.into.functions[to].name);
                    func.linkage = self.into.functions[to].linkage;
                    self.into.functions[to] = func;
                }
                (RelocTarget::Global(from), RelocTarget::Global(to)) => {
                    let mut global = self.library.globals[from].clone();
                    global.relocs.iter_mut().for_each(|to| to.target = self.place(to.target));
                    self.into.globals[to] = global;
                }
                _ => unreachable!("a symbol is placed among its own kind"),
            }
        }
    }

    fn place(&mut self, from: RelocTarget) -> RelocTarget {
        if let Some(&(_, to)) = self.placed.iter().find(|pair| pair.0 == from) {
            return to;
        }
        let (to, wanted) = match from {
            RelocTarget::Function(id) => {
                let (to, wanted) = find(&self.library.functions[id], &mut self.into.functions);
                (RelocTarget::Function(to), wanted)
            }
            RelocTarget::Global(id) => {
                let (to, wanted) =
                    find::<GlobalId, _>(&self.library.globals[id], &mut self.into.globals);
                (RelocTarget::Global(to), wanted)
            }
        };
        self.placed.push((from, to));
        if wanted {
            self.pending.push((from, to));
        }
        to
    }
}

/// Finds or declares a library's symbol, and says whether its definition is wanted.
fn find<K: Entity, S: Symbol>(symbol: &S, table: &mut Table<K, S>) -> (K, bool) {
    let shared = |each: &S| each.linkage() != Linkage::Internal;
    let same = |each: &S| shared(each) && each.name() == symbol.name() && each.agrees_with(symbol);
    let held = table.iter().find(|(_, each)| shared(symbol) && same(each)).map(|(id, _)| id);
    let id = held.unwrap_or_else(|| table.push(symbol.declare()));
    (id, symbol.defined() && !table[id].defined())
}
