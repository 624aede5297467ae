//! Runs one text of SQL on either database.
//!
//! Invariant: SQL is always a `&'static str`, and values travel only as arguments, so a user's
//! text never becomes SQL. In the text, `?` takes the next argument, and `{rows}` takes a batch of
//! rows as `(?, ?), (?, ?), …`.

use sqlx::any::{AnyArguments, AnyRow};
use sqlx::{Any, Arguments, AssertSqlSafe, FromRow};
use swarmtune_shared::ids::{AttemptId, SearchId, TrialId, WorkerId};
use tokio::sync::OwnedMutexGuard;

use super::Result;
use super::dialect::Dialect;

/// Rows in one statement: enough to spread its cost, and far below both databases' limits.
const ROWS_AT_ONCE: usize = 256;

/// An argument. Even a null has a type, since PostgreSQL infers a column's from it.
#[derive(Clone, Debug)]
pub(super) enum Value {
    Integer(Option<i64>),
    Real(Option<f64>),
    Text(Option<String>),
    Bytes(Vec<u8>),
}

macro_rules! into_value {
    ($($type:ty => |$value:ident| $variant:ident($inner:expr);)*) => {$(
        impl From<$type> for Value {
            fn from($value: $type) -> Value {
                Value::$variant($inner)
            }
        }
    )*};
}

into_value! {
    i64 => |value| Integer(Some(value));
    u64 => |value| Integer(Some(i64::try_from(value).unwrap_or(i64::MAX)));
    usize => |value| Integer(Some(i64::try_from(value).unwrap_or(i64::MAX)));
    bool => |value| Integer(Some(value.into()));
    SearchId => |id| Integer(Some(id.0));
    TrialId => |id| Integer(Some(id.0));
    AttemptId => |id| Integer(Some(id.0));
    WorkerId => |id| Integer(Some(id.0));
    Option<SearchId> => |id| Integer(id.map(|id| id.0));
    Option<AttemptId> => |id| Integer(id.map(|id| id.0));
    f64 => |value| Real(Some(value));
    Option<f64> => |value| Real(value);
    &str => |value| Text(Some(value.to_owned()));
    String => |value| Text(Some(value));
    Option<String> => |value| Text(value);
    blake3::Hash => |hash| Text(Some(hash.to_string()));
    Vec<u8> => |value| Bytes(value);
}

/// A list of arguments, or one row of a batch.
macro_rules! values {
    ($($value:expr),* $(,)?) => { vec![$($crate::store::sql::Value::from($value)),*] };
}
pub(super) use values;

/// A batch with one column.
pub(super) fn column<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Vec<Vec<Value>> {
    items.into_iter().map(|item| vec![item.into()]).collect()
}

/// `value` as it is stored in a JSON column.
pub(super) fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("stored values are plain data")
}

/// The variant that a column's word names.
pub(super) fn word<T: serde::de::DeserializeOwned>(word: String) -> Result<T> {
    Ok(serde_json::from_value(word.into())?)
}

/// What a statement can return: a tuple of `i64`, `f64`, `String` and `Vec<u8>`, or their options.
pub(super) trait Row: for<'r> FromRow<'r, AnyRow> + Send + Unpin {}
impl<T: for<'r> FromRow<'r, AnyRow> + Send + Unpin> Row for T {}

/// A transaction. It rolls back unless it is committed.
pub(super) struct Tx {
    pub inner: sqlx::Transaction<'static, Any>,
    pub dialect: Dialect,
    /// This process's turn to write to an SQLite file.
    pub _turn: Option<OwnedMutexGuard<()>>,
}

impl Tx {
    pub async fn commit(self) -> Result<()> {
        Ok(self.inner.commit().await?)
    }

    pub async fn execute(&mut self, sql: &'static str, arguments: Vec<Value>) -> Result<()> {
        self.all::<()>(sql, arguments).await.map(drop)
    }

    pub async fn first<T: Row>(
        &mut self,
        sql: &'static str,
        arguments: Vec<Value>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, arguments).await?.into_iter().next())
    }

    /// For a statement that always returns a row.
    pub async fn one<T: Row>(&mut self, sql: &'static str, arguments: Vec<Value>) -> Result<T> {
        Ok(self.first(sql, arguments).await?.ok_or(sqlx::Error::RowNotFound)?)
    }

    pub async fn all<T: Row>(
        &mut self,
        sql: &'static str,
        arguments: Vec<Value>,
    ) -> Result<Vec<T>> {
        self.run(&self.dialect.expand(sql), arguments, true).await
    }

    /// Runs `sql` over `rows`, a chunk at a time, and not at all if there are none.
    pub async fn execute_batch(
        &mut self,
        sql: &'static str,
        arguments: Vec<Value>,
        rows: Vec<Vec<Value>>,
    ) -> Result<()> {
        self.batch::<()>(sql, arguments, rows).await.map(drop)
    }

    /// Like [`Tx::execute_batch`], and gathers what the chunks return.
    pub async fn batch<T: Row>(
        &mut self,
        sql: &'static str,
        arguments: Vec<Value>,
        rows: Vec<Vec<Value>>,
    ) -> Result<Vec<T>> {
        let sql = self.dialect.expand(sql);
        let (head, tail) = sql.split_once("{rows}").expect("a batch has a place for its rows");
        let (before, after) = arguments.split_at(head.matches('?').count());
        let tuple = format!("({})", vec!["?"; rows.first().map_or(0, Vec::len)].join(","));
        let (mut rows, mut found) = (rows.into_iter(), Vec::new());
        while let count @ 1.. = rows.len().min(ROWS_AT_ONCE) {
            let text = format!("{head}{}{tail}", vec![tuple.as_str(); count].join(","));
            let chunk = rows.by_ref().take(count).flatten();
            let arguments =
                before.iter().cloned().chain(chunk).chain(after.iter().cloned()).collect();
            // Keeping a statement for every size would push the common ones out of the cache.
            found.extend(self.run(&text, arguments, count <= 2 || count == ROWS_AT_ONCE).await?);
        }
        Ok(found)
    }

    async fn run<T: Row>(&mut self, sql: &str, values: Vec<Value>, keep: bool) -> Result<Vec<T>> {
        let mut pieces = sql.split('?');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for (piece, number) in pieces.zip(1..) {
            text += &self.dialect.placeholder(number);
            text += piece;
        }
        let mut arguments = AnyArguments::default();
        for value in values {
            match value {
                Value::Integer(value) => arguments.add(value),
                Value::Real(value) => arguments.add(value),
                Value::Text(value) => arguments.add(value),
                Value::Bytes(value) => arguments.add(value),
            }
            .map_err(sqlx::Error::Encode)?;
        }
        let query = sqlx::query_as_with(AssertSqlSafe(text), arguments).persistent(keep);
        Ok(query.fetch_all(&mut *self.inner).await?)
    }
}
