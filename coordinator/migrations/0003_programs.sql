-- For a `[program]`: its command as a JSON list, and the folder that it runs in. Both are in
-- `definition` too, which is too large to read in each round of leasing. A program's trial keeps
-- its metrics and its folder in `trials.details`.
ALTER TABLE searches ADD COLUMN command TEXT;
ALTER TABLE searches ADD COLUMN workdir TEXT;

-- The commands that a device's operator has allowed, and whether it takes nothing else.
ALTER TABLE devices ADD COLUMN allows TEXT NOT NULL DEFAULT '[]';
ALTER TABLE devices ADD COLUMN programs_only BIGINT NOT NULL DEFAULT 0;
