//! Leaves out the findings that the user allows, and folds repeats.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use weftcl_check::{Finding, Frame, Kind, LAUNCHED};

/// What a comment says, before its kinds and a closing bracket.
const MARK: &str = "weft: allow(";

/// An `--allow KIND[:NAME]`.
#[derive(Clone)]
pub struct Allowance {
    kind: Kind,
    name: Option<String>,
}

impl Allowance {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (kind, name) =
            text.split_once(':').map_or((text, None), |it| (it.0, Some(it.1.into())));
        let known = || Vec::from_iter(Kind::ALL.iter().map(|kind| kind.name())).join(", ");
        let kind = Kind::named(kind).ok_or_else(|| format!("the kinds are {}", known()))?;
        Ok(Self { kind, name })
    }

    fn covers(&self, finding: &Finding) -> bool {
        let is_named = |name: &String| {
            let is_file = |path: &String| std::path::Path::new(path).ends_with(name);
            let is_function = |frame: &Frame| {
                let path = frame.function.split('(').next().unwrap_or_default();
                path == name || path.ends_with(&format!("::{name}"))
            };
            let is_module = |frame: &Frame| {
                let file = frame.module.rsplit('/').next().unwrap_or_default();
                file == name || file.starts_with(&format!("{name}."))
            };
            let mut frames = finding.labels.iter().flat_map(|label| &label.stack);
            let quoted = format!("kernel `{name}`");
            finding.labels.iter().any(|label| label.message.contains(&quoted))
                || frames.any(|it| is_file(&it.file) || is_function(it) || is_module(it))
        };
        self.kind == finding.kind && self.name.as_ref().is_none_or(is_named)
    }
}

/// A comment counts on a place's own line, or alone on the line above.
fn has_comment(frame: &Frame, kind: Kind) -> bool {
    let allows = |line: &str| {
        let lists = line.split(MARK).skip(1).filter_map(|rest| rest.split_once(')'));
        lists.flat_map(|(kinds, _)| kinds.split(',')).any(|name| name.trim() == kind.name())
    };
    allows(&frame.source) || is_only_comment(&frame.source_above) && allows(&frame.source_above)
}

/// A star starts a further line of a comment, unless one opens later: then it is a pointer's.
fn is_only_comment(line: &str) -> bool {
    let (line, opens) = (line.trim_start(), line.contains("//") || line.contains("/*"));
    line.starts_with(['/', '#']) || line.starts_with('*') && !opens
}

pub fn is_allowed(finding: &Finding, allowances: &[Allowance]) -> bool {
    let mut places = finding.labels.iter().filter_map(|label| label.stack.first());
    places.any(|place| has_comment(place, finding.kind))
        || allowances.iter().any(|allowance| allowance.covers(finding))
}

/// What names a line in every process, and in every copy that the compiler has made of it.
fn place(frame: &Frame) -> Frame {
    match frame.line {
        0 => frame.clone(),
        _ => Frame { module: String::new(), address: 0, column: 0, ..frame.clone() },
    }
}

/// Findings of one kind at the same lines become one, which has the words of the first.
pub fn fold(findings: Vec<Finding>) -> Vec<Finding> {
    let (mut folded, mut indices) = (Vec::<Finding>::new(), HashMap::<_, usize>::new());
    for finding in findings {
        // A fault in a kernel is the same wherever the kernel is launched.
        let labels = finding.labels.iter().filter(|label| label.message != LAUNCHED);
        let mut places: Vec<_> =
            labels.filter_map(|label| label.stack.first()).map(place).collect();
        places.sort_by(|a, b| (&a.file, a.line, a.address).cmp(&(&b.file, b.line, b.address)));
        match indices.entry((finding.kind, places)) {
            Entry::Vacant(entry) => {
                entry.insert(folded.len());
                folded.push(finding);
            }
            Entry::Occupied(entry) => {
                let Finding { count, processes, .. } = &mut folded[*entry.get()];
                *count = count.saturating_add(finding.count);
                let is_new = |process: &String| !processes.contains(process);
                let more: Vec<_> = finding.processes.into_iter().filter(is_new).collect();
                processes.extend(more);
            }
        }
    }
    folded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_comment_that_stands_alone_covers_the_next_line() {
        for (above, covers) in [
            ("  // weft: allow(data-race)", true),
            (" * weft: allow(data-race) */", true),
            ("x = 1; // weft: allow(data-race)", false),
            ("*p = 1; // weft: allow(data-race)", false),
        ] {
            let frame = Frame { source_above: above.into(), ..Frame::default() };
            assert_eq!(has_comment(&frame, Kind::DataRace), covers, "{above}");
        }
    }
}
