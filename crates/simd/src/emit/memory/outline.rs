//! Gathers and scatters as calls, for the paths that are rare and the kernels that are large.

use weftcl_ir::Type;

use super::place::{Item, Place};
use crate::emit::text::{Code, list, suffix};

impl Code<'_> {
    /// Loads an item field by field, or with `words` stores it.
    pub(super) fn move_out_of_line(
        &mut self,
        item: Item,
        place: &Place,
        mask: Option<&str>,
        words: &[String],
    ) -> Vec<String> {
        let word = |field: u32| {
            let place = self.shifted(item.lanes, place, (field * item.ty.bytes()).into());
            let value = words.get(field as usize).map(String::as_str);
            self.out_of_line(Item { count: 1, streams: false, ..item }, &place, mask, value)
        };
        (0..item.count).filter_map(word).collect()
    }

    /// A load, or with `value` a store, through a function that the module shares. It is slower than
    /// the same code in place, and far quicker to compile.
    fn out_of_line(
        &mut self,
        item: Item,
        place: &Place,
        mask: Option<&str>,
        value: Option<&str>,
    ) -> Option<String> {
        let Item { ty, lanes, .. } = item;
        let (text, truths) = (self.ty(ty, lanes), self.ty(Type::I1, lanes));
        let (kind, inner, mut params, mut args) = match self.offsets(lanes, place) {
            Some((base, offsets)) => {
                let inner = Place::Offsets { base: "%a0".into(), offsets: "%a1".into() };
                ("near", inner, vec!["ptr".into(), self.ty(Type::I32, lanes)], vec![base, offsets])
            }
            None => {
                let addresses = self.addresses(lanes, place);
                (
                    "far",
                    Place::Pointers("%a0".into()),
                    vec![self.ty(Type::I64, lanes)],
                    vec![addresses],
                )
            }
        };
        let mut extra = |ty: &str, arg: &str| {
            params.push(ty.into());
            args.push(arg.into());
            format!("%a{}", params.len() - 1)
        };
        let inner_mask = mask.map(|mask| extra(&truths, mask));
        let inner_value = value.map(|value| extra(&text, value));
        let (verb, result) = if value.is_some() { ("scatter", "void") } else { ("gather", &*text) };
        let name = format!("{verb}.{kind}.{}.{}", suffix(ty, lanes), params.len());
        if !self.shared.helpers.contains_key(&name) {
            let mut code = Code::new(self.isa, self.shared);
            match inner_value {
                Some(value) => {
                    code.store(item, &inner, inner_mask.as_deref(), &[value]);
                    code.line("ret void");
                }
                None => {
                    let value = code.load_elements(item, &inner, inner_mask.as_deref());
                    code.line(format_args!("ret {text} {value}"));
                }
            }
            let params = list(params.iter().enumerate().map(|(i, ty)| format!("{ty} %a{i}")));
            let body =
                code.finish(&format!("internal fastcc {result} @{name}({params}) noinline #0"));
            self.shared.helpers.insert(name.clone(), body);
        }
        let args = list(params.iter().zip(&args).map(|(ty, arg)| format!("{ty} {arg}")));
        let call = format!("call fastcc {result} @{name}({args})");
        if value.is_some() {
            self.line(call);
            return None;
        }
        Some(self.inst(call))
    }
}
