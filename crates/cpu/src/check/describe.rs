//! Puts a fault into words: what happened, where, and what to do about it.

use weftcl_check::{Finding, Kind};
use weftcl_instrument::{Reach, Use, What};
use weftcl_ir::{AtomicOp, Mark, Space};

use super::faults::{Fault, Origin, Party, Spot, Stray};
use super::names::{Words, tuple};
use super::objects::Name;
use super::{At, Subject};

/// An address below this is a null pointer that has been moved a little.
const NULL_PAGE: u64 = 4096;

impl Subject<'_> {
    pub(super) fn describe(&self, party: Party, fault: Fault) -> Finding {
        match fault {
            Fault::Itself => self.site_itself(party),
            Fault::Outside(spot) => self.outside(party, spot),
            Fault::Overrun(index) => self.overrun(party, index),
            Fault::Misaligned(spot) => self.misaligned(party, spot),
            Fault::Forbidden(spot) => self.forbidden(party, spot),
            Fault::Undefined(origin, target) => self.undefined(party, origin, target),
            Fault::Race { spot, other, is_unfenced } => self.race(party, other, spot, is_unfenced),
            Fault::Divergence { count, size, stray } => self.divergence(party, count, size, stray),
            Fault::OffImage { spot, place, sizes, sampling } => {
                self.off_image(party, spot, place, sizes, sampling)
            }
        }
    }

    fn what(&self, party: Party) -> &What {
        &self.facts().sites[party.at.site as usize].what
    }

    fn reach(&self, party: Party) -> Reach {
        self.compiled.reaches[party.at.site as usize]
    }

    fn verb(&self, party: Party) -> &'static str {
        match *self.what(party) {
            What::Access(Reach { atomic: Some(it), writes: true, is_volatile: false, .. })
                if it.op == AtomicOp::Store =>
            {
                "atomically writes"
            }
            What::Access(Reach { atomic: Some(_), writes: true, is_volatile: false, .. }) => {
                "atomically updates"
            }
            What::Access(Reach { writes: true, .. }) | What::Texel { writes: true } => "writes",
            _ => "reads",
        }
    }

    /// What a work-item does, and to which part of an object.
    fn deed(&self, party: Party, spot: Spot) -> String {
        let (who, verb, size) =
            (self.who(party), self.verb(party), i64::from(self.reach(party).size));
        let bytes = if size == 1 { "1 byte".into() } else { format!("{size} bytes") };
        match spot.offset {
            _ if size == 0 => format!("{who} {verb} a pixel"),
            _ if spot.name == Name::Unknown || spot.address < NULL_PAGE => {
                format!("{who} {verb} {bytes} at address {:#x}", spot.address)
            }
            offset if size > 1 && offset % size == 0 => {
                format!("{who} {verb} {bytes} at offset {offset} (element {})", offset / size)
            }
            offset => format!("{who} {verb} {bytes} at offset {offset}"),
        }
    }

    fn site_itself(&self, party: Party) -> Finding {
        let (who, here) = (self.who(party), self.frame(party.at.site));
        match *self.what(party) {
            What::Reinterpretation { from, to } => {
                let message = format!(
                    "{from}-byte elements are taken for {to}-byte ones, so the result depends on byte order"
                );
                Finding::new(Kind::EndianCast, message).label(here, format!("{who} reinterprets them here")).help(
                    "split or join the values with shifts and masks, or write both cases under #ifdef __ENDIAN_LITTLE__",
                )
            }
            What::Mad => Finding::new(
                Kind::MadPrecision,
                "the result of this `mad` depends on how the device rounds it",
            )
            .label(here, format!("for {who}, one rounding and two give different values"))
            .help("where precision matters use fma, which is rounded once on every device"),
            _ => Finding::new(Kind::DivideByZero, "an integer is divided by zero")
                .label(here, format!("the divisor is 0 for {who}"))
                .help("test the divisor first: the result is unspecified, and some devices trap"),
        }
    }

    fn outside(&self, party: Party, spot: Spot) -> Finding {
        let (object, size) = (self.object(spot), spot.size);
        let access = if self.reach(party).writes { "a write" } else { "a read" };
        let index = "compare the index with the length first, or make the object larger";
        let (message, help) = match spot.name {
            Name::Arg(_) if size == 0 => (
                format!("{access} through {object}, which is null"),
                "pass a buffer, or test the pointer first",
            ),
            _ if spot.address < NULL_PAGE => {
                (format!("{access} through a null pointer"), "test the pointer first")
            }
            Name::Unknown => (
                format!("{access} at an address that is in no object"),
                "see that the pointer is set, and that its memory is not freed",
            ),
            _ if spot.offset < 0 => (
                format!("{access} before the start of {object}"),
                "see that the index cannot be negative",
            ),
            _ => (format!("{access} past the end of {object}, which has {size} bytes"), index),
        };
        Finding::new(Kind::OutOfBounds, message)
            .label(self.frame(party.at.site), self.deed(party, spot))
            .help(help)
    }

    fn overrun(&self, party: Party, index: i64) -> Finding {
        let length = if let What::Subscript { length } = self.what(party) { *length } else { 0 };
        let message = format!("an index is outside an array of {length} elements");
        let help =
            "compare the index with the length first: what lies beyond is another member or row";
        Finding::new(Kind::OutOfBounds, message)
            .label(self.frame(party.at.site), format!("{} uses element {index}", self.who(party)))
            .help(help)
    }

    fn misaligned(&self, party: Party, spot: Spot) -> Finding {
        let (object, align) = (self.object(spot), self.reach(party).align);
        let message =
            format!("an address in {object} is not a multiple of {align}, as its type needs");
        let help = "use vloadn and vstoren, put the value together from bytes, or pad the data; \
                    a struct that has no padding needs __attribute__((packed))";
        Finding::new(Kind::MisalignedAccess, message)
            .label(self.frame(party.at.site), self.deed(party, spot))
            .help(help)
    }

    fn forbidden(&self, party: Party, spot: Spot) -> Finding {
        let both = "make it with CL_MEM_READ_WRITE";
        let (message, help) = match (self.reach(party).writes, spot.space) {
            (_, Space::Constant) => ("is constant, and is written", "write to a copy of it"),
            (true, _) => ("was made with CL_MEM_READ_ONLY, and is written", both),
            (false, _) => ("was made with CL_MEM_WRITE_ONLY, and is read", both),
        };
        Finding::new(Kind::AccessFlags, format!("{} {message}", self.object(spot)))
            .label(self.frame(party.at.site), self.deed(party, spot))
            .help(help)
    }

    fn off_image(
        &self,
        party: Party,
        spot: Spot,
        place: [i64; 3],
        sizes: [u32; 3],
        sampling: u32,
    ) -> Finding {
        let last_axis = (0..3).rposition(|axis| sizes[axis] > 1 || place[axis] != 0);
        let axes = last_axis.map_or(1, |axis| axis + 1);
        let size = sizes.map(|size| size.to_string())[..axes].join(" × ");
        let (who, verb) = (self.who(party), self.verb(party));
        let help = if verb == "writes" {
            "compare the coordinates with get_image_dim before the write"
        } else if sampling & Mark::NO_SAMPLER != 0 {
            "clamp the coordinates, or read through a sampler with CLK_ADDRESS_CLAMP_TO_EDGE"
        } else {
            "clamp the coordinates, or use CLK_ADDRESS_CLAMP_TO_EDGE in place of CLK_ADDRESS_NONE"
        };
        let message = format!("a pixel is outside {}, which has {size}", self.object(spot));
        Finding::new(Kind::ImageOutOfRange, message)
            .label(self.frame(party.at.site), format!("{who} {verb} pixel {}", tuple(place, axes)))
            .help(help)
    }

    fn undefined(&self, party: Party, origin: Origin, target: Option<Spot>) -> Finding {
        let purpose = match (self.what(party), target) {
            (_, Some(spot)) => format!("writes it to {}", self.object(spot)),
            (What::Use(Use::Condition), _) => "branches on it".into(),
            (What::Use(Use::Address), _) => "makes an address of it".into(),
            (What::Use(Use::Divisor), _) => "divides by it".into(),
            (What::Use(Use::AtomicOperand), _) => "gives it to an atomic operation".into(),
            (What::Use(Use::Argument), _) => "passes it to this function".into(),
            _ => "uses it".into(),
        };
        let (object, source, said, space) = match origin {
            Origin::Variable(site) => {
                (self.variable(site), site, "it is left with no value here".into(), Space::Private)
            }
            Origin::Read(reader, spot) => {
                let said = format!(
                    "it comes from here: {}, which nothing has written",
                    self.deed(reader, spot)
                );
                (self.object(spot), reader.at.site, said, spot.space)
            }
        };
        let Words { local, group, .. } = self.words();
        Finding::new(
            Kind::UninitializedRead,
            format!("an uninitialised value from {object} is used"),
        )
        .label(self.frame(party.at.site), format!("{} {purpose}", self.who(party)))
        .label(self.frame(source), said)
        .help(match space {
            Space::Private => "give it a value on every path, best where it is declared".into(),
            Space::Local => format!(
                "{local} memory starts undefined in each {group}: write every element that is read"
            ),
            _ => "new memory is not zeroed: fill it, or write every element that is read".into(),
        })
    }

    fn race(&self, party: Party, other: Party, spot: Spot, is_unfenced: bool) -> Finding {
        let Words { item, group, barriers, .. } = self.words();
        let barrier = barriers[usize::from(spot.space != Space::Local)];
        let both_atomic = [party, other].iter().all(|&it| self.reach(it).atomic.is_some());
        let help = match party.group == other.group {
            _ if both_atomic => {
                format!("use memory_scope_device for an atomic object that several {group}s share")
            }
            true if is_unfenced => format!(
                "the barrier between them does not order this memory: it needs the flag of {barrier}"
            ),
            true => format!("put {barrier} between the two, or use atomic operations for both"),
            false => format!(
                "no barrier orders different {group}s: give each its own elements, use atomic operations \
                 (with fences, if they guard other data), or split the kernel in two"
            ),
        };
        let message = format!(
            "two {item}s use the same bytes of {} in no order, and one writes",
            self.object(spot)
        );
        Finding::new(Kind::DataRace, message)
            .label(self.frame(party.at.site), self.deed(party, spot))
            .label(
                self.frame(other.at.site),
                format!("{} {} there too", self.who(other), self.verb(other)),
            )
            .help(help)
    }

    fn divergence(&self, party: Party, count: usize, size: usize, stray: Stray) -> Finding {
        let Words { item, group, .. } = self.words();
        let whole = if let Stray::Lane(_) = stray { "sub-group" } else { group };
        let who = |item| self.who(Party { at: At { item, ..party.at }, ..party });
        let finding = Finding::new(
            Kind::BarrierDivergence,
            format!("only some {item}s of a {whole} reach this barrier"),
        )
        .label(
            self.frame(party.at.site),
            format!("{count} of {size} wait here, among them {}", self.who(party)),
        );
        let conditions = format!(
            "put the barrier where the whole {whole} reaches it, outside any condition that differs among its {item}s"
        );
        match stray {
            Stray::Returned(item) => finding.note(format!("{} has returned without reaching it", who(item))).help(format!(
                "{conditions}; return only after the last barrier, and give loops around it the same count"
            )),
            Stray::Lane(item) => finding.note(format!("{} is not among them", who(item))).help(conditions),
            Stray::Elsewhere(at) if at.site == party.at.site => {
                finding.note(format!("{} is here in another turn of a loop", who(at.item))).help(conditions)
            }
            Stray::Elsewhere(at) => finding.label(self.frame(at.site), format!("{} waits at this one", who(at.item))).help(conditions),
        }
    }
}
