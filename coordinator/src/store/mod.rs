//! All state, in PostgreSQL or SQLite. `migrations/` has the tables.
//!
//! Invariant: each public method is one transaction, durable when it returns and safe to repeat.
//! A method that changes a search or its runs locks the search's row first; one that changes an
//! attempt's fate locks the trial's.

mod attempts;
mod blobs;
mod browsing;
mod cluster;
mod database;
mod devices;
mod dialect;
mod error;
mod evaluations;
mod finals;
mod leasing;
mod ledger;
mod models;
mod programs;
mod runs;
mod searches;
mod sql;
mod status;
mod timeline;
mod trials;
mod views;

use std::sync::Arc;
use std::time::Duration;

use sqlx::any::AnyPoolOptions;
use sqlx::migrate::MigrateError;
use sqlx::{AnyConnection, AnyPool, Connection, Executor};
use swarmtune_shared::ids::SearchId;
use tokio::sync::Mutex;

pub use self::database::Database;
use self::dialect::Dialect;
pub use self::error::StoreError;
pub use self::leasing::Granted;
pub use self::searches::Submission;
use self::sql::{Tx, values};
pub use self::status::Load;
pub use crate::schedule::Fairness;

type Result<T> = std::result::Result<T, StoreError>;

/// The connections of one process, however many workers it serves.
pub(crate) const CONNECTIONS: u32 = 8;

/// How long a connection is waited for.
const PATIENCE: Duration = Duration::from_secs(10);

/// The terms on which one coordinator lends trials.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    /// How long an attempt lasts without a heartbeat.
    pub lease: Duration,
    /// The one search to serve, or none for all.
    pub only: Option<SearchId>,
}

/// A handle on the database. Clones share its connections.
#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    dialect: Dialect,
    /// SQLite makes a second writer sleep and poll, so this process's writers queue here instead.
    writer: Arc<Mutex<()>>,
}

impl Store {
    /// Connects, and brings the tables up to date. An SQLite file is made if there is none.
    pub async fn open(database: &Database) -> Result<Store> {
        let dialect = database.dialect();
        let url = database.prepare().map_err(|error| database.cannot_open(error))?;
        let _lock = database.lock_for_migration().map_err(|error| database.cannot_open(error))?;
        migrate(&url, dialect).await.map_err(|cause| database.cannot_open(cause))?;
        let pool = AnyPoolOptions::new()
            .max_connections(CONNECTIONS)
            .acquire_timeout(PATIENCE)
            .after_connect(move |connection, _| {
                Box::pin(
                    async move { connection.execute(dialect.set_up_connection()).await.map(drop) },
                )
            })
            .connect_lazy(&url)?;
        Ok(Store { pool, dialect, writer: Arc::default() })
    }

    /// Like [`Store::open`], for a command that only looks or steers: it makes no file, and no
    /// tables in a database that has none of ours.
    pub async fn open_existing(database: &Database) -> Result<Option<Store>> {
        if !database.exists() {
            return Ok(None);
        }
        let url = database.prepare().map_err(|error| database.cannot_open(error))?;
        let mut connection = connect(&url).await.map_err(|cause| database.cannot_open(cause))?;
        let found = connection.fetch_optional(database.dialect().find_tables()).await;
        connection.close().await.ok();
        match found.map_err(|error| database.cannot_open(error::cause(&error)))? {
            Some(_) => Store::open(database).await.map(Some),
            None => Ok(None),
        }
    }

    /// Closes the connections, which leaves an SQLite database as one file.
    pub async fn close(&self) {
        // Nothing is lost by not waiting for a connection that hangs.
        tokio::time::timeout(Duration::from_millis(300), self.pool.close()).await.ok();
    }

    /// The database's clock, in seconds since 1970.
    pub async fn now(&self) -> Result<f64> {
        Ok(self.read().await?.one::<(f64,)>("SELECT {now}", values![]).await?.0)
    }

    async fn write(&self) -> Result<Tx> {
        let turn = match self.dialect {
            Dialect::Postgres => None,
            Dialect::Sqlite => Some(self.writer.clone().lock_owned().await),
        };
        let inner = self.pool.begin_with(self.dialect.begin_write()).await?;
        Ok(Tx { inner, dialect: self.dialect, _turn: turn })
    }

    async fn read(&self) -> Result<Tx> {
        let inner = self.pool.begin_with(self.dialect.begin_read()).await?;
        Ok(Tx { inner, dialect: self.dialect, _turn: None })
    }
}

/// A connection outside the pool, which would hide why it cannot connect.
async fn connect(url: &str) -> std::result::Result<AnyConnection, String> {
    sqlx::any::install_default_drivers();
    let connecting = tokio::time::timeout(PATIENCE, AnyConnection::connect(url));
    connecting.await.map_err(|_| "it does not answer")?.map_err(|error| error::cause(&error))
}

async fn migrate(url: &str, dialect: Dialect) -> std::result::Result<(), String> {
    let mut connection = connect(url).await?;
    connection.execute(dialect.set_up_database()).await.map_err(|error| error::cause(&error))?;
    dialect.migrator().run_direct(None, &mut connection, false).await.map_err(
        |error| match error {
            MigrateError::VersionMissing(_) => {
                "it was written by a newer release of swarmtune; upgrade this one".into()
            }
            MigrateError::VersionMismatch(_) => "it holds another program's tables".into(),
            MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => {
                error::cause(&error)
            }
            other => other.to_string(),
        },
    )?;
    connection.close().await.map_err(|error| error::cause(&error))
}
