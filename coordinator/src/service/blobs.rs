//! The service that moves images, models and checkpoints.

use swarmtune_proto::required;
use swarmtune_proto::wire::{self, blobs_server};
use swarmtune_shared::images::Blob;
use tokio::sync::Semaphore;
use tonic::{Request, Response, Status};

use crate::store::{CONNECTIONS, Store};

pub(super) struct Blobs {
    store: Store,
    /// Transfers get half of the connections at most, so that heartbeats always find one.
    connections: Semaphore,
}

impl Blobs {
    pub fn new(store: Store) -> Blobs {
        Blobs { store, connections: Semaphore::new(CONNECTIONS as usize / 2) }
    }
}

fn named(name: wire::ChunkName) -> Result<(Blob, u64), Status> {
    Ok((required(name.blob, "blob")?.try_into()?, name.index))
}

#[tonic::async_trait]
impl blobs_server::Blobs for Blobs {
    async fn read(&self, name: Request<wire::ChunkName>) -> Result<Response<wire::Chunk>, Status> {
        let (blob, index) = named(name.into_inner())?;
        let _turn = self.connections.acquire().await;
        Ok(wire::Chunk { name: None, data: self.store.read_chunk(blob, index).await?.into() }
            .into())
    }

    async fn write(&self, chunk: Request<wire::Chunk>) -> Result<Response<wire::Empty>, Status> {
        let wire::Chunk { name, data } = chunk.into_inner();
        let (blob, index) = named(required(name, "name")?)?;
        let _turn = self.connections.acquire().await;
        self.store.write_chunk(blob, index, data.into()).await?;
        Ok(wire::Empty {}.into())
    }

    async fn seal(&self, blob: Request<wire::Blob>) -> Result<Response<wire::Empty>, Status> {
        let _turn = self.connections.acquire().await;
        self.store.seal(blob.into_inner().try_into()?).await?;
        Ok(wire::Empty {}.into())
    }
}
