//! All that differs between PostgreSQL and SQLite.

use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::{AssertSqlSafe, SqlSafeStr};

/// In order. A release only ever appends to this.
const MIGRATIONS: &[(&str, &str)] = &[
    ("initial", include_str!("../../migrations/0001_initial.sql")),
    ("stacks and details", include_str!("../../migrations/0002_stacks_and_details.sql")),
    ("programs", include_str!("../../migrations/0003_programs.sql")),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    Postgres,
    Sqlite,
}

impl Dialect {
    /// Fills in the words that stand in braces in the store's SQL. SQLite has one writer at a
    /// time, so it needs no row locks.
    pub fn expand(self, sql: &str) -> String {
        const WORDS: &[(&str, &str, &str)] = &[
            ("{now}", "date_part('epoch', statement_timestamp())", "unixepoch('subsec')"),
            ("{lock s}", "FOR NO KEY UPDATE OF s", ""),
            ("{lock t}", "FOR NO KEY UPDATE OF t", ""),
            ("{claim t}", "FOR NO KEY UPDATE OF t SKIP LOCKED", ""),
            ("{bytes}", "BYTEA", "BLOB"),
            (
                "{id}",
                "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
                "INTEGER PRIMARY KEY AUTOINCREMENT",
            ),
        ];
        WORDS.iter().fold(sql.to_owned(), |sql, (word, postgres, sqlite)| {
            sql.replace(word, if self == Dialect::Postgres { postgres } else { sqlite })
        })
    }

    /// What stands for the `number`th argument, from 1. SQLite looks numbered arguments up in
    /// linear time, which makes a wide statement quadratic.
    pub fn placeholder(self, number: usize) -> String {
        match self {
            Dialect::Postgres => format!("${number}"),
            Dialect::Sqlite => "?".into(),
        }
    }

    pub fn begin_write(self) -> &'static str {
        match self {
            Dialect::Postgres => "BEGIN ISOLATION LEVEL READ COMMITTED",
            Dialect::Sqlite => "BEGIN IMMEDIATE",
        }
    }

    /// Starts a transaction whose statements all see one moment.
    pub fn begin_read(self) -> &'static str {
        match self {
            Dialect::Postgres => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            Dialect::Sqlite => "BEGIN",
        }
    }

    /// Returns a row if the database has our tables.
    pub fn find_tables(self) -> &'static str {
        match self {
            Dialect::Postgres => "SELECT 1 WHERE to_regclass('search_blobs') IS NOT NULL",
            Dialect::Sqlite => "SELECT 1 FROM sqlite_schema WHERE name = 'search_blobs'",
        }
    }

    /// Runs once, before the migrations.
    pub fn set_up_database(self) -> &'static str {
        match self {
            Dialect::Postgres => "SET client_min_messages = warning",
            // The first gives deleted blobs' pages back, and must precede every table.
            Dialect::Sqlite => "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL",
        }
    }

    /// Runs on each new connection.
    pub fn set_up_connection(self) -> &'static str {
        match self {
            // A queue grows and drains far faster than its statistics follow, so the planner is
            // held to plain index scans, which also mark dead entries as they pass them. The
            // time-out frees the locks of a coordinator that froze or lost its network.
            Dialect::Postgres => {
                "SET plan_cache_mode = force_custom_plan; SET jit = off; SET enable_seqscan = off; \
                 SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; \
                 SET idle_in_transaction_session_timeout = '60s'"
            }
            Dialect::Sqlite => {
                "PRAGMA synchronous = FULL; PRAGMA busy_timeout = 30000; PRAGMA cache_size = -16384"
            }
        }
    }

    pub fn migrator(self) -> Migrator {
        let migrations = MIGRATIONS.iter().zip(1..).map(|(&(name, sql), version)| {
            let sql = AssertSqlSafe(self.expand(sql)).into_sql_str();
            Migration::new(version, name.into(), MigrationType::Simple, sql, false)
        });
        Migrator::with_migrations(migrations.collect())
    }
}
