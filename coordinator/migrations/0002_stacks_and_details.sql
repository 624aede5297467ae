-- The blocks that a run has settled on, under the one that its swarm searches. `asked` and `told`
-- count on from block to block, and so does `trials.generation`.
ALTER TABLE runs ADD COLUMN below TEXT NOT NULL DEFAULT '[]';

-- Of `reused`, the results that were another search's.
ALTER TABLE runs ADD COLUMN copied BIGINT NOT NULL DEFAULT 0;
UPDATE runs SET copied = (
    SELECT COUNT(*) FROM evaluations e JOIN trials t ON t.id = e.trial_id
    WHERE e.search_id = runs.search_id AND e.run = runs.run AND e.generation < runs.told
    AND e.repeated = 0 AND t.copied = 1 AND t.state = 'done'
) WHERE reused > 0;

-- What a final training records, and the part of it that `status` reads. In `finals`, the
-- auto-encoder's training has a `repeat` of -1.
ALTER TABLE trials ADD COLUMN details TEXT;
ALTER TABLE trials ADD COLUMN class_accuracy TEXT;
