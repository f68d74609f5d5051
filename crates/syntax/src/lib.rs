//! The one door to the disk, and the syntax of what lies there: JSON, YAML, TOML, command lines and Python literals,
//! each as a document of keys and values with their places. It knows no framework.

pub mod args;
pub mod compose;
mod decode;
pub mod edit;
mod files;
pub mod nested;
pub mod python;
mod script_files;
pub mod script_words;
mod text;
pub mod toml_file;
mod write;

pub use decode::{Encoding, MAX_FILE_BYTES, stream};
pub use files::Files;
pub use script_files::ScriptFiles;
pub use text::{Expanded, Text, load, pasted};
pub use write::{replace_all, try_writing, write_whole};
