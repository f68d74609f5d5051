//! The one door to the disk. It remembers what it has seen, so that no output can replace an input.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Where files are read from: the disk, memory, or the disk under some files in memory.
#[derive(Clone, Debug, Default)]
pub struct Files {
    without_disk: bool,
    /// These hide the disk's files of the same paths.
    memory: BTreeMap<PathBuf, Arc<[u8]>>,
    /// Each file that was found, with its bytes if it was read whole. A pipe gives them only once.
    seen: Arc<Mutex<Seen>>,
}

type Seen = BTreeMap<PathBuf, Option<Arc<[u8]>>>;

impl Files {
    /// No files at all, until [`with`](Files::with) adds some.
    pub fn in_memory() -> Self {
        Self { without_disk: true, ..Self::default() }
    }

    /// The same files, where `path` holds these bytes.
    #[must_use]
    pub fn with(mut self, path: impl AsRef<Path>, bytes: impl Into<Vec<u8>>) -> Self {
        self.memory.insert(self.identity(path.as_ref()), bytes.into().into());
        self
    }

    /// The same files, of which none has been seen yet.
    #[must_use]
    pub fn afresh(&self) -> Self {
        Self { seen: Arc::default(), ..self.clone() }
    }

    /// The same files, of which those that have been read stay as they were then.
    #[must_use]
    pub fn as_read(&self) -> Self {
        let mut files = self.afresh();
        files
            .memory
            .extend(self.seen().iter().filter_map(|(path, bytes)| Some((path.clone(), bytes.clone()?))));
        files
    }

    /// The size of the files that are in memory.
    pub fn bytes_in_memory(&self) -> usize {
        self.memory.values().map(|bytes| bytes.len()).sum()
    }

    /// The folder that relative paths start from.
    pub fn working_directory(&self) -> PathBuf {
        let on_disk = (!self.without_disk).then(std::env::current_dir).and_then(Result::ok);
        on_disk.unwrap_or_else(|| "/".into())
    }

    /// A variable of pipeplan's own environment, which says where on the disk a cache is.
    pub fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok().filter(|value| !self.without_disk && !value.is_empty())
    }

    /// The one path of a file, whichever links and dots lead to it.
    pub fn identity(&self, path: &Path) -> PathBuf {
        let on_disk = (!self.without_disk).then(|| path.canonicalize()).and_then(Result::ok);
        on_disk.unwrap_or_else(|| {
            self.working_directory().join(path).components().fold(PathBuf::new(), |mut plain, part| {
                match part {
                    Component::ParentDir => drop(plain.pop()),
                    part => plain.push(part),
                }
                plain
            })
        })
    }

    /// Whether this is a regular file. A device or a pipe is none, and could block for ever.
    pub fn is_file(&self, path: &Path) -> bool {
        let identity = self.identity(path);
        let is_file = self.memory.contains_key(&identity) || (!self.without_disk && path.is_file());
        if is_file {
            self.seen().entry(identity).or_default();
        }
        is_file
    }

    /// Whether this is a folder.
    pub fn is_folder(&self, path: &Path) -> bool {
        (!self.without_disk && path.is_dir()) || self.held_in(path).next().is_some()
    }

    /// The files and folders in a folder, by name.
    pub fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let mut paths: Vec<PathBuf> = self.held_in(folder).collect();
        if !self.without_disk && (paths.is_empty() || folder.is_dir()) {
            paths.extend(folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?);
        }
        paths.sort();
        paths.dedup();
        Ok(paths)
    }

    /// A file as a stream, for those that are too large to hold.
    pub(crate) fn open(&self, path: &Path) -> io::Result<Box<dyn Read + Send>> {
        let identity = self.identity(path);
        let held = self.memory.get(&identity).cloned().or_else(|| self.seen().get(&identity)?.clone());
        let stream: Box<dyn Read + Send> = match held {
            Some(bytes) => Box::new(Cursor::new(bytes)),
            None if self.without_disk => return Err(absent()),
            None => match std::fs::File::open(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(absent()),
                file => Box::new(file?),
            },
        };
        self.seen().entry(identity).or_default();
        Ok(stream)
    }

    /// A whole file; none if it has more than `limit` bytes.
    pub fn read(&self, path: &Path, limit: u64) -> io::Result<Option<Arc<[u8]>>> {
        let mut bytes = Vec::new();
        self.open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
        let bytes = (bytes.len() as u64 <= limit).then(|| Arc::<[u8]>::from(bytes));
        if bytes.is_some() && !self.memory.contains_key(&self.identity(path)) {
            self.seen().insert(self.identity(path), bytes.clone());
        }
        Ok(bytes)
    }

    /// The [identity](Files::identity) of each file that was read or found.
    pub fn inputs(&self) -> Vec<PathBuf> {
        self.seen().keys().cloned().collect()
    }

    fn held_in(&self, folder: &Path) -> impl Iterator<Item = PathBuf> {
        let identity = self.identity(folder);
        self.memory
            .keys()
            .filter_map(move |path| Some(folder.join(path.strip_prefix(&identity).ok()?.iter().next()?)))
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The same words on every system, and in the browser.
fn absent() -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, "there is no such file")
}
