//! Writes a prepared program as LLVM's text form, with every function vectorised for its tile.

mod arithmetic;
mod atomic;
mod body;
mod call;
mod combine;
mod control;
mod memory;
mod prefetch;
mod remarks;
mod serial;
mod sub_group;
mod text;
mod together;

use weftcl_abi::LocalLayout;
use weftcl_ir::{FuncId, Function, Table, Type};

use crate::analysis::{Analysis, Lanes, Sources};
use crate::plan::Tile;
use crate::plan::buffers::Use;
use crate::prepare::{Program, Role, TileView};
use crate::{ENTRY_SYMBOL, Error, Isa, Remark};
use body::Body;
use control::{Ending, Variables, result_type};
use text::{Code, Shared, list};

/// A function gets this many variants for the shapes of its arguments, and then one for all.
const VARIANTS: usize = 3;

/// What holds for the whole module.
pub struct Context<'a> {
    pub program: &'a Program,
    pub isa: Isa,
    pub locals: LocalLayout,
    pub small_objects: bool,
    /// By kernel argument, whether it points to an object that no other does.
    pub distinct_args: Vec<bool>,
    /// By kernel argument, the writes that may take their time; empty if none may.
    pub deferred_args: Vec<Use>,
    /// Whether the code is small enough to spell out each gather and scatter.
    pub gathers_in_place: bool,
}

impl Context<'_> {
    /// The type of the atomic additions that are summed first. One table serves one type.
    fn sums(&self) -> Option<Type> {
        self.deferred_args
            .iter()
            .find_map(|each| if let Use::Sums(ty) = each { Some(*ty) } else { None })
    }

    fn streams(&self) -> bool {
        self.isa != Isa::Portable && self.deferred_args.contains(&Use::Output)
    }
}

#[derive(Clone, PartialEq, Eq)]
struct Variant {
    func: FuncId,
    tile: Tile,
    params: Vec<Lanes>,
}

/// The variants that have been asked for, in that order.
#[derive(Default)]
pub struct Queue(Vec<Variant>);

impl Queue {
    fn name(&mut self, variant: Variant) -> String {
        let index = self.0.iter().position(|known| *known == variant).unwrap_or_else(|| {
            self.0.push(variant);
            self.0.len() - 1
        });
        format!("f{index}")
    }

    /// The variant that serves a call.
    fn nearest(&self, mut wanted: Variant) -> Variant {
        let others = self.0.iter().filter(|known| known.func == wanted.func).count();
        if others >= VARIANTS && wanted.tile != Tile::SCALAR && !self.0.contains(&wanted) {
            wanted.params.fill(Lanes::Varying);
        }
        wanted
    }
}

pub fn module(context: &Context) -> Result<(String, Vec<Remark>), Error> {
    let (mut shared, mut queue, mut remarks) = (Shared::default(), Queue::default(), Vec::new());
    let mut text = String::new();
    queue.name(Variant { func: context.program.driver, tile: Tile::SCALAR, params: Vec::new() });
    let mut index = 0;
    while let Some(variant) = queue.0.get(index).cloned() {
        let code = Code::new(context.isa, &mut shared);
        text += &function(context, (index, &variant), code, &mut queue, &mut remarks)?;
        index += 1;
    }
    text.extend(shared.helpers.into_values());
    text.extend(shared.declarations.into_iter().map(|line| line + "\n"));
    let bits = 32 * context.isa.lanes();
    // No register that the processor has is forbidden. LLVM 22 may crash where its widest are.
    text += &format!(
        "attributes #0 = {{ nounwind \"probe-stack\"=\"inline-asm\" \
         \"min-legal-vector-width\"=\"512\" \"prefer-vector-width\"=\"{bits}\" }}\n{}",
        text::METADATA
    );
    remarks.sort_unstable();
    remarks.dedup_by_key(|remark| remark.loc);
    Ok((text, remarks))
}

fn function(
    context: &Context,
    (index, variant): (usize, &Variant),
    code: Code,
    queue: &mut Queue,
    remarks: &mut Vec<Remark>,
) -> Result<String, Error> {
    let Program { module, roles, lane_free, .. } = context.program;
    let (func, role, tile) = (&module.functions[variant.func], roles[variant.func], variant.tile);
    if !func.is_defined() {
        return Err(Error::Unsupported("a call to a function without a body"));
    }
    let origin = if let Role::Region { origin, .. } = role { origin } else { None };
    let view = TileView { tile, params: &variant.params, lane_free, origin };
    let mut analysis = Analysis::new(func, &view, &[]);
    let mut guards = Vec::new();
    if matches!(role, Role::Region { may_refuse: true, .. }) {
        guards = analysis.guards(func);
        analysis = Analysis::new(func, &view, &guards);
    }
    let params = &func.blocks[Function::ENTRY].params;
    let args = if role == Role::Callee { &[][..] } else { params };
    let distinct = args.iter().zip(&context.distinct_args).filter(|(_, is)| **is);
    let mut body = Body {
        code,
        context,
        queue,
        remarks,
        func,
        analysis: &analysis,
        view: &view,
        tile,
        unknown: view.unknown(),
        guards: &guards,
        distinct_params: distinct.map(|(&param, _)| param).collect(),
        deferred_params: args.iter().copied().zip(context.deferred_args.iter().copied()).collect(),
        forms: Table::filled(func.values.len(), Vec::new()),
        variables: Variables::new(func),
        mask: None,
    };

    let mut declared = Vec::new();
    for &param in params {
        body.forms[param].push(format!("%{param}"));
        declared.push(format!(
            "{} %{param}",
            body.code.ty(func.ty(param), body.lanes(body.shape(param)))
        ));
    }
    if let Some(frame) = func.slots.values().last().filter(|_| !matches!(role, Role::Region { .. }))
    {
        // A vector may overhang the object that it starts in.
        let (size, align) = (frame.size + weftcl_abi::OVERHANG as u64, frame.align);
        body.code.line(format_args!("%frame = alloca [{size} x i8], align {align}"));
    }
    let launch =
        format!("ptr dereferenceable({}) align 8 %launch", size_of::<weftcl_abi::Launch>());
    let results = result_type(func.results.iter().map(|&ty| body.code.ty(ty, tile.width)));
    let (signature, ending) = match role {
        Role::Driver => {
            body.code.line(format_args!("%{} = ptrtoint ptr %launch to i64", params[0]));
            body.code.line(format_args!("%local = add i64 %{}, 0", params[2]));
            match context.sums() {
                Some(_) => body.code.open_sums(),
                None => body.code.line("%sums = inttoptr i64 0 to ptr"),
            }
            let rest = list(&declared[1..]);
            (format!("void @{ENTRY_SYMBOL}({launch}, {rest}) #0"), Ending::Results(results))
        }
        Role::Region { .. } => {
            let params = format!("{launch}, i64 %local, ptr %frame, ptr %sums, {}", list(declared));
            (format!("internal fastcc i1 @f{index}({params}) alwaysinline #0"), Ending::Ran)
        }
        Role::Callee => {
            let mut first = vec![launch, "i64 %local".to_owned()];
            if tile.width > 1 {
                first.push(format!("{} %mask", body.code.ty(Type::I1, tile.width)));
                body.mask = Some(vec!["%mask".into()]);
            }
            let params = list(first.into_iter().chain(declared));
            let signature = format!("internal fastcc {results} @f{index}({params}) noinline #0");
            (signature, Ending::Results(results))
        }
    };
    body.blocks(&ending)?;
    Ok(body.code.finish(&signature))
}
