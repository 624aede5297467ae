//! Plain SQL, as a user would type it.

use sqlx::{AnyConnection, AssertSqlSafe, Connection, Row};

/// Runs `sql` on the database at `url`, and returns each row as its values joined by `|`.
pub fn query(url: &str, sql: &str) -> Vec<String> {
    let run = async {
        sqlx::any::install_default_drivers();
        let mut connection = AnyConnection::connect(url).await?;
        let rows = sqlx::query(AssertSqlSafe(sql)).fetch_all(&mut connection).await?;
        connection.close().await.map(|()| rows)
    };
    // A thread of its own serves callers inside and outside a runtime alike.
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let rows = std::thread::scope(|scope| scope.spawn(|| runtime().block_on(run)).join().unwrap());
    let show = |row: &sqlx::any::AnyRow, column: usize| {
        let whole = row.try_get::<i64, _>(column).map(|value| value.to_string());
        let real = |_| row.try_get::<f64, _>(column).map(|value| value.to_string());
        whole.or_else(real).or_else(|_| row.try_get(column)).unwrap_or_default()
    };
    let line =
        |row| (0..Row::len(row)).map(|column| show(row, column)).collect::<Vec<_>>().join("|");
    rows.unwrap_or_else(|error| panic!("{sql}: {error}")).iter().map(line).collect()
}
