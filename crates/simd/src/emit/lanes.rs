//! Loads and stores of one vector, by the cheapest means that its addresses allow.
//!
//! An *item* is what one lane moves: one element, or a record of two or four adjacent ones. Records
//! are moved whole and transposed in registers, which costs far less than a gather for each field.

use weftcl_ir::Type;

use super::text::{Code, list, scalar, suffix, vector};
use crate::Isa;

/// Where the lanes of a vector point.
#[derive(Clone)]
pub enum Place {
    /// Lane `i` is `stride * i` bytes after the pointer.
    Strided { first: String, stride: i64 },
    /// A pointer and a vector of signed 32-bit offsets.
    Offsets { base: String, offsets: String },
    /// A vector of 64-bit addresses.
    Pointers(String),
}

#[derive(Clone, Copy)]
pub struct Item {
    pub ty: Type,
    /// One, or the fields of a record of 8 or 16 bytes.
    pub count: u32,
    pub lanes: u32,
    /// Whether no other thread can see the memory, and a vector may overhang its object.
    pub is_own: bool,
}

impl Item {
    pub fn bytes(self) -> i64 {
        i64::from(self.ty.bytes() * self.count)
    }

    /// Whether the lanes of this stride fill a vector, forwards or backwards.
    pub fn is_dense(self, stride: i64) -> bool {
        self.bytes() <= 8 && stride.abs() == self.bytes()
    }

    /// A pair of 32-bit fields is moved as one 64-bit element.
    fn joined(self) -> Option<Self> {
        (self.count == 2 && self.bytes() == 8).then_some(Self { ty: Type::I64, count: 1, ..self })
    }
}

