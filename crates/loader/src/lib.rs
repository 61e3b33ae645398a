//! Internal to Weft: executable memory and the object file loader.

/// A relocatable ELF object in executable memory, which is freed on drop. It is `Send` and `Sync`.
pub struct Object {}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("bad object file: {0}")]
    BadObject(String),
}

impl Object {
    pub fn load(_bytes: &[u8]) -> Result<Self, Error> {
        Err(Error::BadObject("not written yet".into()))
    }

    /// The address of a global symbol, valid while `self` lives.
    pub fn symbol(&self, _name: &str) -> Option<*const u8> {
        None
    }
}
