//! Finding a coordinator and its token: from flags, a join file, or what this user's own
//! coordinator left on this machine.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{CallError, Client, Token};

/// The contents of a join file.
#[derive(Clone, Serialize, Deserialize)]
pub struct Join {
    /// `HOST:PORT`.
    pub coordinator: String,
    /// A [`Token`], revealed.
    pub token: String,
}

impl Join {
    /// Where a coordinator on `port` leaves its token for this user's clients. The host is part
    /// of the name, since the nodes of a cluster often share their home folders.
    pub fn local_path(port: u16) -> Option<PathBuf> {
        let folder = dirs::state_dir().or_else(dirs::data_local_dir)?.join("swarmtune");
        Some(folder.join(format!("{}-{port}.json", crate::host_name())))
    }

    /// Replaces the file at `path` in one step, with one that only its owner can read.
    pub fn write(&self, path: &Path) -> io::Result<()> {
        let path = std::path::absolute(path)?;
        let folder = path.parent().unwrap_or(&path);
        std::fs::create_dir_all(folder)?;
        // A temporary file is made with mode 0600.
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(file, "{}", serde_json::json!(self))?;
        file.persist(&path)?;
        Ok(())
    }

    fn read(path: &Path) -> io::Result<Join> {
        // The parser's own message could quote the token.
        serde_json::from_slice(&std::fs::read(path)?)
            .map_err(|_| io::Error::other("it is not what `coordinator --join-file` writes"))
    }
}

/// Where to look for the coordinator. Files are read anew each time that it is asked.
#[derive(Clone, Debug)]
pub enum Locator {
    /// At any of these addresses, which serve one database.
    Addresses {
        /// `HOST:PORT`, at least once.
        addresses: Vec<String>,
        /// The token, unless a coordinator on this machine has left it.
        token: Option<Token>,
    },
    /// Wherever this join file says.
    File(PathBuf),
}

impl Locator {
    /// A client for the `turn`th try. Successive turns go round the addresses.
    pub fn client(&self, turn: usize) -> Result<Client, CallError> {
        let parse = |join: &Join| join.token.parse().map_err(|e| CallError::Denied(format!("{e}")));
        match self {
            Locator::File(path) => {
                let join = Join::read(path).map_err(|cause| {
                    let path = path.display();
                    CallError::Unavailable(format!("cannot read the join file {path}: {cause}"))
                })?;
                Client::connect(&join.coordinator, &parse(&join)?)
            }
            Locator::Addresses { addresses, token } => {
                let address = &addresses[turn % addresses.len()];
                let token = match token {
                    Some(token) => *token,
                    None => parse(&left_locally(address)?)?,
                };
                Client::connect(address, &token)
            }
        }
    }

    /// Whether a token that was refused could be replaced without a restart.
    pub fn rereads_token(&self) -> bool {
        !matches!(self, Locator::Addresses { token: Some(_), .. })
    }
}

fn left_locally(address: &str) -> Result<Join, CallError> {
    let port = address.rsplit_once(':').and_then(|(_, port)| port.parse().ok());
    let port = port.ok_or_else(|| CallError::Mistake(format!("`{address}` is not HOST:PORT")))?;
    Join::local_path(port).and_then(|path| Join::read(&path).ok()).ok_or_else(|| {
        CallError::Unavailable(format!(
            "cannot reach the coordinator at {address}: you have started none on that port of this \
             machine, and gave no token for another; pass --token or set SWARMTUNE_TOKEN"
        ))
    })
}
