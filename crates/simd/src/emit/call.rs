//! Calls: of regions from the driver, and of the masked vector variants of functions.

use weftcl_ir::{Block, FuncId, Inline, Op, Type, Value};

use super::Variant;
use super::body::Body;
use super::control::result_type;
use super::text::{Code, Odds, list};
use crate::analysis::{Lanes, Shape};
use crate::plan::Tile;
use crate::prepare::Role;

impl Body<'_, '_> {
    pub(super) fn call(&mut self, block: Block, inst: Value, callee: FuncId) {
        let (func, program) = (self.func, self.context.program);
        let args = func.args(inst);
        let results: Vec<_> = (func.blocks[block].insts.iter())
            .filter_map(|&result| match func.op(result) {
                Op::Result(index) if func.args(result)[0] == inst => Some((result, index as usize)),
                _ => None,
            })
            .collect();

        if let Role::Region { tile, .. } = program.roles[callee] {
            let name = self.queue.name(Variant { func: callee, tile, params: Vec::new() });
            let args =
                list(args.iter().map(|&arg| {
                    format!("{} {}", self.code.ty(func.ty(arg), 1), self.scalar(arg, 0))
                }));
            let ran = self.code.inst(format_args!(
                "call fastcc i1 @{name}(ptr %launch, i64 %local, ptr %frame, ptr %sums, {args})"
            ));
            return results
                .into_iter()
                .for_each(|(result, _)| self.forms[result].push(ran.clone()));
        }

        let (tile, shape) = match self.view.is_uniform_call(func, inst, &self.analysis.shapes) {
            true => (Tile::SCALAR, Shape::UNIFORM),
            false => (self.tile.one_vector(), self.unknown),
        };
        let params = args.iter().map(|&arg| self.shape(arg).lanes).collect();
        let variant = self.queue.nearest(Variant { func: callee, tile, params });
        let (name, width) = (self.queue.name(variant.clone()), tile.width);
        let target = &program.module.functions[callee];
        let types: Vec<_> = target.results.iter().map(|&ty| self.code.ty(ty, width)).collect();
        let returned = result_type(types.iter().cloned());
        // A pure function that asks not to be inlined is a rare path, such as those of the maths.
        let is_rare = target.inline == Inline::Never && program.lane_free[callee];
        let cold = if is_rare { " cold" } else { "" };

        for (row, index) in self.vectors(shape) {
            let mask = self.mask_for(Some(row), index).filter(|_| width > 1);
            let mut operands = vec!["ptr %launch".to_owned(), "i64 %local".to_owned()];
            if width > 1 {
                let lanes = mask.clone().unwrap_or_else(|| self.code.constant(Type::I1, width, 1));
                operands.push(format!("{} {lanes}", self.code.ty(Type::I1, width)));
            }
            for (&arg, &lanes) in args.iter().zip(&variant.params) {
                let ty = func.ty(arg);
                operands.push(match lanes {
                    Lanes::Affine(stride) => {
                        let mut first = self.scalar(arg, row);
                        let ahead = stride.wrapping_mul((index * width).into());
                        if ahead != 0 {
                            first = self.code.plain_imm("add", ty, 1, &first, ahead as u64);
                        }
                        format!("{} {first}", self.code.ty(ty, 1))
                    }
                    _ => format!("{} {}", self.code.ty(ty, width), self.vector(arg, row, index)),
                });
            }
            let text = format!("call fastcc {returned} @{name}({}){cold}", list(operands));
            let run = &mut |code: &mut Code, any: bool| {
                if !any || types.is_empty() {
                    any.then(|| code.line(&text));
                    return vec!["zeroinitializer".to_owned(); types.len()];
                }
                let all = code.inst(&text);
                (0..types.len())
                    .map(|i| code.inst(format_args!("extractvalue {returned} {all}, {i}")))
                    .collect()
            };
            // A function counts on at least one active lane.
            let values = match mask.filter(|_| self.tile != tile) {
                Some(mask) => {
                    let any = self.code.any(width, &[mask]);
                    self.code.either((&any, Odds::Unknown), &|i| types[i].clone(), run)
                }
                None => run(&mut self.code, true),
            };
            results
                .iter()
                .for_each(|&(result, index)| self.forms[result].push(values[index].clone()));
        }
    }
}
