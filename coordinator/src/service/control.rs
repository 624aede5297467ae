//! The service for those who submit, inspect and steer.

use std::sync::Arc;

use serde::Serialize;
use swarmtune_proto::wire::receipt::Effect;
use swarmtune_proto::wire::{self, control_server};
use swarmtune_proto::{Action, Role, Submitted};
use swarmtune_shared::definition::Definition;
use tonic::{Request, Response, Status};

use crate::schedule::Signals;
use crate::store::{Store, StoreError, Submission};

type Answer<T> = Result<Response<T>, Status>;

pub(super) struct Control {
    pub store: Store,
    pub signals: Arc<Signals>,
}

impl Control {
    /// Makes a change to a search. A person is waiting, and cannot be asked to try again as a
    /// worker would, so a transaction that lost a race is repeated here.
    async fn change<T, F>(&self, transaction: impl Fn() -> F) -> Result<T, StoreError>
    where
        F: Future<Output = Result<T, StoreError>>,
    {
        let mut tries_left = 5;
        loop {
            match transaction().await {
                Err(StoreError::Contention(_)) if tries_left > 0 => tries_left -= 1,
                result => return result.inspect(|_| self.signals.search_changed()),
            }
        }
    }
}

fn document(list: &[impl Serialize]) -> Answer<wire::Document> {
    let list_json =
        serde_json::to_string(list).map_err(|error| Status::internal(error.to_string()))?;
    Ok(wire::Document { list_json }.into())
}

#[tonic::async_trait]
impl control_server::Control for Control {
    async fn submit(&self, submission: Request<wire::Submission>) -> Answer<wire::Receipt> {
        let definition: Definition = serde_json::from_str(&submission.get_ref().definition_json)
            .map_err(|error| Status::invalid_argument(format!("the spec is refused: {error}")))?;
        let (effect, missing) = match self.change(|| self.store.submit(&definition)).await? {
            Submission::Stored(Submitted::Added) => (Effect::Added, Vec::new()),
            Submission::Stored(Submitted::Changed) => (Effect::Changed, Vec::new()),
            Submission::Stored(Submitted::Unchanged) => (Effect::Unchanged, Vec::new()),
            Submission::NeedsBlobs(missing) => (Effect::NeedsBlobs, missing),
        };
        let missing = missing.into_iter().map(Into::into).collect();
        Ok(wire::Receipt { effect: effect.into(), missing }.into())
    }

    async fn status(&self, request: Request<wire::Selection>) -> Answer<wire::Document> {
        document(&self.store.status(request.get_ref().name.as_deref()).await?)
    }

    async fn definitions(&self, request: Request<wire::Selection>) -> Answer<wire::Document> {
        document(&self.store.definitions(request.get_ref().name.as_deref()).await?)
    }

    async fn trials(&self, request: Request<wire::TrialsRequest>) -> Answer<wire::Document> {
        let wire::TrialsRequest { name, after } = request.into_inner();
        document(&self.store.evaluations(&name, after.try_into().ok()).await?)
    }

    async fn finals(&self, request: Request<wire::Selection>) -> Answer<wire::Document> {
        document(&self.store.finals(request.get_ref().name()).await?)
    }

    async fn chapter(&self, request: Request<wire::Selection>) -> Answer<wire::Document> {
        document(&[self.store.chapter(request.get_ref().name()).await?])
    }

    async fn workers(&self, _: Request<wire::Empty>) -> Answer<wire::Document> {
        document(&self.store.workers().await?)
    }

    async fn steer(&self, steering: Request<wire::Steering>) -> Answer<wire::Empty> {
        let (name, action) = (&steering.get_ref().name, steering.get_ref().action());
        if action == Action::Unspecified {
            return Err(Status::invalid_argument("the message has no `action`"));
        }
        self.change(|| self.store.steer(name, action)).await?;
        Ok(wire::Empty {}.into())
    }

    async fn tokens(&self, request: Request<wire::TokensRequest>) -> Answer<wire::ClusterTokens> {
        let identity = if request.get_ref().rotate {
            self.store.rotate_secrets().await?
        } else {
            self.store.identity().await?
        };
        let [worker, admin] = [Role::Worker, Role::Admin].map(|role| identity.token(role).reveal());
        Ok(wire::ClusterTokens { address: identity.address, worker, admin }.into())
    }
}
