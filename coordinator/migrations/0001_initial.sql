-- One text serves both databases: the store fills in the words in braces. Times are seconds since
-- 1970 by the database's clock. Flags are 0 or 1. Structured values are JSON.
--
-- A migration that has been released is never edited: its checksum is in users' databases.

-- What lets workers trust, and be trusted by, a coordinator on any machine.
CREATE TABLE cluster (
    id            BIGINT PRIMARY KEY CHECK (id = 1),
    certificate   TEXT NOT NULL,
    private_key   TEXT NOT NULL,
    worker_secret TEXT NOT NULL,
    admin_secret  TEXT NOT NULL,
    address       TEXT
);

-- Images, models and checkpoints. Only a sealed blob is read or referred to.
CREATE TABLE blobs (
    hash       TEXT PRIMARY KEY,
    bytes      BIGINT NOT NULL,
    sealed     BIGINT NOT NULL DEFAULT 0,
    written_at DOUBLE PRECISION NOT NULL
);

CREATE TABLE chunks (
    hash   TEXT NOT NULL REFERENCES blobs ON DELETE CASCADE,
    number BIGINT NOT NULL,
    data   {bytes} NOT NULL,
    PRIMARY KEY (hash, number)
);

CREATE TABLE searches (
    id               {id},
    name             TEXT NOT NULL UNIQUE,
    -- The spec with its defaults, and the description of its images.
    definition       TEXT NOT NULL,
    training_version BIGINT NOT NULL,
    state            TEXT NOT NULL
        CHECK (state IN ('running', 'paused', 'finished', 'cancelled', 'failed')),
    error            TEXT,
    created_at       DOUBLE PRECISION NOT NULL
);

CREATE TABLE search_blobs (
    search_id BIGINT NOT NULL REFERENCES searches ON DELETE CASCADE,
    hash      TEXT NOT NULL REFERENCES blobs,
    PRIMARY KEY (hash, search_id)
);

CREATE TABLE runs (
    search_id    BIGINT NOT NULL REFERENCES searches ON DELETE CASCADE,
    run          BIGINT NOT NULL,
    -- due: to be advanced at once. waiting: to be advanced when its trials have ended.
    phase        TEXT NOT NULL DEFAULT 'due' CHECK (phase IN ('due', 'waiting', 'done')),
    -- Generations queued, and generations whose results the swarm has seen.
    asked        BIGINT NOT NULL DEFAULT 0,
    told         BIGINT NOT NULL DEFAULT 0,
    -- The rest covers the generations told, so that `status` need not count them.
    trained      BIGINT NOT NULL DEFAULT 0,
    reused       BIGINT NOT NULL DEFAULT 0,
    failed       BIGINT NOT NULL DEFAULT 0,
    best_params  TEXT,
    best_fitness DOUBLE PRECISION,
    -- The particles and the random generator.
    swarm        TEXT,
    PRIMARY KEY (search_id, run),
    CHECK (asked - told IN (0, 1))
);

CREATE TABLE trials (
    id         {id},
    search_id  BIGINT NOT NULL REFERENCES searches ON DELETE CASCADE,
    -- The run and generation that first asked for it. Final training follows the last generation.
    run        BIGINT NOT NULL,
    generation BIGINT NOT NULL,
    is_final   BIGINT NOT NULL,
    -- A hash of the task and the training version.
    key        TEXT NOT NULL,
    -- Absent for a network that cannot be built.
    task       TEXT,
    -- Whether it trains a network; its estimated seconds; its estimated bytes.
    trains     BIGINT NOT NULL,
    cost       DOUBLE PRECISION NOT NULL,
    memory     BIGINT NOT NULL,
    -- invalid: the candidate's own result, such as a NaN. failed: a lasting fault around it.
    state      TEXT NOT NULL CHECK (state IN ('queued', 'running', 'done', 'invalid', 'failed')),
    -- The live attempt.
    attempt_id BIGINT,
    attempts   BIGINT NOT NULL DEFAULT 0,
    -- Crashes that were its own, and leases lost since its last checkpoint.
    crashes    BIGINT NOT NULL DEFAULT 0,
    losses     BIGINT NOT NULL DEFAULT 0,
    alone      BIGINT NOT NULL DEFAULT 0,
    checkpoint TEXT REFERENCES blobs,
    -- Whether the result is another search's.
    copied     BIGINT NOT NULL DEFAULT 0,
    fitness    DOUBLE PRECISION,
    accuracy   DOUBLE PRECISION,
    model      TEXT REFERENCES blobs,
    error      TEXT,
    worker     TEXT,
    seconds    DOUBLE PRECISION,
    UNIQUE (key, search_id),
    CHECK ((state = 'running') = (attempt_id IS NOT NULL)),
    CHECK ((state = 'done') = (fitness IS NOT NULL))
);
CREATE INDEX trials_queued ON trials (search_id, generation, cost DESC, id) WHERE state = 'queued';
CREATE INDEX trials_open ON trials (search_id, run) WHERE state IN ('queued', 'running');
-- Two coordinators cannot see each other's leases until they commit, so this keeps twins apart.
CREATE UNIQUE INDEX trials_running ON trials (key) WHERE attempt_id IS NOT NULL;
CREATE INDEX trials_checkpoint ON trials (checkpoint) WHERE checkpoint IS NOT NULL;
CREATE INDEX trials_model ON trials (model) WHERE model IS NOT NULL;

