//! A file that takes the place of another only once it is finished.

use anyhow::{Context, ensure};
use std::fs::{File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// It is deleted if it is dropped unfinished.
pub struct AtomicFile {
    file: NamedTempFile,
    path: PathBuf,
}

impl AtomicFile {
    /// A new file beside the one that `output` leads to, with that one's owner and mode.
    pub fn of(output: &Path) -> anyhow::Result<Self> {
        match std::fs::metadata(output) {
            Ok(old) => {
                ensure!(old.is_file(), "it is not a regular file");
                let new = Self::beside(output.canonicalize()?, 0o600)?;
                let file = new.file.as_file();
                // Either can be refused, as on a file system that has no owners or modes.
                fchown(file, Some(old.uid()), Some(old.gid())).ok();
                file.set_permissions(Permissions::from_mode(old.mode() & 0o777))
                    .ok();
                Ok(new)
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let is_folder = output.as_os_str().as_encoded_bytes().ends_with(b"/");
                ensure!(!is_folder, "it is not a file's name");
                Self::beside(std::path::absolute(output)?, 0o666)
            }
            Err(error) => Err(error.into()),
        }
    }

    fn beside(path: PathBuf, mode: u32) -> anyhow::Result<Self> {
        let file = tempfile::Builder::new()
            .prefix(".gmp-draft-")
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(path.parent().context("it is not a file's name")?)?;
        Ok(Self { file, path })
    }

    pub fn file(&mut self) -> &mut File {
        self.file.as_file_mut()
    }

    pub fn finish(self) -> io::Result<()> {
        self.file.as_file().sync_all()?;
        self.file.persist(self.path)?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    #[test]
    fn a_file_that_is_replaced_keeps_its_owner_and_mode() {
        let old = NamedTempFile::new().unwrap();
        // As root, this is the file of a user who runs the agent with sudo.
        fchown(&old, Some(1234), Some(1234)).ok();
        std::fs::set_permissions(&old, Permissions::from_mode(0o662)).unwrap();
        let access = || old.path().metadata().map(|m| (m.uid(), m.gid(), m.mode()));
        let before = access().unwrap();

        let mut new = AtomicFile::of(old.path()).unwrap();
        new.file().write_all(b"new").unwrap();
        new.finish().unwrap();
        assert_eq!(std::fs::read(&old).unwrap(), b"new");
        assert_eq!(access().unwrap(), before);
    }
}
