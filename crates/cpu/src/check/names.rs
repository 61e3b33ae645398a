//! What the program's author calls a place, a work-item and an object.

use weftcl_check::Frame;
use weftcl_instrument::What;
use weftcl_ir::{Language, Space};

use super::Subject;
use super::faults::{Party, Spot};
use super::objects::Name;

pub struct Words {
    pub item: &'static str,
    pub group: &'static str,
    pub local: &'static str,
    /// The barriers for local and for global memory.
    pub barriers: [&'static str; 2],
}

const OPENCL: Words = Words {
    item: "work-item",
    group: "work-group",
    local: "local",
    barriers: ["barrier(CLK_LOCAL_MEM_FENCE)", "barrier(CLK_GLOBAL_MEM_FENCE)"],
};
const CUDA: Words =
    Words { item: "thread", group: "block", local: "shared", barriers: ["__syncthreads()"; 2] };

/// The first `dimensions` of some coordinates.
pub fn tuple<T: ToString>(parts: [T; 3], dimensions: usize) -> String {
    let parts: Vec<_> = parts.iter().take(dimensions).map(T::to_string).collect();
    if dimensions == 1 { parts.concat() } else { format!("({})", parts.join(", ")) }
}

impl Subject<'_> {
    pub(super) fn words(&self) -> &'static Words {
        if self.module().language == Language::Ptx { &CUDA } else { &OPENCL }
    }

    pub(super) fn frame(&self, site: u32) -> [Frame; 1] {
        let (loc, module) = (self.facts().sites[site as usize].loc, self.module());
        let mut frame =
            Frame { function: plain_name(&self.function().name).into(), ..Frame::default() };
        if let Some(file) = module.files.get(usize::from(loc.file)).filter(|_| loc.line != 0) {
            (frame.file, frame.line, frame.column) = (file.clone(), loc.line, loc.column.into());
            if let Some(text) = module.texts.get(&loc.file) {
                let line = |number| text.get(&number).cloned().unwrap_or_default();
                (frame.source, frame.source_above) = (line(loc.line), line(loc.line - 1));
            } else if std::fs::metadata(file).is_ok_and(|it| it.is_file()) {
                frame.quote(&String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()));
            }
        }
        [frame]
    }

    /// OpenCL's authors think in global ids, and CUDA's in threads of a block.
    pub(super) fn who(&self, party: Party) -> String {
        let (range, counts) = (self.range, self.range.groups());
        let split = |at: usize, sides: [usize; 3]| {
            [at % sides[0], at / sides[0] % sides[1], at / sides[0] / sides[1]]
        };
        let group = split(party.group as usize, counts);
        let first = [0, 1, 2].map(|dim| group[dim] * range.local_size[dim]);
        let sides = [0, 1, 2].map(|dim| {
            range.local_size[dim].min(range.global_size[dim].saturating_sub(first[dim])).max(1)
        });
        let mut id = split(party.at.item as usize, sides);
        if self.module().language != Language::Ptx {
            id = [0, 1, 2].map(|dim| range.offset[dim] + first[dim] + id[dim]);
        }
        let [id, group] = [id, group].map(|it| tuple(it, range.dimensions as usize));
        format!("{} {id} of {} {group}", self.words().item, self.words().group)
    }

    pub(super) fn variable(&self, site: u32) -> String {
        match &self.facts().sites[site as usize].what {
            What::Variable(name) if name == "return" => "a function that returns no value".into(),
            What::Variable(name) if !name.is_empty() && !name.starts_with("__local_depot") => {
                format!("`{name}`")
            }
            _ => "a private variable".into(),
        }
    }

    pub(super) fn object(&self, spot: Spot) -> String {
        let is_cuda = self.module().language == Language::Ptx;
        match spot.name {
            Name::Unknown => "the host's memory".into(),
            Name::Allocation => {
                format!("the allocation at {:#x}", spot.address.wrapping_sub(spot.offset as u64))
            }
            Name::Private(site) => self.variable(site),
            Name::Global(id) if self.facts().internal.contains(&id) => {
                "a collective function's memory".into()
            }
            Name::Global(id) => format!("`{}`", plain_name(&self.module().globals[id].name)),
            Name::Arg(_) if is_cuda && spot.space == Space::Local => {
                "the dynamic shared memory".into()
            }
            Name::Arg(index) => {
                let name =
                    self.function().kernel.as_ref().map_or("", |info| &info.args[index].name);
                match name.is_empty() || name.contains("_param_") {
                    true => format!("argument {index}"),
                    false => format!("`{name}` (argument {index})"),
                }
            }
        }
    }
}

/// A symbol without the number that makes it unique, or the plainest name within a C++ one.
fn plain_name(symbol: &str) -> &str {
    let symbol = symbol
        .split("_$_")
        .flat_map(|it| it.split('.'))
        .next()
        .filter(|it| !it.is_empty())
        .unwrap_or(symbol);
    let Some(mangled) = symbol.strip_prefix("_Z") else { return symbol };
    let counted = |text: &'_ str| {
        let digits = text.bytes().take_while(u8::is_ascii_digit).count();
        let end = digits.checked_add(text[..digits].parse().ok()?)?;
        text.get(digits..end).map(|_| digits..end)
    };
    // A variable within a function comes last, after the function's whole signature.
    if mangled.starts_with('Z') {
        let mut tails = mangled.match_indices('E').map(|(at, _)| &mangled[at + 1..]);
        let whole =
            tails.find_map(|tail| Some(&tail[counted(tail).filter(|it| it.end == tail.len())?]));
        return whole.unwrap_or(symbol);
    }
    let (mut rest, mut name) = (mangled.trim_start_matches(['N', 'L']), symbol);
    while let Some(part) = counted(rest) {
        (name, rest) = (&rest[part.clone()], &rest[part.end..]);
        if !mangled.starts_with('N') {
            break;
        }
    }
    name
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_lose_their_decoration() {
        for (symbol, name) in [
            ("tile.3", "tile"),
            ("_Z6reduce6MatrixPf", "reduce"),
            ("_ZN2ns4scanIfEEvPT_", "scan"),
            ("_ZZ6reduceILi2EEvPfE4tile", "tile"),
            ("_ZZ4sortPiE4lmem_$_1", "lmem"),
            ("_ZL5table", "table"),
            ("_Z99x", "_Z99x"),
        ] {
            assert_eq!(super::plain_name(symbol), name);
        }
    }
}
