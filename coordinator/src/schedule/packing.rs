//! Decides which of the queued trials go to which free slots.

use std::collections::{HashMap, VecDeque};

use swarmtune_shared::ids::{AttemptId, SearchId, TrialId, WorkerId};
use swarmtune_shared::images::Blob;
use swarmtune_shared::lease::{Lease, MAX_LEASES, Offer};
use swarmtune_shared::program::CommandLine;

/// A slot is given about this much work at once, so that very short trials share a round trip.
pub(crate) const BATCH_SECONDS: f64 = 0.025;

/// Half of a message, which leaves room for the task that crosses the line.
const MAX_TASK_BYTES: usize = swarmtune_proto::MAX_MESSAGE_BYTES / 2;

/// A trial that can be leased.
pub(crate) struct Queued {
    pub trial: TrialId,
    pub search: String,
    pub task: String,
    pub checkpoint: Option<Blob>,
    pub alone: bool,
    pub workdir: Option<String>,
    pub cost: f64,
    pub memory: u64,
    pub trains: bool,
    /// The workers that must not get it.
    pub shuns: Vec<WorkerId>,
}

/// One search's next trials, in the order in which they should start.
pub(crate) struct Queue {
    pub search: SearchId,
    /// The program that its trials run.
    pub command: Option<CommandLine>,
    /// The slots that the search holds.
    pub load: f64,
    pub trials: VecDeque<Queued>,
}

/// Shares time between searches that hold equally many slots, by start-time fair queueing. Without
/// it, a search of long trials and one of short trials would take turns on a single slot.
#[derive(Debug, Default)]
pub struct Fairness {
    clock: f64,
    /// When, on that clock, each search has paid for the work that it was given.
    paid_until: HashMap<SearchId, f64>,
}

impl Fairness {
    fn turn(&self, search: SearchId) -> f64 {
        self.paid_until.get(&search).map_or(self.clock, |&paid| paid.max(self.clock))
    }

    fn charge(&mut self, search: SearchId, cost: f64) {
        let clock = self.turn(search);
        self.clock = clock;
        self.paid_until.retain(|_, paid| *paid > clock);
        self.paid_until.insert(search, clock + cost);
    }
}

/// The leases for each of `offers`. Every device gets a trial before any gets a second, and each
/// slot goes to the search that holds the fewest.
pub(crate) fn pack(
    offers: &[&Offer],
    mut queues: Vec<Queue>,
    fairness: &mut Fairness,
) -> Vec<Vec<Lease>> {
    let mut granted = vec![Vec::new(); offers.len()];
    let mut bytes = vec![0; offers.len()];
    let mut asking: Vec<usize> = (0..offers.len()).collect();
    for slot in 0.. {
        asking.retain(|&index| {
            let (offer, leases) = (offers[index], &mut granted[index]);
            let has_room =
                |leases: &Vec<Lease>, bytes| leases.len() < MAX_LEASES && bytes < MAX_TASK_BYTES;
            if slot >= offer.free_slots || !has_room(leases, bytes[index]) {
                return false;
            }
            let Some((queue, place)) = neediest(&mut queues, offer, fairness) else { return false };
            let mut cost = 0.0;
            while let Some(next) = queue.trials.remove(place) {
                cost += next.cost;
                bytes[index] += next.task.len() + next.workdir.as_ref().map_or(0, String::len);
                // A trial that must be alone holds the device up, so nothing queues behind it.
                let is_last = next.alone;
                leases.push(next.lease(AttemptId(offer.first_attempt.0 + leases.len() as i64)));
                let joins = |next: &Queued| !next.trains && cost + next.cost <= BATCH_SECONDS;
                if is_last
                    || !has_room(leases, bytes[index])
                    || !queue.trials.get(place).is_some_and(joins)
                {
                    break;
                }
            }
            queue.load += 1.0;
            fairness.charge(queue.search, cost);
            !leases.last().is_some_and(|lease| lease.alone)
        });
        if asking.is_empty() {
            break;
        }
    }
    granted
}

