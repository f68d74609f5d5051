//! The command line as a WebAssembly module. The page in `app/` sends it command lines and files, and shows its replies.
//!
//! `crates/web/build` compiles it. For any other target it is empty.
#![cfg(target_arch = "wasm32")]

mod abi;
mod changes;
mod engine;
mod line;
