//! Large values, named by content.
//!
//! Invariant: a blob is written a chunk at a time, then checked and sealed, and only then
//! referred to. So an interrupted upload is never seen, and foreign keys keep a blob that is in
//! use from being freed.

use std::collections::HashSet;
use std::time::Duration;

use swarmtune_proto::CHUNK_BYTES;
use swarmtune_shared::definition::MAX_DATA_BYTES;
use swarmtune_shared::images::Blob;

use super::sql::{Tx, column, values};
use super::{Result, Store, StoreError};

impl Store {
    /// Stores one chunk of `blob`. A chunk that is already there is left as it is.
    pub async fn write_chunk(&self, blob: Blob, index: u64, data: Vec<u8>) -> Result<()> {
        let left = blob.bytes.saturating_sub(index.saturating_mul(CHUNK_BYTES as u64));
        if blob.bytes > MAX_DATA_BYTES {
            return Err(StoreError::Refused(format!(
                "a blob may have {} GiB",
                MAX_DATA_BYTES >> 30
            )));
        } else if data.is_empty() || data.len() as u64 != left.min(CHUNK_BYTES as u64) {
            return Err(StoreError::Refused(format!("chunk {index} has the wrong length")));
        }
        let mut tx = self.write().await?;
        let (sealed,): (i64,) = tx
            .one(
                "INSERT INTO blobs (hash, bytes, written_at) VALUES (?, ?, {now})
                 ON CONFLICT (hash) DO UPDATE SET written_at = excluded.written_at RETURNING sealed",
                values![blob.hash, blob.bytes],
            )
            .await?;
        if sealed == 0 {
            let sql = "INSERT INTO chunks VALUES (?, ?, ?) ON CONFLICT DO NOTHING";
            tx.execute(sql, values![blob.hash, index, data]).await?;
        }
        tx.commit().await
    }

    /// Makes `blob` usable if its chunks match its hash, and drops them if not.
    pub async fn seal(&self, blob: Blob) -> Result<()> {
        let mut hasher = blake3::Hasher::new();
        for index in 0..blob.bytes.div_ceil(CHUNK_BYTES as u64) {
            let Some((data, _)) = self.chunk(blob, index).await? else { break };
            hasher.update(&data);
        }
        let whole = hasher.finalize() == blob.hash && hasher.count() == blob.bytes;
        let mut tx = self.write().await?;
        if whole {
            let sql = "UPDATE blobs SET sealed = 1, bytes = ? WHERE hash = ?";
            tx.execute(sql, values![blob.bytes, blob.hash]).await?;
            return tx.commit().await;
        }
        tx.execute("DELETE FROM blobs WHERE hash = ? AND sealed = 0", values![blob.hash]).await?;
        tx.commit().await?;
        Err(StoreError::Refused("an upload did not arrive whole, and was dropped".into()))
    }

    /// One chunk of a sealed blob.
    pub async fn read_chunk(&self, blob: Blob, index: u64) -> Result<Vec<u8>> {
        match self.chunk(blob, index).await? {
            Some((data, 1)) => Ok(data),
            _ => Err(StoreError::NotFound(format!("the database has no blob {}", blob.hash))),
        }
    }

    async fn chunk(&self, blob: Blob, index: u64) -> Result<Option<(Vec<u8>, i64)>> {
        let sql = "SELECT c.data, b.sealed FROM chunks c JOIN blobs b ON b.hash = c.hash
                   WHERE c.hash = ? AND c.number = ?";
        self.read().await?.first(sql, values![blob.hash, index]).await
    }

    /// Frees the blobs that were last written more than `age` ago and that nothing refers to:
    /// what interrupted uploads leave behind.
    pub async fn sweep_blobs(&self, age: Duration) -> Result<()> {
        let mut tx = self.write().await?;
        let sql = "SELECT hash FROM blobs WHERE written_at <= {now} - ?";
        let old: Vec<(String,)> = tx.all(sql, values![age.as_secs_f64()]).await?;
        release(&mut tx, old.into_iter().map(|(hash,)| hash).collect()).await?;
        tx.commit().await
    }
}

/// Those of `blobs` that cannot be referred to.
pub(super) async fn missing(tx: &mut Tx, mut blobs: Vec<Blob>) -> Result<Vec<Blob>> {
    let sql = "SELECT hash FROM blobs WHERE sealed = 1 AND hash IN ({rows})";
    let sealed = tx.batch(sql, values![], column(blobs.iter().map(|blob| blob.hash))).await?;
    let sealed: HashSet<(String,)> = sealed.into_iter().collect();
    blobs.retain(|blob| !sealed.contains(&(blob.hash.to_string(),)));
    Ok(blobs)
}

/// Frees those of the blobs named by `hashes` that nothing refers to.
pub(super) async fn release(tx: &mut Tx, hashes: Vec<String>) -> Result<()> {
    let sql = "DELETE FROM blobs WHERE hash IN ({rows})
               AND NOT EXISTS (SELECT 1 FROM search_blobs s WHERE s.hash = blobs.hash)
               AND NOT EXISTS (SELECT 1 FROM trials WHERE checkpoint = blobs.hash)
               AND NOT EXISTS (SELECT 1 FROM trials WHERE model = blobs.hash)";
    tx.execute_batch(sql, values![], column(hashes)).await
}

/// The blob of a row of `blobs`, if a join found one.
pub(super) fn named(hash: Option<String>, bytes: Option<i64>) -> Result<Option<Blob>> {
    let Some((hash, bytes)) = hash.zip(bytes) else { return Ok(None) };
    let hash = hash.parse().map_err(|_| StoreError::Damaged(format!("the hash {hash}")))?;
    Ok(Some(Blob { hash, bytes: bytes as u64 }))
}
