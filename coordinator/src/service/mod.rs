//! The gRPC services: thin translations between the wire and the store or the dispatcher.

mod blobs;
mod control;
mod gate;
mod work;

use std::sync::Arc;
use std::time::Duration;

use swarmtune_proto::wire::blobs_server::BlobsServer;
use swarmtune_proto::wire::control_server::ControlServer;
use swarmtune_proto::wire::work_server::WorkServer;
use swarmtune_proto::{Client, MAX_MESSAGE_BYTES};
use tokio::sync::watch;
use tonic::Status;
use tonic::service::Routes;

use crate::identity::Identity;
use crate::schedule::{Desk, Signals};
use crate::store::{Store, StoreError};

/// A client that works on `store` itself, with no coordinator. Whoever can open the database
/// needs no token.
pub fn direct_client(store: &Store) -> Client {
    Client::in_process(for_users(store, Arc::default()))
}

/// All that a coordinator serves, behind its check of tokens and versions.
pub(crate) fn guarded(
    store: &Store,
    signals: Arc<Signals>,
    desk: Desk,
    lease: Duration,
    identity: watch::Receiver<Identity>,
) -> Routes {
    let work =
        WorkServer::new(work::Work { desk, lease }).max_decoding_message_size(MAX_MESSAGE_BYTES);
    gate::guard(for_users(store, signals).add_service(work), identity)
}

fn for_users(store: &Store, signals: Arc<Signals>) -> Routes {
    let blobs = BlobsServer::new(blobs::Blobs::new(store.clone()));
    let control = ControlServer::new(control::Control { store: store.clone(), signals });
    Routes::new(blobs.max_decoding_message_size(MAX_MESSAGE_BYTES))
        .add_service(control.max_decoding_message_size(MAX_MESSAGE_BYTES))
}

impl From<StoreError> for Status {
    fn from(error: StoreError) -> Status {
        let message = error.to_string();
        match error {
            StoreError::NotFound(_) => Status::not_found(message),
            StoreError::Refused(_) => Status::invalid_argument(message),
            StoreError::Damaged(_) => Status::data_loss(message),
            StoreError::Open { .. } | StoreError::Unavailable(_) | StoreError::Contention(_) => {
                Status::unavailable(message)
            }
        }
    }
}
