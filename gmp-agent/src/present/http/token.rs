//! The secret that lets a client see function names and stacks, and start a walk.

use crate::config;
use axum::http::HeaderMap;
use std::fs::DirBuilder;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use subtle::ConstantTimeEq;

/// `Authorization` is taken by the optional password. Another site's page cannot set this one.
const HEADER: &str = "x-gmp-token";

const DIGITS: usize = 32;

/// 128 random bits, in hexadecimal. It has no `Debug` and no `Display`, so that no log can take it.
#[derive(Clone)]
pub struct Token(String);

/// Why there is no token.
#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    /// There is nowhere to keep one.
    #[error("there is no folder for the token: set XDG_STATE_HOME")]
    NoFolder,
    /// Its file cannot be made or used.
    #[error("{}: {}", .0.display(), .1)]
    File(PathBuf, io::Error),
}

impl Token {
    /// One that nobody else has.
    pub fn fresh() -> Self {
        let mut bits = [0; 16];
        getrandom::fill(&mut bits).expect("Linux gives random numbers");
        Self(format!("{:0DIGITS$x}", u128::from_ne_bytes(bits)))
    }

    /// The one in this user's or this unit's file, which is made if it is missing, and that file.
    pub fn stored() -> Result<(Self, PathBuf), TokenError> {
        let folder = state_folder().ok_or(TokenError::NoFolder)?;
        let file = folder.join("token");
        match create(&folder, &file).and_then(|()| read(&file)) {
            Ok(token) => Ok((token, file)),
            Err(error) => Err(TokenError::File(file, error)),
        }
    }

    /// The page's address `url`, with the token in its fragment, which a browser never sends.
    pub fn carried_by(&self, url: &str) -> String {
        format!("{url}#token={}", self.0)
    }

    pub(super) fn is_in(&self, headers: &HeaderMap) -> bool {
        let given = headers.get(HEADER);
        given.is_some_and(|given| given.as_bytes().ct_eq(self.0.as_bytes()).into())
    }
}

fn state_folder() -> Option<PathBuf> {
    let named = |variable| {
        let first = std::env::split_paths(&std::env::var_os(variable)?).next();
        first.filter(|path| path.is_absolute())
    };
    let home = || Some(std::env::home_dir()?.join(".local/state"));
    let own = || Some(named("XDG_STATE_HOME").or_else(home)?.join("gmp-agent"));
    named("STATE_DIRECTORY").or_else(own)
}

/// The file appears whole and with mode 0600, and of two agents that start at once the first wins.
fn create(folder: &Path, file: &Path) -> io::Result<()> {
    if file.exists() {
        return Ok(());
    }
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    let mut new = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(new, "{}", Token::fresh().0)?;
    new.as_file().sync_all()?;
    match new.persist_noclobber(file) {
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
        _ => Ok(()),
    }
}

fn read(file: &Path) -> io::Result<Token> {
    let refused = |why| {
        Err(io::Error::other(format!(
            "{why}; delete it to get a new token"
        )))
    };
    let metadata = file.metadata()?;
    if metadata.mode() & 0o077 != 0 || metadata.uid() != rustix::process::geteuid().as_raw() {
        return refused("other users have access to it");
    }
    let text = config::read_small(file)?;
    let token = text.trim();
    match token.len() >= DIGITS && token.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        true => Ok(Token(token.into())),
        false => refused("it does not hold 32 or more letters and digits"),
    }
}
