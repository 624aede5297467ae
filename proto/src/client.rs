//! Every call to a coordinator, in the shared vocabulary.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use serde::de::DeserializeOwned;
use swarmtune_shared::definition::Definition;
use swarmtune_shared::ids::AttemptId;
use swarmtune_shared::images::Blob;
use swarmtune_shared::lease::{Heartbeat, Lease, Offer, Report};
use swarmtune_shared::status::{Evaluation, FinalTraining, SearchStatus, WorkerStatus};
use tonic::body::Body;
use tonic::codegen::http;
use tonic::service::Routes;
use tonic::{Response, Status};
use tower::ServiceExt;
use tower::util::BoxCloneSyncService;

use crate::wire::blobs_client::BlobsClient;
use crate::wire::control_client::ControlClient;
use crate::wire::receipt::Effect;
pub use crate::wire::steering::Action;
use crate::wire::work_client::WorkClient;
use crate::{CHUNK_BYTES, CallError, Token, VERSION_HEADER, tls, wire};

/// Enough chunks on their way to keep the link and the database busy at once.
const CHUNKS_IN_FLIGHT: usize = 3;

type Transport = BoxCloneSyncService<http::Request<Body>, http::Response<Body>, Status>;

/// A handle on a coordinator. Clones share one connection.
#[derive(Clone)]
pub struct Client {
    transport: Transport,
    address: Arc<str>,
}

/// The answer to a heartbeat.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Renewal {
    /// The attempts to stop.
    pub revoked: Vec<AttemptId>,
    /// How long the others last without another heartbeat.
    pub lease: Duration,
}

/// What submitting a search did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Submitted {
    /// The search is new.
    Added,
    /// It got a larger budget, or another final training.
    Changed,
    /// It was there already.
    Unchanged,
}

/// Gives some of a blob's bytes, so that none has to be whole in memory.
pub trait ReadBlob: Fn(Blob, Range<usize>) -> io::Result<Bytes> {}
impl<F: Fn(Blob, Range<usize>) -> io::Result<Bytes>> ReadBlob for F {}

/// A cluster's tokens, revealed.
pub type Tokens = wire::ClusterTokens;

impl Client {
    /// A client of the coordinator at `address`. It connects on first use.
    pub fn connect(address: &str, token: &Token) -> Result<Client, CallError> {
        Client::connect_as(address, token, &crate::version())
    }

    /// Like [`Client::connect`], for a caller of the given version.
    pub fn connect_as(address: &str, token: &Token, version: &str) -> Result<Client, CallError> {
        let header = |text: &str| http::HeaderValue::from_str(text).expect("this is plain ASCII");
        let mut bearer = header(&format!("Bearer {}", token.secret.reveal()));
        bearer.set_sensitive(true);
        let version = header(version);
        let transport = tls::channel(address, token.pin)?
            .map_request(move |mut request: http::Request<Body>| {
                request.headers_mut().insert(http::header::AUTHORIZATION, bearer.clone());
                request.headers_mut().insert(VERSION_HEADER, version.clone());
                request
            })
            .map_err(|error| Status::from_error(error.into()));
        Ok(Client { transport: Transport::new(transport), address: address.into() })
    }

    /// A client of services in this process, so that a command which opens the database itself
    /// runs the same code as one that goes through a coordinator.
    pub fn in_process(routes: Routes) -> Client {
        let transport = ServiceExt::<http::Request<Body>>::map_err(routes, |never| match never {});
        Client { transport: Transport::new(transport), address: "this process".into() }
    }

    /// Where the coordinator is.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Asks for trials, and waits a few seconds for some to come up.
    pub async fn lease(&self, offer: Offer) -> Result<Vec<Lease>, CallError> {
        let leases = self.answer(self.work().lease(wire::Offer::from(offer)).await)?.leases;
        leases.into_iter().map(|lease| lease.try_into().map_err(|s| self.error(&s))).collect()
    }

    /// Delivers reports. They are durable when this returns.
    pub async fn record(&self, reports: Vec<Report>) -> Result<(), CallError> {
        let reports = reports.into_iter().map(Into::into).collect();
        self.answer(self.work().record(wire::Reports { reports }).await).map(drop)
    }

    /// Renews attempts.
    pub async fn renew(&self, heartbeat: Heartbeat) -> Result<Renewal, CallError> {
        let renewal = self.answer(self.work().renew(wire::Heartbeat::from(heartbeat)).await)?;
        let revoked = renewal.revoked.into_iter().map(AttemptId).collect();
        Ok(Renewal { revoked, lease: Duration::from_millis(renewal.lease_millis) })
    }

    /// The chunks of `blob`, in order. Checking them against its hash is left to the caller.
    pub fn download(&self, blob: Blob) -> impl Stream<Item = Result<Bytes, CallError>> + Send {
        let read = move |index| async move {
            let name = wire::ChunkName { blob: Some(blob.into()), index };
            self.answer(self.blobs().read(name).await).map(|chunk| chunk.data)
        };
        stream::iter(0..blob.bytes.div_ceil(CHUNK_BYTES as u64))
            .map(read)
            .buffered(CHUNKS_IN_FLIGHT)
    }

    /// Stores `content`, whose name is `blob`.
    pub async fn upload(&self, blob: Blob, content: &Bytes) -> Result<(), CallError> {
        self.send(blob, &|_, range| Ok(content.slice(range))).await
    }

