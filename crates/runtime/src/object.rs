//! What several kinds of object have in common.

use std::sync::OnceLock;

use parking_lot::Mutex;

/// The name by which the application knows an object, kept for as long as the object lives.
#[derive(Default)]
pub struct Tag(OnceLock<Name>);

struct Name {
    value: usize,
    forget: fn(usize),
}

impl Tag {
    /// Names the object, once. `forget` is given the name when the object is dropped.
    pub fn set(&self, value: usize, forget: fn(usize)) {
        self.0.get_or_init(|| Name { value, forget });
    }

    /// The name, or 0 if it has none.
    pub fn get(&self) -> usize {
        self.0.get().map_or(0, |name| name.value)
    }
}

impl Drop for Name {
    fn drop(&mut self) {
        (self.forget)(self.value);
    }
}

/// The application's functions to call when an object goes, last registered first.
#[derive(Default)]
pub struct Destructors(Mutex<Vec<Box<dyn FnOnce() + Send>>>);

impl Destructors {
    pub fn push(&self, destructor: impl FnOnce() + Send + 'static) {
        self.0.lock().push(Box::new(destructor));
    }
}

impl Drop for Destructors {
    fn drop(&mut self) {
        while let Some(destructor) = self.0.get_mut().pop() {
            destructor();
        }
    }
}
