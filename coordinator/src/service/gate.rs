//! What every call from the network passes first.
//!
//! Invariant: a call's body is not read until its token has been accepted, and a service needs the
//! admin token unless it is listed here as open to workers.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::{self, Next};
use axum::response::Response;
use http_body_util::BodyExt;
use swarmtune_proto::wire::{blobs_server, work_server};
use swarmtune_proto::{Role, Secret, VERSION_HEADER};
use tokio::sync::{Semaphore, watch};
use tonic::Status;
use tonic::service::Routes;

use crate::identity::Identity;

/// Chunks in memory at once. A thousand workers ask for the same images in the same second.
const TRANSFERS: usize = 32;

#[derive(Clone)]
struct Gate {
    identity: watch::Receiver<Identity>,
    version: Arc<str>,
    transfers: Arc<Semaphore>,
}

pub(super) fn guard(routes: Routes, identity: watch::Receiver<Identity>) -> Routes {
    let transfers = Arc::new(Semaphore::new(TRANSFERS));
    let gate = Gate { identity, version: swarmtune_proto::version().into(), transfers };
    routes.into_axum_router().layer(middleware::from_fn_with_state(gate, admit)).into()
}

async fn admit(State(gate): State<Gate>, request: Request, next: Next) -> Response {
    let service = request.uri().path().split('/').nth(1).unwrap_or_default();
    if let Err(refusal) = gate.check(&request, service) {
        return refusal.into_http();
    }
    if service != blobs_server::SERVICE_NAME {
        return next.run(request).await;
    }
    let permit = gate.transfers.acquire_owned().await;
    // The body holds the permit until it has been sent.
    next.run(request).await.map(|body| {
        Body::new(body.map_frame(move |frame| {
            let _held = &permit;
            frame
        }))
    })
}

impl Gate {
    fn check(&self, request: &Request, service: &str) -> Result<(), Status> {
        let header = |name| request.headers().get(name).and_then(|value| value.to_str().ok());
        let secret =
            header("authorization").and_then(|value| Secret::parse(value.strip_prefix("Bearer ")?));
        let role = secret.and_then(|secret| self.identity.borrow().role_of(secret)).ok_or_else(|| {
            Status::unauthenticated("the coordinator does not accept the token; `swarmtune token` prints the current one")
        })?;
        let for_workers =
            [work_server::SERVICE_NAME, blobs_server::SERVICE_NAME].contains(&service);
        if role == Role::Worker && !for_workers {
            return Err(Status::permission_denied(
                "a worker's token cannot submit, inspect or steer; `swarmtune token --admin` prints one that can",
            ));
        }
        match header(VERSION_HEADER).unwrap_or("unknown") {
            theirs if theirs == &*self.version => Ok(()),
            theirs => Err(Status::failed_precondition(format!(
                "the coordinator is swarmtune {}, and this is {theirs}; install the same release on both",
                self.version
            ))),
        }
    }
}
