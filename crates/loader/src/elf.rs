//! Loads a relocatable ELF object that has code and constants but no variables.
//!
//! The sections go into one mapping. After them comes a stub for each symbol that needs one: a jump
//! and the cell that it jumps through. That is the object's PLT and GOT, so that 32-bit distances
//! reach the C library wherever it is.

use object::elf::{self, FileHeader64, SectionHeader64};
use object::read::elf::{FileHeader, Rela, SectionHeader, SectionTable, Sym, SymbolTable};
use object::{LittleEndian as LE, SymbolIndex};
use weftcl_arch::TARGET;

use crate::relocate::{Field, Via, classify};
use crate::{Code, Draft, Error, bad, libcalls};

type Header = FileHeader64<LE>;

const STUB_BYTES: usize = 16;
const CELL_OFFSET: usize = 8;
const CACHE_LINE: u64 = 64;
const SMALLEST_PAGE: u64 = 4096;
const MAX_BYTES: u64 = 1 << 30;

/// A relocatable ELF object in executable memory, which is freed on drop.
pub struct Object {
    code: Code,
    exports: Vec<(Vec<u8>, usize)>,
}

impl Object {
    pub fn load(bytes: &[u8]) -> Result<Self, Error> {
        let file = File::parse(bytes)?;
        let fixups = file.fixups()?;
        let mut stubs: Vec<usize> = fixups.iter().filter_map(|fixup| fixup.stub).collect();
        stubs.sort_unstable();
        stubs.dedup();
        let stub_offset = |position: usize| file.size + position * STUB_BYTES;

        let mut draft = Draft::new(stub_offset(stubs.len()))?;
        let base = draft.address();
        for (section, offset) in file.sections.iter().zip(&file.offsets) {
            if let &Some(offset) = offset {
                let data = section.data(LE, bytes).map_err(bad)?;
                draft.bytes()[offset..][..data.len()].copy_from_slice(data);
            }
        }
        for (position, &symbol) in stubs.iter().enumerate() {
            let offset = stub_offset(position);
            draft.bytes()[offset..][..CELL_OFFSET].copy_from_slice(&TARGET.far_jump);
            draft.relocate(offset + CELL_OFFSET, Field::Absolute64, file.address(symbol, base)?)?;
        }
        for Fixup { offset, field, via, symbol, stub, addend } in fixups {
            let target = match stub.and_then(|stub| stubs.binary_search(&stub).ok()) {
                Some(position) if via == Via::Cell => {
                    base + (stub_offset(position) + CELL_OFFSET) as u64
                }
                Some(position) => base + stub_offset(position) as u64,
                None => file.address(symbol, base)?,
            };
            draft.relocate(offset, field, target.wrapping_add_signed(addend))?;
        }
        Ok(Self { exports: file.exports()?, code: draft.finish()? })
    }

    /// The address of a global symbol, valid while `self` lives.
    pub fn symbol(&self, name: &str) -> Option<*const u8> {
        let (_, offset) = self.exports.iter().find(|(each, _)| each == name.as_bytes())?;
        Some(self.code.at(*offset))
    }
}

struct Fixup {
    offset: usize,
    field: Field,
    via: Via,
    symbol: usize,
    /// The symbol again, if it is reached through its stub.
    stub: Option<usize>,
    addend: i64,
}

/// A parsed object, and where its sections go.
struct File<'a> {
    bytes: &'a [u8],
    sections: SectionTable<'a, Header>,
    symbols: SymbolTable<'a, Header>,
    /// By section; `None` for one that is not loaded.
    offsets: Vec<Option<usize>>,
    size: usize,
}