CREATE TABLE attempts (
    id         BIGINT PRIMARY KEY,
    trial_id   BIGINT NOT NULL REFERENCES trials ON DELETE CASCADE,
    worker_id  BIGINT NOT NULL,
    worker     TEXT NOT NULL,
    device     TEXT NOT NULL,
    started_at DOUBLE PRECISION NOT NULL,
    expires_at DOUBLE PRECISION NOT NULL,
    ended_at   DOUBLE PRECISION,
    ending     TEXT CHECK (ending IN ('finished', 'crashed', 'returned', 'lost', 'superseded')),
    CHECK ((ended_at IS NULL) = (ending IS NULL))
);
CREATE INDEX attempts_trial ON attempts (trial_id);
CREATE INDEX attempts_live ON attempts (worker_id) WHERE ended_at IS NULL;

-- One particle in one generation. `trial_id` is no foreign key, which would cost an index on the
-- largest table: a search's trials go only when the search does.
CREATE TABLE evaluations (
    search_id          BIGINT NOT NULL REFERENCES searches ON DELETE CASCADE,
    run                BIGINT NOT NULL,
    block              BIGINT NOT NULL,
    generation         BIGINT NOT NULL,
    particle           BIGINT NOT NULL,
    trial_id           BIGINT NOT NULL,
    -- Whether an earlier evaluation asked for the same trial.
    repeated           BIGINT NOT NULL,
    params             TEXT NOT NULL,
    position           TEXT NOT NULL,
    velocity           TEXT NOT NULL,
    -- The particle's own best before this generation.
    prior_best         TEXT,
    prior_best_fitness DOUBLE PRECISION,
    PRIMARY KEY (search_id, run, block, generation, particle)
);

-- The final trainings that the spec asks for now. Candidate 0 is the run's best, and the
-- baselines follow.
CREATE TABLE finals (
    search_id BIGINT NOT NULL REFERENCES searches ON DELETE CASCADE,
    run       BIGINT NOT NULL,
    candidate BIGINT NOT NULL,
    repeat    BIGINT NOT NULL,
    trial_id  BIGINT NOT NULL,
    PRIMARY KEY (search_id, run, candidate, repeat)
);

-- The devices of connected workers.
CREATE TABLE devices (
    worker_id  BIGINT NOT NULL,
    name       TEXT NOT NULL,
    worker     TEXT NOT NULL,
    model      TEXT NOT NULL,
    memory     BIGINT NOT NULL,
    slots      BIGINT NOT NULL,
    fault      TEXT,
    -- The one search that it serves, under `swarmtune run`.
    search_id  BIGINT,
    expires_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (worker_id, name)
);

-- Each evaluation with its result, and the particle's own best once that result is counted.
CREATE VIEW particles AS
SELECT (SELECT name FROM searches WHERE id = e.search_id) AS search,
       e.search_id, e.run, e.block, e.generation, e.particle, e.params, e.position, e.velocity,
       CASE WHEN t.fitness IS NULL OR t.fitness >= e.prior_best_fitness
            THEN e.prior_best ELSE e.position END AS best_position,
       CASE WHEN t.fitness IS NULL OR t.fitness >= e.prior_best_fitness
            THEN e.prior_best_fitness ELSE t.fitness END AS best_fitness,
       CASE WHEN t.state = 'invalid' THEN 'failed' ELSE t.state END AS state,
       CASE WHEN e.repeated = 1 THEN e.repeated ELSE t.copied END AS reused,
       t.fitness, t.error, t.attempts, t.worker, t.seconds, e.trial_id
FROM evaluations e LEFT JOIN trials t ON t.id = e.trial_id;

-- The trials that could use a slot: what an autoscaler needs.
CREATE VIEW queue_depth AS
SELECT COUNT(CASE WHEN t.state = 'queued' THEN 1 END) AS queued,
       COUNT(CASE WHEN t.state = 'running' THEN 1 END) AS running
FROM searches s JOIN trials t ON t.search_id = s.id
WHERE t.state IN ('queued', 'running') AND (s.state = 'running' OR t.state = 'running');
