//! Samplers.

use weftcl_runtime::{Addressing, Filter, Sampler};

use super::prelude::*;

const ADDRESSING: [(u32, Addressing); 5] = [
    (CL_ADDRESS_NONE, Addressing::None),
    (CL_ADDRESS_CLAMP_TO_EDGE, Addressing::ClampToEdge),
    (CL_ADDRESS_CLAMP, Addressing::Clamp),
    (CL_ADDRESS_REPEAT, Addressing::Repeat),
    (CL_ADDRESS_MIRRORED_REPEAT, Addressing::MirroredRepeat),
];
const FILTERS: [(u32, Filter); 2] =
    [(CL_FILTER_NEAREST, Filter::Nearest), (CL_FILTER_LINEAR, Filter::Linear)];
const BOOLEANS: [(u32, bool); 2] = [(CL_FALSE, false), (CL_TRUE, true)];

fn decode<T: Copy>(table: &[(u32, T)], code: u64, what: &str) -> Result<T> {
    let row = table.iter().find(|row| u64::from(row.0) == code);
    row.map(|row| row.1).ok_or_else(|| error!(InvalidValue, "{code:#x} is not {what}"))
}

fn encode<T: PartialEq>(table: &[(u32, T)], value: T) -> u32 {
    table.iter().find(|row| row.1 == value).map_or(0, |row| row.0)
}

fn create(
    context: Arc<Context>,
    [normalized, addressing, filter]: [u64; 3],
    properties: Vec<u64>,
) -> Result<Handle<Sampler>> {
    Ok(Handle::new(Arc::new(Sampler {
        context,
        normalized: decode(&BOOLEANS, normalized, "CL_TRUE or CL_FALSE")?,
        addressing: decode(&ADDRESSING, addressing, "an addressing mode")?,
        filter: decode(&FILTERS, filter, "a filter mode")?,
        properties,
    })))
}

entries!(
    fn clCreateSampler(
        context: Handle<Context>,
        normalized: u32,
        addressing: u32,
        filter: u32,
        _: ErrorCode,
    ) -> Result<Handle<Sampler>> {
        create(context.get()?, [normalized, addressing, filter].map(u64::from), Vec::new())
    }

    fn clCreateSamplerWithProperties(
        context: Handle<Context>,
        properties: Properties<u64>,
        _: ErrorCode,
    ) -> Result<Handle<Sampler>> {
        let (context, list) = (context.get()?, properties.read(Code::InvalidValue)?);
        let mut values = [CL_TRUE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST].map(u64::from);
        for (name, value) in list.pairs() {
            match u32::try_from(name) {
                Ok(CL_SAMPLER_NORMALIZED_COORDS) => values[0] = value,
                Ok(CL_SAMPLER_ADDRESSING_MODE) => values[1] = value,
                Ok(CL_SAMPLER_FILTER_MODE) => values[2] = value,
                _ => bail!(InvalidValue, "{name:#x} is not a sampler property that Weft has"),
            }
        }
        create(context, values, list.0)
    }

    fn clRetainSampler(sampler: Handle<Sampler>) -> Result<()> {
        sampler.retain()
    }

    fn clReleaseSampler(sampler: Handle<Sampler>) -> Result<()> {
        sampler.release()
    }

    fn clGetSamplerInfo(handle: Handle<Sampler>, name: u32, reply: Reply) -> Result<()> {
        let sampler = handle.get()?;
        match name {
            CL_SAMPLER_REFERENCE_COUNT => reply.uint(handle.count()),
            CL_SAMPLER_CONTEXT => reply.value(Handle::of(&*sampler.context)),
            CL_SAMPLER_NORMALIZED_COORDS => reply.boolean(sampler.normalized),
            CL_SAMPLER_ADDRESSING_MODE => reply.uint(encode(&ADDRESSING, sampler.addressing)),
            CL_SAMPLER_FILTER_MODE => reply.uint(encode(&FILTERS, sampler.filter)),
            CL_SAMPLER_PROPERTIES => reply.array(&sampler.properties),
            _ => reply.unknown(name),
        }
    }
);
