//! How the store can fail. No message holds a password.

/// A failed operation. It has changed nothing.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// The named thing does not exist.
    #[error("{0}")]
    NotFound(String),
    /// The request is at fault.
    #[error("{0}")]
    Refused(String),
    /// The database cannot be opened.
    #[error("cannot open the database {database}: {cause}")]
    Open {
        /// The database, without its password.
        database: String,
        /// Why not.
        cause: String,
    },
    /// The database is away, full or busy. A later try may succeed.
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
    /// Another transaction got in the way. A try at once should succeed.
    #[error("the database is busy: {0}")]
    Contention(String),
    /// A stored value is not what the store wrote.
    #[error("the database holds a damaged value: {0}")]
    Damaged(String),
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> StoreError {
        const DEADLOCK: &str = "40P01";
        match &error {
            sqlx::Error::Database(fault)
                if fault.is_unique_violation()
                    || fault.is_foreign_key_violation()
                    || fault.code().as_deref() == Some(DEADLOCK) =>
            {
                StoreError::Contention(cause(&error))
            }
            sqlx::Error::ColumnDecode { .. } => StoreError::Damaged(cause(&error)),
            _ => StoreError::Unavailable(cause(&error)),
        }
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> StoreError {
        StoreError::Damaged(error.to_string())
    }
}

/// What went wrong, without sqlx's preamble.
pub(super) fn cause(error: &sqlx::Error) -> String {
    match error {
        sqlx::Error::Database(fault) => fault.message().to_owned(),
        sqlx::Error::Io(fault) => fault.to_string(),
        sqlx::Error::PoolTimedOut => "it takes no connections".into(),
        other => other.to_string(),
    }
}