    async fn send(&self, blob: Blob, read: &impl ReadBlob) -> Result<(), CallError> {
        let length = blob.bytes as usize;
        let write = |index: usize| async move {
            let data = read(blob, index * CHUNK_BYTES..length.min((index + 1) * CHUNK_BYTES))
                .map_err(|cause| CallError::Failed(format!("cannot read what to send: {cause}")))?;
            let name = Some(wire::ChunkName { blob: Some(blob.into()), index: index as u64 });
            self.answer(self.blobs().write(wire::Chunk { name, data }).await).map(drop)
        };
        let writes = stream::iter(0..length.div_ceil(CHUNK_BYTES)).map(write);
        writes.buffer_unordered(CHUNKS_IN_FLIGHT).try_collect::<()>().await?;
        self.answer(self.blobs().seal(wire::Blob::from(blob)).await).map(drop)
    }

    /// Adds or extends a search. Of its blobs, only those that the store lacks are read and sent,
    /// and none if the search is refused.
    pub async fn submit(
        &self,
        definition: &Definition,
        read: impl ReadBlob,
    ) -> Result<Submitted, CallError> {
        let definition_json = serde_json::json!(definition).to_string();
        // Two rounds do, unless a `delete` frees a blob between them.
        for _ in 0..4 {
            let submission = wire::Submission { definition_json: definition_json.clone() };
            let receipt = self.answer(self.control().submit(submission).await)?;
            match receipt.effect() {
                Effect::Added => return Ok(Submitted::Added),
                Effect::Changed => return Ok(Submitted::Changed),
                Effect::Unchanged => return Ok(Submitted::Unchanged),
                Effect::NeedsBlobs => {}
            }
            for blob in definition.blobs() {
                if receipt.missing.contains(&blob.into()) {
                    self.send(blob, &read).await?;
                }
            }
        }
        Err(CallError::Failed("the search's images could not be stored".into()))
    }

    /// The status of every search.
    pub async fn searches(&self) -> Result<Vec<SearchStatus>, CallError> {
        self.list(self.control().status(wire::Selection { name: None }).await)
    }

    /// The status of one search.
    pub async fn status(&self, name: &str) -> Result<SearchStatus, CallError> {
        let request = wire::Selection { name: Some(name.into()) };
        self.only(self.control().status(request).await)
    }

    /// The spec and the images of one search.
    pub async fn definition(&self, name: &str) -> Result<Definition, CallError> {
        self.only(self.control().definitions(wire::Selection { name: Some(name.into()) }).await)
    }

    /// The next page of a search's evaluations. An empty page is the last.
    pub async fn trials(
        &self,
        name: &str,
        after: Option<&Evaluation>,
    ) -> Result<Vec<Evaluation>, CallError> {
        let place =
            after.iter().flat_map(|last| [last.run, last.block, last.generation, last.particle]);
        let request =
            wire::TrialsRequest { name: name.into(), after: place.map(|n| n as u64).collect() };
        self.list(self.control().trials(request).await)
    }

    /// The final trainings of a search that have ended, by run, candidate and repeat.
    pub async fn finals(&self, name: &str) -> Result<Vec<FinalTraining>, CallError> {
        self.list(self.control().finals(wire::Selection { name: Some(name.into()) }).await)
    }

    /// All that a report holds of one search, as JSON for the report's own script.
    pub async fn chapter(&self, name: &str) -> Result<serde_json::Value, CallError> {
        self.only(self.control().chapter(wire::Selection { name: Some(name.into()) }).await)
    }

    /// The devices of every connected worker.
    pub async fn workers(&self) -> Result<Vec<WorkerStatus>, CallError> {
        self.list(self.control().workers(wire::Empty {}).await)
    }

    /// Pauses, resumes, cancels or deletes a search.
    pub async fn steer(&self, name: &str, action: Action) -> Result<(), CallError> {
        let steering = wire::Steering { name: name.into(), action: action.into() };
        self.answer(self.control().steer(steering).await).map(drop)
    }

    /// The cluster's tokens, after replacing their secrets if `rotate` is set.
    pub async fn tokens(&self, rotate: bool) -> Result<Tokens, CallError> {
        self.answer(self.control().tokens(wire::TokensRequest { rotate }).await)
    }

    fn work(&self) -> WorkClient<Transport> {
        WorkClient::new(self.transport.clone())
    }

    fn blobs(&self) -> BlobsClient<Transport> {
        BlobsClient::new(self.transport.clone())
    }

    fn control(&self) -> ControlClient<Transport> {
        // The status of a database with many large searches is one answer.
        ControlClient::new(self.transport.clone()).max_decoding_message_size(usize::MAX)
    }

    fn error(&self, status: &Status) -> CallError {
        CallError::new(status, &self.address)
    }

    fn answer<T>(&self, result: Result<Response<T>, Status>) -> Result<T, CallError> {
        result.map(Response::into_inner).map_err(|status| self.error(&status))
    }

    fn only<T: DeserializeOwned>(
        &self,
        result: Result<Response<wire::Document>, Status>,
    ) -> Result<T, CallError> {
        self.list(result)?.pop().ok_or_else(|| CallError::Failed("the answer is empty".into()))
    }

    fn list<T: DeserializeOwned>(
        &self,
        result: Result<Response<wire::Document>, Status>,
    ) -> Result<Vec<T>, CallError> {
        serde_json::from_str(&self.answer(result)?.list_json)
            .map_err(|error| CallError::Failed(format!("the answer cannot be read: {error}")))
    }
}
