//! Lets functions that take or return structs be linked with OpenCL C.
//!
//! There a small struct travels as its scalars, and the caller copies a large one. Here both are
//! `ByVal` or `Sret` pointers. So such a function has a second form, which is the one that the linker
//! sees, and one of the two only calls the other.

use weftcl_ir::{Args, FuncId, Function, Space, Type};

use super::Body;
use super::memory::Place;
use crate::outline::Mark;
use crate::types::{Kind, Ty};
use crate::unit::Unit;
use crate::{Id, Result};

/// A parameter, by what becomes of it in the linker's form.
#[derive(Clone, Copy)]
enum Param {
    /// It is the same there, as this many scalars.
    Same(usize),
    Scalars(Ty, Space),
    Result(Ty, Space),
    Copied(Ty, Space),
}

/// The form of a function that the linker sees.
pub struct Bridge {
    pub declaration: Function,
    params: Vec<Param>,
}

impl Bridge {
    /// `None` if the function needs none.
    pub fn plan(unit: &Unit, id: Id, own: &Function) -> Result<Option<Self>> {
        let (mut declaration, mut params) = (own.declaration(), Vec::new());
        declaration.params.clear();
        for (&param, ty) in unit.outline.function(id)?.params.iter().zip(unit.signature(id)?.1) {
            let has = |mark| unit.outline.has(param, mark);
            let kind = match unit.types[ty].kind {
                Kind::Pointer(space, Some(to)) if has(Mark::ByValue) => {
                    if is_small(unit, to)? {
                        Param::Scalars(to, space)
                    } else {
                        Param::Copied(to, space)
                    }
                }
                Kind::Pointer(space, Some(to))
                    if has(Mark::Returned)
                        && declaration.results.is_empty()
                        && is_small(unit, to)? =>
                {
                    Param::Result(to, space)
                }
                _ => Param::Same(unit.types[ty].scalars as usize),
            };
            match kind {
                Param::Scalars(to, _) => declaration.params.extend(unit.passed(&[to])?),
                Param::Result(to, _) => declaration.results = unit.passed(&[to])?,
                Param::Same(_) | Param::Copied(..) => {
                    declaration.params.extend(unit.passed(&[ty])?)
                }
            }
            params.push(kind);
        }
        let differs = params.iter().any(|param| !matches!(param, Param::Same(_)));
        Ok(differs.then_some(Self { declaration, params }))
    }

    /// Defines the linker's form by the module's own.
    pub fn export(mut self, unit: &mut Unit, own: FuncId) -> Result<Function> {
        let mut body = Body::new(unit, &mut self.declaration);
        let mut given = body.b.func.blocks[Function::ENTRY].params.clone().into_iter();
        let (mut args, mut result) = (Args::new(), None);
        for param in self.params {
            match param {
                Param::Same(count) => args.extend(given.by_ref().take(count)),
                Param::Copied(..) => args.extend(given.next()),
                Param::Scalars(ty, _) => {
                    let parts: Args =
                        given.by_ref().take(body.unit.types[ty].scalars as usize).collect();
                    args.push(body.spill(ty, &parts)?.address);
                }
                Param::Result(ty, _) => {
                    let place = body.temporary(ty)?;
                    args.push(place.address);
                    result = Some((place, ty));
                }
            }
        }
        let mut results = body.forward(own, &args);
        if let Some((place, ty)) = result {
            results = body.load(place, ty).map(|parts| body.pass(&parts))?;
        }
        body.b.ret(&results);
        Ok(self.declaration)
    }

    /// Defines the module's own form by the linker's, which has been declared as `linked`.
    pub fn import(&self, unit: &mut Unit, own: &mut Function, linked: FuncId) -> Result<()> {
        let mut body = Body::new(unit, own);
        let mut given = body.b.func.blocks[Function::ENTRY].params.clone().into_iter();
        let (mut args, mut result) = (Args::new(), None);
        for &param in &self.params {
            let (ty, space) = match param {
                Param::Same(count) => {
                    args.extend(given.by_ref().take(count));
                    continue;
                }
                Param::Scalars(ty, space) | Param::Result(ty, space) | Param::Copied(ty, space) => {
                    (ty, space)
                }
            };
            let address = given.next().unwrap_or_else(|| body.b.int(Type::PTR, 0));
            let place = Place::new(address, space, body.unit.types[ty].align, Some(ty));
            match param {
                Param::Result(..) => result = Some((place, ty)),
                Param::Scalars(..) => {
                    args.extend(body.load(place, ty).map(|parts| body.pass(&parts))?)
                }
                _ => {
                    let copy = body.temporary(ty)?;
                    body.copy(copy, Some(place), body.unit.types[ty].size)?;
                    args.push(copy.address);
                }
            }
        }
        let mut results = body.forward(linked, &args);
        if let Some((place, ty)) = result {
            body.store(place, ty, &std::mem::take(&mut results))?;
        }
        body.b.ret(&results);
        Ok(())
    }
}

/// Gaps may be members of a union, which its scalars would lose on the way to another module. A
/// small struct that has some is therefore passed as a large one, and does not link with OpenCL C.
fn is_small(unit: &Unit, ty: Ty) -> Result<bool> {
    let data = &unit.types[ty];
    Ok(data.scalars <= weftcl_clc::SMALL_SCALARS
        && unit.passed(&[ty])?.iter().map(|ty| u64::from(ty.bytes())).sum::<u64>() == data.size)
}

impl Body<'_, '_> {
    fn forward(&mut self, callee: FuncId, args: &Args) -> Args {
        Args::from_vec(self.b.call(callee, args, &self.unit.module.functions[callee].results))
    }
}
