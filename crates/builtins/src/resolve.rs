//! Overload resolution, by the rules that clang applies to `overloadable` C functions.
//!
//! Each argument's conversion has a rank. The overload that is at least as good as every other in
//! every argument wins; if there is none, the call is ambiguous.

use crate::names::{self, Builtin};
use crate::signature::{Choice, Signature};
use crate::{Features, Pointee, Pointer, Scalar, Type};

/// One signature of a built-in function.
#[derive(Clone, Debug)]
pub struct Overload {
    /// One for each argument of the call, even if the function is variadic.
    pub params: Vec<Type>,
    pub result: Type,
    pub(crate) builtin: Builtin,
    /// The scalar type chosen for the signature.
    pub(crate) scalar: Scalar,
    pub(crate) features: Features,
}

/// The best comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Exact,
    Promotion,
    Conversion,
    Splat,
    ConvertedSplat,
    /// C allows it with a warning, but any overload that does without it is better.
    OtherPointee,
}

/// No signature has more parameters.
const MAX_PARAMS: usize = 6;

struct Candidate {
    params: [Type; MAX_PARAMS],
    ranks: [Rank; MAX_PARAMS],
    result: Type,
    scalar: Scalar,
}

/// The overload that a call means, or a sentence saying why there is none.
pub fn resolve(name: &str, args: &[Type], features: &Features) -> Result<Overload, String> {
    let builtin = names::find(name).ok_or_else(|| format!("'{name}' is no built-in function"))?;
    if !(builtin.row.offered)(features) {
        return Err(format!(
            "'{name}' is not in this version of OpenCL C on this device; \
             -cl-std=CL3.0 gives all that the device has"
        ));
    }
    let offered = |scalar| match scalar {
        Scalar::Half => features.fp16,
        Scalar::Double => features.fp64,
        _ => true,
    };
    if let Some(scalar) = builtin.suffix.scalar.filter(|&scalar| !offered(scalar)) {
        return Err(format!("'{name}' needs the type {}, which this device lacks", scalar.name()));
    }

    let mut viable = Vec::new();
    for signature in builtin.row.signatures.iter().filter(|signature| takes(signature, args)) {
        let lanes = signature.lanes.iter().filter(|&&lanes| match builtin.suffix.lanes {
            Some(named) => lanes == named,
            None => lanes == 1 || args.iter().any(|&arg| lanes_of(arg) == lanes),
        });
        for &lanes in lanes {
            for &scalar in signature.scalars.iter().filter(|&&scalar| offered(scalar)) {
                let choice =
                    Choice { scalar, lanes, suffix: builtin.suffix, args, arg: Type::Void };
                viable.extend(Candidate::new(signature, choice));
            }
        }
    }
    if viable.iter().any(Candidate::keeps_pointees) {
        viable.retain(Candidate::keeps_pointees);
    }

    let best = viable.iter().reduce(|best, next| if best.beats(next) { best } else { next });
    let Some(best) = best else { return Err(no_match(name, &builtin, args)) };
    if let Some(rival) = viable.iter().find(|other| !best.beats(other)) {
        let [given, one, other] = [args, &rival.params, &best.params].map(list);
        return Err(format!(
            "call to '{name}' is ambiguous: ({given}) fits ({one}) as well as ({other}); \
             cast the arguments to the type that is meant"
        ));
    }
    let params = args.iter().enumerate().map(|(index, &arg)| match best.params.get(index) {
        Some(&param) if param != Type::Void => param,
        _ if arg == Type::Zero => Type::Number(Scalar::Int, 1),
        _ => arg,
    });
    let (result, scalar) = (best.result, best.scalar);
    Ok(Overload { params: params.collect(), result, builtin, scalar, features: *features })
}

impl Candidate {
    fn new(signature: &Signature, mut choice: Choice) -> Option<Self> {
        let (mut params, mut ranks) = ([Type::Void; MAX_PARAMS], [Rank::Exact; MAX_PARAMS]);
        for (index, shape) in signature.params.iter().enumerate() {
            choice.arg = choice.args[index];
            params[index] = shape(&choice)?;
            ranks[index] = rank(choice.arg, params[index])?;
        }
        Some(Self { params, ranks, result: (signature.result)(&choice)?, scalar: choice.scalar })
    }

    fn keeps_pointees(&self) -> bool {
        !self.ranks.contains(&Rank::OtherPointee)
    }

    /// Two signatures may give the same overload, which is no rival to itself.
    fn beats(&self, other: &Self) -> bool {
        let no_worse = self.ranks.iter().zip(&other.ranks).all(|(mine, theirs)| mine <= theirs);
        no_worse && (self.ranks != other.ranks || self.params == other.params)
    }
}

fn takes(signature: &Signature, args: &[Type]) -> bool {
    let passable = |arg: &Type| matches!(arg, Type::Number(..) | Type::Pointer(_) | Type::Zero);
    let extra = args.get(signature.params.len()..);
    extra.is_some_and(|extra| extra.iter().all(|arg| signature.variadic && passable(arg)))
}

fn lanes_of(ty: Type) -> u8 {
    match ty {
        Type::Number(_, lanes) => lanes,
        Type::Pointer(Pointer { pointee: Pointee::Number(_, lanes), .. }) => lanes,
        _ => 1,
    }
}

/// How well an argument converts to a parameter. A pointer parameter is in the argument's space.
fn rank(arg: Type, param: Type) -> Option<Rank> {
    use Scalar::*;
    Some(match (arg, param) {
        _ if arg == param => Rank::Exact,
        (Type::Zero, Type::Event | Type::Pointer(_)) => Rank::Conversion,
        (Type::Zero, _) => return rank(Type::Number(Int, 1), param),
        (Type::Number(Bool | Char | UChar | Short | UShort, 1), Type::Number(Int, 1))
        | (Type::Number(Float, 1), Type::Number(Double, 1)) => Rank::Promotion,
        (Type::Number(_, 1), Type::Number(_, 1)) => Rank::Conversion,
        (Type::Number(from, 1), Type::Number(to, _)) if from == to => Rank::Splat,
        (Type::Number(_, 1), Type::Number(..)) => Rank::ConvertedSplat,
        (Type::Number(Int | UInt, 1), Type::Sampler) => Rank::Conversion,
        (Type::Pointer(_), Type::Pointer(_)) => Rank::OtherPointee,
        _ => return None,
    })
}

fn no_match(name: &str, builtin: &Builtin, args: &[Type]) -> String {
    let signatures = builtin.row.signatures;
    let fits = |signature: &Signature| match signature.params.len() {
        count if signature.variadic => count <= args.len(),
        count => count == args.len(),
    };
    let reason = if signatures.iter().any(fits) {
        format!("no overload takes ({})", list(args))
    } else {
        let mut counts: Vec<_> = signatures.iter().map(|s| s.params.len().to_string()).collect();
        counts.dedup();
        let plural = if counts == ["1"] { "" } else { "s" };
        format!("it takes {} argument{plural}, not {}", counts.join(" or "), args.len())
    };
    format!("no matching function for call to '{name}': {reason}")
}

fn list(types: &[Type]) -> String {
    let names = types.iter().filter(|&&ty| ty != Type::Void).map(Type::to_string);
    names.collect::<Vec<_>>().join(", ")
}
