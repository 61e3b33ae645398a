//! Keeps the application's floating-point mode out of our work, and our status flags out of it.

use crate::native::float;

/// The default mode is in force while this lives.
pub struct DefaultMode(float::Mode);

impl DefaultMode {
    #[inline]
    pub fn enter() -> Self {
        let host = float::get();
        if host & !float::FLAGS != float::DEFAULT {
            float::set(float::DEFAULT);
        }
        Self(host)
    }
}

impl Drop for DefaultMode {
    #[inline]
    fn drop(&mut self) {
        if float::get() != self.0 {
            float::set(self.0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::hint::black_box;

    #[test]
    fn flush_to_zero_stays_outside() {
        let host = float::DEFAULT | float::FLUSH_TO_ZERO;
        float::set(host);
        let inside = {
            let _mode = DefaultMode::enter();
            black_box(black_box(f32::MIN_POSITIVE) / black_box(3.0)).to_bits()
        };
        let after = float::get();
        float::set(float::DEFAULT);
        assert_eq!((inside, after), (0x2a_aaab, host));
    }
}