impl Code<'_> {
    /// Whether the processor can skip the inactive lanes of a dense access.
    pub fn can_mask(&self, item: Item) -> bool {
        self.isa == Isa::Avx512 || self.isa == Isa::Avx2 && item.bytes() >= 4 && item.lanes >= 4
    }

    /// One vector for each field. Inactive lanes hold anything.
    pub fn load(&mut self, item: Item, place: &Place, mask: Option<&str>) -> Vec<String> {
        let Item { ty, count, lanes, .. } = item;
        if let Some(joined) = item.joined() {
            let pairs = self.load(joined, place, mask).remove(0);
            let wide = vector(scalar(ty), 2 * lanes);
            let fields = self.pure(format!("bitcast <{lanes} x i64> {pairs} to {wide}"));
            let field =
                |first| self.shuffle(&wide, &fields, "poison", (0..lanes).map(|i| 2 * i + first));
            return (0..2).map(field).collect();
        }
        if count > 1 {
            let record = vector(scalar(ty), count);
            let pointers = self.pointers(lanes, place, mask);
            let load = |pointer| self.inst(format_args!("load {record}, ptr {pointer}, align 1"));
            let records: Vec<_> = pointers.iter().map(load).collect();
            return self.records_to_fields(item, &records);
        }
        vec![self.load_elements(item, place, mask)]
    }

    fn load_elements(&mut self, item: Item, place: &Place, mask: Option<&str>) -> String {
        let Item { ty, lanes, .. } = item;
        let text = self.ty(ty, lanes);
        let whole = |code: &mut Self, pointer: &str| {
            code.inst(format_args!("load {text}, ptr {pointer}, align 1"))
        };
        match (place, mask) {
            (Place::Strided { first, stride: 0 }, None) => {
                let value = self.inst(format_args!("load {}, ptr {first}, align 1", scalar(ty)));
                return self.splat(ty, lanes, &value);
            }
            (&Place::Strided { ref first, stride }, _)
                if item.is_dense(stride) && (mask.is_none() || self.can_mask(item)) =>
            {
                let lowest = self.moved(first, stride.min(0) * i64::from(lanes - 1));
                let value = match mask {
                    None => whole(self, &lowest),
                    Some(mask) => {
                        let bits = self.dense_mask(lanes, mask, stride);
                        let (name, truths) =
                            (format!("masked.load.{}.p0", suffix(ty, lanes)), vector("i1", lanes));
                        let args = [
                            ("ptr", &*lowest),
                            ("i32", "1"),
                            (&truths, &bits),
                            (&text, "zeroinitializer"),
                        ];
                        let call = self.intrinsic_text(&text, &name, &args);
                        self.inst(call)
                    }
                };
                return self.in_memory_order(&text, lanes, &value, stride);
            }
            // Two loads that overlap by one element stop at the last lane's.
            (&Place::Strided { ref first, stride }, None) if stride == 2 * item.bytes() => {
                let second = self.moved(first, item.bytes() * i64::from(lanes - 1));
                let [low, high] = [first, &second].map(|pointer| whole(self, pointer));
                let picks = (0..lanes).map(|i| 2 * i + u32::from(2 * i >= lanes));
                return self.shuffle(&text, &low, &high, picks);
            }
            (Place::Strided { .. }, None) => {}
            _ => {
                if let Some(value) = self.gather(item, place, mask) {
                    return value;
                }
            }
        }
        let pointers = self.pointers(lanes, place, mask);
        pointers.iter().enumerate().fold("poison".into(), |all, (lane, pointer)| {
            let value = self.inst(format_args!("load {}, ptr {pointer}, align 1", scalar(ty)));
            self.pure(format!("insertelement {text} {all}, {} {value}, i32 {lane}", scalar(ty)))
        })
    }

    /// The processor's own gather, where it has one.
    fn gather(&mut self, item: Item, place: &Place, mask: Option<&str>) -> Option<String> {
        let Item { ty, lanes, .. } = item;
        let text = self.ty(ty, lanes);
        let all = self.constant(Type::I1, lanes, 1);
        let mask = mask.unwrap_or(&all);
        if self.isa == Isa::Avx512 && ty.bytes() >= 4 && lanes >= 8 {
            let (pointers, truths) = (self.pointer_vector(lanes, place), vector("i1", lanes));
            let (name, pointer) =
                (format!("masked.gather.{}.v{lanes}p0", suffix(ty, lanes)), vector("ptr", lanes));
            let args = [
                (&*pointer, &*pointers),
                ("i32", "1"),
                (&truths, mask),
                (&text, "zeroinitializer"),
            ];
            let call = self.intrinsic_text(&text, &name, &args);
            return Some(self.inst(call));
        }
        if self.isa != Isa::Avx2 || ty.bytes() != 4 || lanes != 8 {
            return None;
        }
        let (base, offsets) = self.offsets(lanes, place)?;
        let words = "<8 x i32>";
        let args = [
            (words, "zeroinitializer"),
            ("ptr", &base),
            (words, &offsets),
            (words, mask),
            ("i8", "1"),
        ];
        let call = self.intrinsic_text(words, "x86.avx2.gather.d.d.256", &args);
        let words = self.inst(call);
        Some(self.convert("bitcast", Type::I32, ty, lanes, &words))
    }

    /// Takes one vector for each field. Of lanes with one address, the last wins.
    pub fn store(&mut self, item: Item, place: &Place, mask: Option<&str>, fields: &[String]) {
        let Item { ty, count, lanes, .. } = item;
        let text = self.ty(ty, lanes);
        if let Some(joined) = item.joined() {
            let picks = (0..2 * lanes).map(|i| i / 2 + i % 2 * lanes);
            let mixed = self.shuffle(&text, &fields[0], &fields[1], picks);
            let wide = vector(scalar(ty), 2 * lanes);
            let pairs = self.pure(format!("bitcast {wide} {mixed} to <{lanes} x i64>"));
            return self.store(joined, place, mask, &[pairs]);
        }
        let values = match *place {
            Place::Strided { ref first, stride } if item.is_dense(stride) => {
                if self.store_dense(item, (first, stride), mask, &fields[0]) {
                    return;
                }
                self.elements(item, &fields[0])
            }
            Place::Strided { ref first, stride: 0 } if count == 1 => {
                return self.store_last(item, first, mask, &fields[0]);
            }
            _ if count > 1 => self.fields_to_records(item, fields),
            _ if self.isa == Isa::Avx512 && ty.bytes() >= 4 && lanes >= 8 => {
                let all = self.constant(Type::I1, lanes, 1);
                let (pointers, truths) = (self.pointer_vector(lanes, place), vector("i1", lanes));
                let (name, pointer) = (
                    format!("masked.scatter.{}.v{lanes}p0", suffix(ty, lanes)),
                    vector("ptr", lanes),
                );
                let args = [
                    (&*text, &*fields[0]),
                    (&pointer, &pointers),
                    ("i32", "1"),
                    (&truths, mask.unwrap_or(&all)),
                ];
                let call = self.intrinsic_text("void", &name, &args);
                return self.line(call);
            }
            _ => self.elements(item, &fields[0]),
        };
        let record = vector(scalar(ty), count);
        for (value, pointer) in values.iter().zip(self.pointers(lanes, place, mask)) {
            self.line(format_args!("store {record} {value}, ptr {pointer}, align 1"));
        }
    }

    /// False if the mask rules out a single store.
    fn store_dense(
        &mut self,
        item: Item,
        (first, stride): (&str, i64),
        mask: Option<&str>,
        value: &str,
    ) -> bool {
        let Item { ty, lanes, .. } = item;
        let (text, truths) = (self.ty(ty, lanes), vector("i1", lanes));
        let mut lowest = self.moved(first, stride.min(0) * i64::from(lanes - 1));
        let mut value = self.in_memory_order(&text, lanes, value, stride);
        if let Some(mask) = mask {
            let bits = self.dense_mask(lanes, mask, stride);
            // A masked store takes some processors many times as long as a load, a blend and a store.
            if item.is_own && !self.has_mask_registers() {
                lowest = self.or_sink(lanes, mask, &lowest);
                let old = self.inst(format_args!("load {text}, ptr {lowest}, align 1"));
                value = self.pure(format!("select {truths} {bits}, {text} {value}, {text} {old}"));
            } else if self.can_mask(item) {
                let name = format!("masked.store.{}.p0", suffix(ty, lanes));
                let args = [(&*text, &*value), ("ptr", &lowest), ("i32", "1"), (&truths, &bits)];
                let call = self.intrinsic_text("void", &name, &args);
                self.line(call);
                return true;
            } else {
                return false;
            }
        }
        self.line(format_args!("store {text} {value}, ptr {lowest}, align 1"));
        true
    }

    /// Stores the last active lane.
    fn store_last(&mut self, item: Item, pointer: &str, mask: Option<&str>, value: &str) {
        let Item { ty, lanes, .. } = item;
        let (pointer, lane) = match mask {
            None => (pointer.to_owned(), (lanes - 1).to_string()),
            Some(mask) => {
                let bits = self.packed(lanes, mask);
                let bits = self.pure(format!("zext i{lanes} {bits} to i32"));
                let bits = self.pure(format!("or i32 {bits}, 1"));
                let call =
                    self.intrinsic_text("i32", "ctlz.i32", &[("i32", &bits), ("i1", "false")]);
                let zeros = self.pure(call);
                (self.or_sink(lanes, mask, pointer), self.pure(format!("xor i32 {zeros}, 31")))
            }
        };
        let value = self.extract(ty, lanes, value, lane);
        self.line(format_args!("store {} {value}, ptr {pointer}, align 1", scalar(ty)));
    }

    /// The pointer, or the sink if no lane is active.
    pub fn or_sink(&mut self, lanes: u32, mask: &str, pointer: &str) -> String {
        let (any, sink) = (self.any(lanes, &[mask.to_owned()]), self.sink());
        self.pure(format!("select i1 {any}, ptr {pointer}, ptr {sink}"))
    }

    fn in_memory_order(&mut self, ty: &str, lanes: u32, value: &str, stride: i64) -> String {
        if stride > 0 { value.into() } else { self.shuffle(ty, value, "poison", (0..lanes).rev()) }
    }

    fn dense_mask(&mut self, lanes: u32, mask: &str, stride: i64) -> String {
        let mask = self.in_memory_order(&self.ty(Type::I1, lanes), lanes, mask, stride);
        self.as_bits(lanes, &mask)
    }

    pub fn elements(&mut self, item: Item, value: &str) -> Vec<String> {
        (0..item.lanes).map(|lane| self.extract(item.ty, item.lanes, value, lane)).collect()
    }

    fn offsets(&mut self, lanes: u32, place: &Place) -> Option<(String, String)> {
        match place {
            Place::Strided { first, stride } if stride.unsigned_abs() < 1 << 26 => {
                let offsets = (0..lanes).map(|lane| (stride * i64::from(lane)) as u64);
                Some((first.clone(), super::text::constants(Type::I32, offsets)))
            }
            Place::Offsets { base, offsets } => Some((base.clone(), offsets.clone())),
            _ => None,
        }
    }

    /// The lanes' addresses as 64-bit integers.
    pub fn addresses(&mut self, lanes: u32, place: &Place) -> String {
        let (base, offsets) = match place {
            Place::Pointers(addresses) => return addresses.clone(),
            Place::Offsets { base, offsets } => {
                (base, self.convert("sext", Type::I32, Type::I64, lanes, offsets))
            }
            Place::Strided { first, stride } => {
                let offsets = (0..lanes).map(|lane| stride.wrapping_mul(lane.into()) as u64);
                (first, super::text::constants(Type::I64, offsets))
            }
        };
        let base = self.pure(format!("ptrtoint ptr {base} to i64"));
        let base = self.splat(Type::I64, lanes, &base);
        self.plain("add", Type::I64, lanes, &base, &offsets)
    }

    fn pointer_vector(&mut self, lanes: u32, place: &Place) -> String {
        if let Some((base, offsets)) = self.offsets(lanes, place) {
            return self.pure(format!("getelementptr i8, ptr {base}, <{lanes} x i32> {offsets}"));
        }
        let addresses = self.addresses(lanes, place);
        self.pure(format!("inttoptr <{lanes} x i64> {addresses} to <{lanes} x ptr>"))
    }

    /// Each lane's pointer; the sink for an inactive one.
    pub fn pointers(&mut self, lanes: u32, place: &Place, mask: Option<&str>) -> Vec<String> {
        let addresses = match (place, mask) {
            (Place::Strided { first, stride }, None) => {
                return (0..lanes)
                    .map(|lane| self.moved(first, stride.wrapping_mul(lane.into())))
                    .collect();
            }
            (Place::Offsets { base, offsets }, None) => {
                let pointer = |lane| {
                    let offset = self.extract(Type::I32, lanes, offsets, lane);
                    self.pure(format!("getelementptr i8, ptr {base}, i32 {offset}"))
                };
                return (0..lanes).map(pointer).collect();
            }
            (_, None) => self.addresses(lanes, place),
            (_, Some(mask)) => {
                let (addresses, sink) = (self.addresses(lanes, place), self.sink());
                let sink = self.pure(format!("ptrtoint ptr {sink} to i64"));
                let sink = self.splat(Type::I64, lanes, &sink);
                self.select(Type::I64, lanes, mask, &addresses, &sink)
            }
        };
        let pointer = |lane| {
            let address = self.extract(Type::I64, lanes, &addresses, lane);
            self.pure(format!("inttoptr i64 {address} to ptr"))
        };
        (0..lanes).map(pointer).collect()
    }

    /// Transposes each square of `count` vectors by `count` lanes, which is 128 bits wide, so that
    /// no shuffle crosses such a part.
    fn transpose(&mut self, item: Item, rows: &[String]) -> Vec<String> {
        let Item { count, lanes, .. } = item;
        let ty = self.ty(item.ty, lanes);
        let mut mix = |a: &str, b: &str, picks: &[(u32, u32)]| {
            let pick = |i: u32| {
                (i / count * count)
                    + picks[(i % count) as usize].0 * lanes
                    + picks[(i % count) as usize].1
            };
            self.shuffle(&ty, a, b, (0..lanes).map(pick))
        };
        if count == 2 {
            return (0..2).map(|i| mix(&rows[0], &rows[1], &[(0, i), (1, i)])).collect();
        }
        let halves = [0, 2].map(|i| {
            [0, 2].map(|r| mix(&rows[r], &rows[r + 1], &[(0, i), (1, i), (0, i + 1), (1, i + 1)]))
        });
        let columns = halves.iter().flat_map(|pair| [(pair, 0), (pair, 2)]);
        columns.map(|([a, b], i)| mix(a, b, &[(0, i), (0, i + 1), (1, i), (1, i + 1)])).collect()
    }

    fn records_to_fields(&mut self, item: Item, records: &[String]) -> Vec<String> {
        let row = |first: usize| {
            let mut parts: Vec<_> =
                records[first..].iter().step_by(item.count as usize).cloned().collect();
            let mut width = item.count;
            while parts.len() > 1 {
                let ty = vector(scalar(item.ty), width);
                width *= 2;
                parts = parts
                    .chunks(2)
                    .map(|pair| self.shuffle(&ty, &pair[0], &pair[1], 0..width))
                    .collect();
            }
            parts.remove(0)
        };
        let rows: Vec<_> = (0..item.count as usize).map(row).collect();
        self.transpose(item, &rows)
    }

    fn fields_to_records(&mut self, item: Item, fields: &[String]) -> Vec<String> {
        let (rows, ty) = (self.transpose(item, fields), self.ty(item.ty, item.lanes));
        let record = |lane: u32| {
            let (row, first) = (lane % item.count, lane / item.count * item.count);
            self.shuffle(&ty, &rows[row as usize], "poison", first..first + item.count)
        };
        (0..item.lanes).map(record).collect()
    }

    /// A load, or with `value` a store, through a function that the module shares. It is slower than
    /// the same code in place, and far quicker to compile.
    pub fn out_of_line(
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