impl<'a> File<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let header = Header::parse(bytes).map_err(bad)?;
        if header.e_type(LE) != elf::ET_REL || header.e_machine(LE) != TARGET.elf_machine {
            return Err(bad("it is not a relocatable object for this processor"));
        }
        let sections = header.sections(LE, bytes).map_err(bad)?;
        let symbols = sections.symbols(LE, bytes, elf::SHT_SYMTAB).map_err(bad)?;
        let (mut offsets, mut size) = (Vec::new(), 0u64);
        for section in sections.iter() {
            if !is_loaded(section, sections.section_name(LE, section).map_err(bad)?)? {
                offsets.push(None);
                continue;
            }
            let align = section.sh_addralign(LE).max(CACHE_LINE);
            if align > SMALLEST_PAGE || !align.is_power_of_two() {
                return Err(bad(format!("a section has the alignment {align}")));
            }
            size = size.next_multiple_of(align);
            offsets.push(Some(size as usize));
            size = size.saturating_add(section.sh_size(LE));
            if size > MAX_BYTES || section.data(LE, bytes).is_err() {
                return Err(bad("a section is too large"));
            }
        }
        let size = size.next_multiple_of(CACHE_LINE) as usize;
        Ok(Self { bytes, sections, symbols, offsets, size })
    }

    fn fixups(&self) -> Result<Vec<Fixup>, Error> {
        let mut fixups = Vec::new();
        for section in self.sections.iter() {
            if section.sh_type(LE) == elf::SHT_REL {
                return Err(bad("it has relocations without addends"));
            }
            let Some((entries, _)) = section.rela(LE, self.bytes).map_err(bad)? else { continue };
            let patched = section.info_link(LE);
            let size = self.sections.section(patched).map_err(bad)?.sh_size(LE);
            let Some(start) = self.offsets[patched.0] else { continue };
            for entry in entries {
                let (kind, at) = (entry.r_type(LE, false), entry.r_offset(LE));
                let (field, via) = classify(TARGET.elf_machine, kind)
                    .ok_or_else(|| bad(format!("it has a relocation of type {kind}")))?;
                if at.saturating_add(field.bytes() as u64) > size {
                    return Err(bad("a relocation lies outside its section"));
                }
                let symbol = entry.r_sym(LE, false) as usize;
                let stub = (via == Via::Cell || self.offset(symbol)?.is_none()).then_some(symbol);
                let (offset, addend) = (start + at as usize, entry.r_addend(LE));
                fixups.push(Fixup { offset, field, via, symbol, stub, addend });
            }
        }
        Ok(fixups)
    }

    /// Where a symbol is in the mapping; `None` if the object does not define it.
    fn offset(&self, index: usize) -> Result<Option<usize>, Error> {
        let symbol = self.symbols.symbol(SymbolIndex(index)).map_err(bad)?;
        if symbol.is_undefined(LE) {
            return Ok(None);
        }
        let section = self.symbols.symbol_section(LE, symbol, SymbolIndex(index)).map_err(bad)?;
        let start = section.and_then(|section| *self.offsets.get(section.0)?);
        let offset = start.and_then(|start| start.checked_add(symbol.st_value(LE) as usize));
        match offset {
            Some(offset) if offset <= self.size => Ok(Some(offset)),
            _ => Err(bad("a symbol lies outside the code and constants")),
        }
    }

    fn name(&self, index: usize) -> Result<&'a [u8], Error> {
        let symbol = self.symbols.symbol(SymbolIndex(index)).map_err(bad)?;
        self.symbols.symbol_name(LE, symbol).map_err(bad)
    }

    fn address(&self, index: usize, base: u64) -> Result<u64, Error> {
        if let Some(offset) = self.offset(index)? {
            return Ok(base + offset as u64);
        }
        let name = String::from_utf8_lossy(self.name(index)?);
        libcalls::address(&name).ok_or_else(|| Error::UnknownSymbol(name.into_owned()))
    }

    fn exports(&self) -> Result<Vec<(Vec<u8>, usize)>, Error> {
        let mut exports = Vec::new();
        for (SymbolIndex(index), _) in self.symbols.enumerate().filter(|(_, each)| !each.is_local())
        {
            if let Some(offset) = self.offset(index)? {
                exports.push((self.name(index)?.to_vec(), offset));
            }
        }
        Ok(exports)
    }
}

fn is_loaded(section: &SectionHeader64<LE>, name: &[u8]) -> Result<bool, Error> {
    let has = |flag: u32| section.sh_flags(LE) & u64::from(flag) != 0;
    // Nothing unwinds through a kernel.
    if !has(elf::SHF_ALLOC) || name == b".eh_frame" {
        return Ok(false);
    }
    // Constant tables of addresses are marked writable only for relocation's sake.
    if has(elf::SHF_WRITE) && section.sh_size(LE) > 0 && !name.starts_with(b".data.rel.ro") {
        return Err(bad(format!("it has the writable section {}", String::from_utf8_lossy(name))));
    }
    Ok(true)
}
