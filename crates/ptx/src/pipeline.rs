//! The order of the passes.

use weftcl_ir::{FuncId, Function, Module, RelocTarget, verify_function};
use weftcl_opt::{Known, Level, hoist, optimize, simplify};

use crate::emit::{self, Unit};
use crate::facts::{Assumed, SMALL_OBJECT_BYTES};
use crate::lower::{context, converge, expand, maths, symbols, threads};
use crate::plan::{self, Meeting, Plan};
use crate::texture::Texturing;
use crate::tune::vectors::{self, Accesses};
use crate::tune::{addresses, coarsen, idioms, indices, pool, read_only, textures, unroll};
use crate::{Code, Error, Kernel, Request, Target};

/// How many choices use textures, where that is possible. They follow the favourite.
const TEXTURED_CHOICES: usize = 4;

impl Kernel {
    pub fn compile(&self, request: &Request) -> Result<Code, Error> {
        let assumed = self.assume(&request.facts);
        let tuned = !request.facts.is_general();
        let mut module = self.module.clone();
        let texturing = self.texturing(&assumed, request.target);
        let extra = if texturing.is_some() { TEXTURED_CHOICES } else { 0 };
        let texturing = texturing.filter(|_| (1..=extra).contains(&request.choice));
        let choice = request.choice.saturating_sub(if texturing.is_some() { 1 } else { extra });
        texturing.inspect(|&texturing| textures::use_textures(&mut module, texturing));
        expand::expand_printf(&mut module);
        maths::use_hardware(&mut module);
        let level = if tuned { Level::Full } else { Level::Quick };
        optimize(&mut module, self.id, level, &assumed.known);
        read_only::mark_read_only(&mut module, self.id, &assumed.known);
        let (plans, choices) = match tuned {
            true => plan::plans(self, &module, &assumed, request.target),
            false => (vec![Plan::general(self)], 1),
        };
        let Plan { mapping, meeting } = plans[choice.min(plans.len() - 1)];

        context::pass_context(&mut module, self.id);
        let mut unit = Passes { module, id: self.id, assumed: &assumed };
        let known = unit.run("threads", |func| threads::map_to_threads(func, &mapping, &assumed));
        if mapping.items != [1; 3] {
            let done = unit.run("coarsen", |func| coarsen::coarsen(func, mapping.items));
            done.ok_or(Error::Unsupported("this many work-items in a thread"))?;
        }
        if mapping.rounds > 1 {
            unit.run("rounds", |func| {
                pool::run_rounds(func, mapping.rounds, self.has_local_memory, &known)
            });
        }
        let resident = known
            .local_size
            .and_then(|block| plan::resident_blocks(&mapping, block, &assumed, request.target));
        if tuned {
            unit.tune_loops(&known, meeting, resident.is_some());
        }
        unit.run("symbols", |func| symbols::place_symbols(func, self, &mapping, &assumed));
        if tuned {
            unit.tune_accesses(&known, self.variables.size <= SMALL_OBJECT_BYTES, mapping.skewed);
        }
        let module = &mut unit.module;
        converge::name_members(module);
        for func in module.functions.values_mut().filter(|func| func.is_defined()) {
            let is_native = |op, ty| emit::reduction(op, ty, request.target).is_some();
            weftcl_opt::expand_collectives(func, is_native);
            expand::expand_accesses(func);
            simplify(func);
            weftcl_opt::compact(func);
        }

        let (text, params) = emit::module(&Unit {
            module,
            kernel: self.id,
            target: request.target,
            block: known.local_size,
            resident,
            barrier: match meeting {
                // `barrier.sync` should do as well, but has opened early after calls that retry an atomic.
                Meeting::Loose => &["bar.warp.sync -1", "bar.sync 0"],
                Meeting::Block => &["bar.sync 0"],
                Meeting::Warp => &["bar.warp.sync -1"],
            },
            accesses: Accesses::new(&module.functions[self.id], &known),
            unroll: tuned,
            textured: texturing.is_some(),
        })?;
        Ok(Code {
            text,
            choices: choices + extra,
            plans: plans.len() + extra,
            unbounded_stack: has_recursion(module),
            mapping,
            params,
            local_bytes: self.locals.size,
            textures: texturing.map(|texturing| (texturing, assumed.texture_args.clone())),
        })
    }

    /// Code has one way of reading images, so all must allow it. None may change meanwhile.
    fn texturing(&self, assumed: &Assumed, target: Target) -> Option<Texturing> {
        let allowed = target.has_known_textures()
            && assumed.known.disjoint
            && self.sampled_images().eq(assumed.texture_args.iter().copied());
        textures::texturing(&self.module).filter(|_| allowed)
    }
}

struct Passes<'a> {
    module: Module,
    id: FuncId,
    assumed: &'a Assumed,
}

impl Passes<'_> {
    /// Shares what the work-items of a thread have in common, and then what the trips of a loop have.
    fn tune_loops(&mut self, known: &Known, meeting: Meeting, few_threads: bool) {
        self.run("indices", indices::expose_constants);
        optimize(&mut self.module, self.id, Level::Full, known);
        self.run("unroll", |func| {
            unroll::unroll_in_part(func, meeting != Meeting::Loose, few_threads)
        });
        self.run("indices", indices::expose_constants);
        optimize(&mut self.module, self.id, Level::Quick, known);
    }

    fn tune_accesses(&mut self, known: &Known, small_variables: bool, skewed: bool) {
        let Assumed { small_objects, aligned, ref normal_args, .. } = *self.assumed;
        self.run("addresses", |func| {
            hoist(func);
            addresses::narrow_addresses(func, small_objects && small_variables, skewed);
            simplify(func);
            addresses::note_alignment(func, aligned);
        });
        self.run("words", |func| vectors::join_into_words(func, known));
        self.run("idioms", |func| {
            simplify(func);
            idioms::use_idioms(func, normal_args);
            addresses::note_alignment(func, aligned);
            hoist(func);
        });
    }

    /// Runs a pass on the kernel. In debug builds, one that breaks the IR's rules is caught at once.
    fn run<T>(&mut self, name: &str, pass: impl FnOnce(&mut Function) -> T) -> T {
        let result = pass(&mut self.module.functions[self.id]);
        let func = &self.module.functions[self.id];
        if cfg!(debug_assertions)
            && let Err(error) = verify_function(func, Some(&self.module))
        {
            panic!("after {name}: {error}\n{func}");
        }
        result
    }
}

fn has_recursion(module: &Module) -> bool {
    let is_recursive = |(id, func): (FuncId, &Function)| {
        module.reachable(func.symbols()).contains(&RelocTarget::Function(id))
    };
    module.functions.iter().any(is_recursive)
}
