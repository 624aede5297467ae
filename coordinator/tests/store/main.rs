//! The store's contract. Every test runs on SQLite and on PostgreSQL.

/// Makes two tests of each named `async fn(Rig)`.
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {
        mod sqlite {$(
            #[tokio::test]
            async fn $test() {
                super::$test(crate::rig::Rig::sqlite().await).await;
            }
        )*}
        mod postgres {$(
            #[tokio::test]
            async fn $test() {
                if let Some(rig) = crate::rig::Rig::postgres().await {
                    super::$test(rig).await;
                }
            }
        )*}
    };
}

mod attempts;
mod blobs;
mod reuse;
mod rig;
mod searches;
mod stacks;
