//! Where a result goes. A file is replaced only by a complete result.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use calicore_os::Draft;

/// Whether the reader of a pipe has gone, as `head` does. That is no failure.
pub fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}

/// A buffered destination. Dropping it without [`commit`](Self::commit) leaves an earlier file as it was.
pub struct Output {
    writer: BufWriter<Box<dyn Write + Send>>,
    draft: Option<Draft>,
}

impl Output {
    fn new(writer: impl Write + Send + 'static, draft: Option<Draft>) -> Self {
        Self { writer: BufWriter::with_capacity(128 << 10, Box::new(writer)), draft }
    }

    /// Standard output.
    pub fn stdout() -> Self {
        Self::new(io::stdout(), None)
    }

    /// The file at `path`, in folders that are made if they are missing. `-` is standard output.
    pub fn create(path: &Path) -> io::Result<Self> {
        if path.as_os_str() == "-" {
            return Ok(Self::stdout());
        }
        let earlier = path.metadata().ok();
        // A pipe or device cannot be replaced, nor a file that the shell holds open as /dev/stdout.
        if earlier.as_ref().is_some_and(|file| !file.is_file())
            || path.starts_with("/dev/fd")
            || path.parent() == Some("/dev".as_ref())
        {
            return Ok(Self::new(File::options().append(true).open(path)?, None));
        }
        // Follow a link, and do not get around a file's write protection by renaming.
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        if earlier.is_some() {
            File::options().write(true).open(&path)?;
        }
        let folder = path.parent().unwrap_or(Path::new("/"));
        fs::create_dir_all(folder)?;
        match Draft::create(&path) {
            Ok((draft, file)) => {
                if let Some(earlier) = earlier {
                    file.set_permissions(earlier.permissions())?;
                }
                Ok(Self::new(file, Some(draft)))
            }
            // The folder takes no new file. Either this one may still be written, or its error is the one to show.
            Err(_) => Ok(Self::new(File::create(path)?, None)),
        }
    }

    /// Writes what is buffered, and gives a file its name.
    pub fn commit(mut self) -> io::Result<()> {
        self.writer.flush()?;
        self.draft.map_or(Ok(()), Draft::commit)
    }
}

impl Write for Output {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.writer.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