/// The search whose turn it is, among those with a trial that fits, and that trial's place.
fn neediest<'a>(
    queues: &'a mut [Queue],
    offer: &Offer,
    fairness: &Fairness,
) -> Option<(&'a mut Queue, usize)> {
    let fits = |trial: &Queued| {
        trial.memory <= offer.device.memory && !trial.shuns.contains(&offer.worker.id)
    };
    let allowed = queues.iter_mut().filter(|queue| offer.device.takes(queue.command.as_ref()));
    let fitting = allowed.filter_map(|queue| {
        let place = queue.trials.iter().position(fits)?;
        Some((queue, place))
    });
    fitting.min_by(|(a, _), (b, _)| {
        let by_turn = fairness.turn(a.search).total_cmp(&fairness.turn(b.search));
        a.load.round().total_cmp(&b.load.round()).then(by_turn)
    })
}

impl Queued {
    fn lease(self, attempt: AttemptId) -> Lease {
        let Queued { trial, search, task, checkpoint, alone, workdir, .. } = self;
        Lease { attempt, trial, search, task, checkpoint, alone, workdir }
    }
}

#[cfg(test)]
mod tests {
    use swarmtune_shared::lease::{DeviceInfo, WorkerInfo};

    use super::*;

    fn offer(free_slots: usize, memory: u64) -> Offer {
        let worker = WorkerInfo { id: WorkerId(1), name: String::new() };
        let device = DeviceInfo { memory, ..DeviceInfo::default() };
        Offer { worker, device, free_slots, first_attempt: AttemptId(0) }
    }

    /// `count` trials of one cost. The `n`th needs `count - n` bytes, and has the id `n`.
    fn queue(search: i64, load: f64, cost: f64, count: u64) -> Queue {
        let trials = (0..count).map(|n| Queued {
            trial: TrialId(n as i64),
            search: search.to_string(),
            task: String::new(),
            checkpoint: None,
            alone: false,
            cost,
            memory: count - n,
            trains: false,
            workdir: None,
            shuns: Vec::new(),
        });
        Queue { search: SearchId(search), command: None, load, trials: trials.collect() }
    }

    fn searches(leases: &[Lease]) -> String {
        leases.iter().map(|lease| lease.search.as_str()).collect()
    }

    #[test]
    fn each_device_gets_a_trial_that_fits_before_any_gets_a_second() {
        let granted = pack(
            &[&offer(3, 2), &offer(3, 9)],
            vec![queue(1, 0.0, 1.0, 4)],
            &mut Fairness::default(),
        );
        let ids = |leases: &[Lease]| leases.iter().map(|lease| lease.trial.0).collect::<Vec<_>>();
        assert_eq!([ids(&granted[0]), ids(&granted[1])], [[2, 3], [0, 1]]);
    }

    #[test]
    fn short_trials_share_a_slot() {
        let granted =
            pack(&[&offer(2, 99)], vec![queue(1, 0.0, 0.006, 99)], &mut Fairness::default());
        assert_eq!(granted[0].len(), 2 * 4);
    }

    #[test]
    fn slots_go_to_the_search_that_holds_fewer() {
        let queues = vec![queue(1, 3.0, 1.0, 9), queue(2, 0.0, 1.0, 9)];
        assert_eq!(searches(&pack(&[&offer(5, 9)], queues, &mut Fairness::default())[0]), "22212");
    }

    #[test]
    fn one_slot_is_shared_by_time_and_not_by_turns() {
        let mut fairness = Fairness::default();
        let mut next = || {
            let queues = vec![queue(1, 0.0, 3.0, 1), queue(2, 0.0, 1.0, 1)];
            searches(&pack(&[&offer(1, 9)], queues, &mut fairness)[0])
        };
        assert_eq!((0..8).map(|_| next()).collect::<String>(), "12221222");
    }
}
