//! The clock of time limits. In WebAssembly the standard one panics, so the page lends its own.

#[cfg(not(target_arch = "wasm32"))]
pub(crate) use std::time::Instant;

#[cfg(target_arch = "wasm32")]
pub(crate) use lent::Instant;
#[cfg(target_arch = "wasm32")]
pub use lent::NOW;

#[cfg(target_arch = "wasm32")]
mod lent {
    use std::sync::OnceLock;
    use std::time::Duration;

    /// The time since some fixed moment. Until this is set, no time passes.
    pub static NOW: OnceLock<fn() -> Duration> = OnceLock::new();

    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Instant(Duration);

    impl Instant {
        pub(crate) fn now() -> Self {
            Self(NOW.get().map_or(Duration::ZERO, |now| now()))
        }

        pub(crate) fn elapsed(self) -> Duration {
            Self::now().0.saturating_sub(self.0)
        }
    }
}
