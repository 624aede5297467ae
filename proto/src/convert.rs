//! Between wire messages and the shared vocabulary. What comes off the wire is checked here.

use swarmtune_shared::ids::{AttemptId, TrialId, WorkerId};
use swarmtune_shared::images::Blob;
use swarmtune_shared::lease::{
    DeviceInfo, Event, Heartbeat, Lease, MAX_LEASES, Offer, Report, WorkerInfo,
};
use swarmtune_shared::program::CommandLine;
use swarmtune_shared::task::{Measurement, Outcome};
use tonic::Status;

use crate::wire::{self, report};

/// A field that protobuf lets a message leave out, and the protocol does not.
pub fn required<T>(field: Option<T>, name: &str) -> Result<T, Status> {
    field.ok_or_else(|| Status::invalid_argument(format!("the message has no `{name}`")))
}

/// Makes a worker's text fit to store and to print: PostgreSQL refuses NUL, and a terminal obeys
/// escape codes.
fn plain(text: &str) -> String {
    text.chars().filter(|&c| c == '\n' || !c.is_control()).take(crate::MAX_TEXT_CHARS).collect()
}

impl From<Blob> for wire::Blob {
    fn from(blob: Blob) -> Self {
        Self { hash: blob.hash.as_bytes().to_vec(), bytes: blob.bytes }
    }
}

impl TryFrom<wire::Blob> for Blob {
    type Error = Status;

    fn try_from(blob: wire::Blob) -> Result<Self, Status> {
        Ok(Self {
            hash: required(blake3::Hash::from_slice(&blob.hash).ok(), "hash")?,
            bytes: blob.bytes,
        })
    }
}

impl From<WorkerInfo> for wire::Worker {
    fn from(worker: WorkerInfo) -> Self {
        Self { id: worker.id.0, name: worker.name }
    }
}

impl From<wire::Worker> for WorkerInfo {
    fn from(worker: wire::Worker) -> Self {
        Self { id: WorkerId(worker.id), name: plain(&worker.name) }
    }
}

impl From<DeviceInfo> for wire::Device {
    fn from(device: DeviceInfo) -> Self {
        let DeviceInfo { name, model, memory, slots, fault, allows, programs_only } = device;
        let allows = allows.into_iter().map(|CommandLine(words)| wire::CommandLine { words });
        Self {
            name,
            model,
            memory,
            slots: slots as u32,
            fault,
            allows: allows.collect(),
            programs_only,
        }
    }
}

impl From<wire::Device> for DeviceInfo {
    fn from(device: wire::Device) -> Self {
        Self {
            name: plain(&device.name),
            model: plain(&device.model),
            memory: device.memory,
            slots: device.slots as usize,
            fault: device.fault.as_deref().map(plain),
            allows: device.allows.into_iter().map(|command| CommandLine(command.words)).collect(),
            programs_only: device.programs_only,
        }
    }
}

impl From<Offer> for wire::Offer {
    fn from(offer: Offer) -> Self {
        Self {
            worker: Some(offer.worker.into()),
            device: Some(offer.device.into()),
            free_slots: offer.free_slots as u32,
            first_attempt: offer.first_attempt.0,
        }
    }
}

impl TryFrom<wire::Offer> for Offer {
    type Error = Status;

    fn try_from(offer: wire::Offer) -> Result<Self, Status> {
        Ok(Self {
            worker: required(offer.worker, "worker")?.into(),
            device: required(offer.device, "device")?.into(),
            free_slots: (offer.free_slots as usize).min(MAX_LEASES),
            first_attempt: AttemptId(offer.first_attempt.min(i64::MAX - MAX_LEASES as i64)),
        })
    }
}

impl From<Lease> for wire::Lease {
    fn from(Lease { attempt, trial, search, task, checkpoint, alone, workdir }: Lease) -> Self {
        let checkpoint = checkpoint.map(Into::into);
        Self {
            attempt: attempt.0,
            trial: trial.0,
            search,
            task_json: task,
            checkpoint,
            alone,
            workdir,
        }
    }
}

impl TryFrom<wire::Lease> for Lease {
    type Error = Status;

    fn try_from(lease: wire::Lease) -> Result<Self, Status> {
        Ok(Self {
            attempt: AttemptId(lease.attempt),
            trial: TrialId(lease.trial),
            search: lease.search,
            task: lease.task_json,
            checkpoint: lease.checkpoint.map(TryInto::try_into).transpose()?,
            alone: lease.alone,
            workdir: lease.workdir,
        })
    }
}

impl From<Heartbeat> for wire::Heartbeat {
    fn from(heartbeat: Heartbeat) -> Self {
        Self {
            worker: Some(heartbeat.worker.into()),
            devices: heartbeat.devices.into_iter().map(Into::into).collect(),
            attempts: heartbeat.attempts.iter().map(|attempt| attempt.0).collect(),
        }
    }
}

impl TryFrom<wire::Heartbeat> for Heartbeat {
    type Error = Status;

    fn try_from(heartbeat: wire::Heartbeat) -> Result<Self, Status> {
        Ok(Self {
            worker: required(heartbeat.worker, "worker")?.into(),
            devices: heartbeat.devices.into_iter().map(Into::into).collect(),
            attempts: heartbeat.attempts.into_iter().map(AttemptId).collect(),
        })
    }
}

impl From<Report> for wire::Report {
    fn from(Report { attempt, event }: Report) -> Self {
        let event = match event {
            Event::Finished(Outcome::Measured(m)) => report::Event::Measured(wire::Measurement {
                fitness: m.fitness,
                accuracy: m.accuracy,
                steps: m.steps,
                train_seconds: m.train_seconds,
                seconds: m.seconds,
                details_json: m.details.map(|details| serde_json::json!(details).to_string()),
                model: m.model.map(Into::into),
            }),
            Event::Finished(Outcome::Invalid(cause)) => report::Event::Invalid(cause),
            Event::Checkpoint(blob) => report::Event::Checkpoint(blob.into()),
            Event::Crashed { cause, alone } => report::Event::Crashed(wire::Crash { cause, alone }),
            Event::Failed(cause) => report::Event::Failed(cause),
            Event::Returned => report::Event::Returned(wire::Empty {}),
        };
        Self { attempt: attempt.0, event: Some(event) }
    }
}

impl TryFrom<wire::Report> for Report {
    type Error = Status;

    fn try_from(report: wire::Report) -> Result<Self, Status> {
        let event = match required(report.event, "event")? {
            report::Event::Measured(m) => Event::Finished(Outcome::from(Measurement {
                fitness: m.fitness,
                accuracy: m.accuracy,
                steps: m.steps,
                train_seconds: m.train_seconds,
                seconds: m.seconds,
                details: (m.details_json.as_deref().map(serde_json::from_str).transpose())
                    .map_err(|error| Status::invalid_argument(format!("bad details: {error}")))?,
                model: m.model.map(TryInto::try_into).transpose()?,
            })),
            report::Event::Invalid(cause) => Event::Finished(Outcome::Invalid(plain(&cause))),
            report::Event::Checkpoint(blob) => Event::Checkpoint(blob.try_into()?),
            report::Event::Crashed(wire::Crash { cause, alone }) => {
                Event::Crashed { cause: plain(&cause), alone }
            }
            report::Event::Failed(cause) => Event::Failed(plain(&cause)),
            report::Event::Returned(_) => Event::Returned,
        };
        Ok(Self { attempt: AttemptId(report.attempt), event })
    }
}
