//! The service that workers call.

use std::time::Duration;

use swarmtune_proto::wire::{self, work_server};
use tonic::{Request, Response, Status};

use crate::schedule::Desk;

pub(super) struct Work {
    pub desk: Desk,
    pub lease: Duration,
}

fn database_away() -> Status {
    Status::unavailable("the coordinator is stopping, or cannot reach its database")
}

#[tonic::async_trait]
impl work_server::Work for Work {
    async fn lease(&self, offer: Request<wire::Offer>) -> Result<Response<wire::Leases>, Status> {
        let leases =
            self.desk.lease(offer.into_inner().try_into()?).await.ok_or_else(database_away)?;
        Ok(wire::Leases { leases: leases.into_iter().map(Into::into).collect() }.into())
    }

    async fn record(
        &self,
        reports: Request<wire::Reports>,
    ) -> Result<Response<wire::Empty>, Status> {
        let reports = reports.into_inner().reports.into_iter().map(TryInto::try_into);
        self.desk.record(reports.collect::<Result<_, _>>()?).await.ok_or_else(database_away)?;
        Ok(wire::Empty {}.into())
    }

    async fn renew(
        &self,
        heartbeat: Request<wire::Heartbeat>,
    ) -> Result<Response<wire::Renewal>, Status> {
        let revoked =
            self.desk.renew(heartbeat.into_inner().try_into()?).await.ok_or_else(database_away)?;
        let revoked = revoked.iter().map(|attempt| attempt.0).collect();
        Ok(wire::Renewal { revoked, lease_millis: self.lease.as_millis() as u64 }.into())
    }
}
