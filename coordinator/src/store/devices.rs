//! Which devices are connected. A device is listed for one lease after its worker's last heartbeat.

use std::collections::BTreeMap;

use swarmtune_shared::ids::SearchId;
use swarmtune_shared::lease::{DeviceInfo, Heartbeat};
use swarmtune_shared::status::WorkerStatus;

use super::sql::{Tx, column, json, values};
use super::{Result, Store, Terms};

impl Store {
    /// The devices of every connected worker.
    pub async fn workers(&self) -> Result<Vec<WorkerStatus>> {
        let sql = "SELECT d.worker, d.name, d.model, d.memory, d.slots, d.fault, d.allows, d.programs_only,
                 (SELECT COUNT(*) FROM attempts a
                  WHERE a.ended_at IS NULL AND a.worker_id = d.worker_id AND a.device = d.name)
             FROM devices d WHERE d.expires_at > {now} ORDER BY d.worker, d.worker_id, d.name";
        type Row = (String, String, String, i64, i64, Option<String>, String, i64, i64);
        let rows: Vec<Row> = self.read().await?.all(sql, values![]).await?;
        let status = rows.into_iter().map(|row| {
            let (worker, name, model, memory, slots, fault, allows, programs_only, trials) = row;
            let (memory, slots) = (memory as u64, slots as usize);
            let (allows, programs_only) = (serde_json::from_str(&allows)?, programs_only == 1);
            let device = DeviceInfo { name, model, memory, slots, fault, allows, programs_only };
            Ok(WorkerStatus { worker, device, trials: trials as u64 })
        });
        status.collect()
    }
}

/// Stores what the heartbeats say of their devices, and forgets the workers that are leaving.
pub(super) async fn note(tx: &mut Tx, heartbeats: &[Heartbeat], terms: Terms) -> Result<()> {
    // One statement may not change a row twice, so a worker's last heartbeat stands for all.
    let mut rows = BTreeMap::new();
    for Heartbeat { worker, devices, .. } in heartbeats {
        for device in devices.iter().cloned() {
            let DeviceInfo { name, model, memory, slots, fault, allows, programs_only } = device;
            let key = (worker.id, name.clone());
            rows.insert(
                key,
                values![
                    worker.id,
                    name,
                    worker.name.as_str(),
                    model,
                    memory,
                    slots,
                    fault,
                    json(&allows),
                    programs_only
                ],
            );
        }
    }
    tx.execute_batch(
        "WITH new AS (VALUES {rows})
         INSERT INTO devices (worker_id, name, worker, model, memory, slots, fault, allows, programs_only,
             search_id, expires_at)
         SELECT new.*, ?, {now} + ? FROM new WHERE true
         ON CONFLICT (worker_id, name) DO UPDATE SET model = excluded.model, memory = excluded.memory,
             slots = excluded.slots, fault = excluded.fault, search_id = excluded.search_id,
             expires_at = excluded.expires_at",
        values![terms.only, terms.lease.as_secs_f64()],
        rows.into_values().collect(),
    )
    .await?;
    let leaving =
        heartbeats.iter().filter(|beat| beat.devices.is_empty()).map(|beat| beat.worker.id);
    tx.execute_batch("DELETE FROM devices WHERE worker_id IN ({rows})", values![], column(leaving))
        .await
}

/// The memory of the largest healthy devices that would train for a search.
pub(super) struct Largest {
    pub of_all: Option<u64>,
    pub of_gpus: Option<u64>,
}

pub(super) async fn largest(tx: &mut Tx, search: SearchId) -> Result<Largest> {
    let sql = "SELECT MAX(memory), MAX(CASE WHEN name <> 'cpu' THEN memory END) FROM devices
               WHERE fault IS NULL AND programs_only = 0 AND expires_at > {now}
               AND COALESCE(search_id, ?) = ?";
    let (all, gpus): (Option<i64>, Option<i64>) = tx.one(sql, values![search, search]).await?;
    Ok(Largest { of_all: all.map(|bytes| bytes as u64), of_gpus: gpus.map(|bytes| bytes as u64) })
}
