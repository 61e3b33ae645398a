//! Variables in the global, constant and shared state spaces, and their initialisers.

use weftcl_ir::{Global, GlobalId, Reloc, RelocTarget, Space};

use crate::syntax::{Element, Variable, Visibility};
use crate::types::StateSpace;
use crate::unit::{Symbol, Unit, linkage};
use crate::{Model, Result};

impl<'a> Unit<'a> {
    /// Declares or defines a variable outside all functions.
    pub fn module_variable(&mut self, variable: &Variable<'a>) -> Result<()> {
        let name = variable.name;
        let earlier = match self.symbols.get(name) {
            None => None,
            Some(&Symbol::Variable(id)) if self.module.globals[id].init.is_none() => Some(id),
            Some(Symbol::Variable(_))
                if matches!(variable.visibility, Visibility::Extern | Visibility::Weak) =>
            {
                return Ok(());
            }
            Some(_) => bail!("`{name}` is declared twice"),
        };
        if variable.is_dynamic_shared() {
            self.symbols.insert(name, Symbol::DynamicShared);
            return Ok(());
        }
        let mut global = global(variable)?;
        if !self.is_shared(variable) {
            global.name = self.private_name(name);
        }
        let id = earlier.unwrap_or_else(|| self.module.globals.push(global.clone()));
        self.module.globals[id] = global;
        self.symbols.insert(name, Symbol::Variable(id));
        self.initialise(id, variable)
    }

    pub fn function_variable(&mut self, variable: &Variable) -> Result<GlobalId> {
        let id = self.module.globals.push(global(variable)?);
        self.initialise(id, variable).map(|()| id)
    }

    fn initialise(&mut self, id: GlobalId, variable: &Variable) -> Result<()> {
        let Some(elements) = &variable.init else { return Ok(()) };
        let (ty, mut bytes, mut relocs) = (variable.ty, Vec::new(), Vec::new());
        for &element in elements {
            let bits = match element {
                Element::Number(number) => {
                    ty.literal(number).ok_or_else(|| format!("a number does not suit {ty}"))?
                }
                Element::Address { name, .. } if ty.bits != 64 || ty.is_float() => {
                    bail!("the address of `{name}` does not fit {ty}")
                }
                Element::Address { name, generic, offset } => match self.symbols.get(name) {
                    Some(&Symbol::Function(function)) => {
                        let target = RelocTarget::Function(function);
                        relocs.push(Reloc { offset: bytes.len() as u64, target, addend: offset });
                        0
                    }
                    Some(&Symbol::Variable(to))
                        if self.module.globals[to].space != Space::Local =>
                    {
                        let moved = generic && self.model == Model::Strict;
                        let window =
                            if moved { crate::window(self.module.globals[to].space) } else { 0 };
                        let (target, addend) =
                            (RelocTarget::Global(to), offset.wrapping_add_unsigned(window));
                        relocs.push(Reloc { offset: bytes.len() as u64, target, addend });
                        0
                    }
                    Some(_) => bail!("`{name}` is shared, so data cannot hold its address"),
                    None => bail!("`{name}` is not declared"),
                },
            };
            bytes.extend(&bits.to_le_bytes()[..ty.bytes() as usize]);
        }
        ensure!(bytes.len() as u64 <= variable.extent.size, "the initialiser is too long");
        let global = &mut self.module.globals[id];
        (global.init, global.relocs) = (Some(bytes), relocs);
        Ok(())
    }
}

fn global(variable: &Variable) -> Result<Global> {
    let &Variable { name, visibility, extent, .. } = variable;
    let StateSpace::Memory(space @ (Space::Global | Space::Constant | Space::Local)) =
        variable.space
    else {
        bail!("`{name}` can only be declared in a function");
    };
    let defined = visibility != Visibility::Extern;
    let has_contents = defined && space != Space::Local;
    ensure!(has_contents || variable.init.is_none(), "`{name}` cannot have an initialiser");
    ensure!(variable.count.is_none(), "only registers can be declared by a count");
    Ok(Global {
        name: name.to_owned(),
        linkage: linkage(visibility),
        space,
        size: extent.size,
        align: extent.align,
        init: defined.then(Vec::new),
        relocs: Vec::new(),
    })
}

impl Variable<'_> {
    pub fn is_dynamic_shared(&self) -> bool {
        self.visibility == Visibility::Extern && self.space == StateSpace::Memory(Space::Local)
    }
}
