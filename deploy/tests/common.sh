# shellcheck shell=bash
# Sourced by each test in this folder. They need root, and the binary in SWARMTUNE_BINARY or else
# at target/debug/swarmtune.
#
# A test runs in namespaces of its own, so it reaches no network and leaves no process behind.
set -euo pipefail

if (($$ != 1)); then
  exec unshare --net --uts --pid --fork --kill-child --mount-proc "$0" "$@"
fi
hostname localhost
ip link set lo up

repository=$(realpath "$(dirname "$0")/../..")
scratch=$(mktemp -d /tmp/swarmtune-test.XXXXXX)
chmod 755 "$scratch"
trap 'if (($? == 0)); then rm -rf "$scratch"; else echo "The logs are in $scratch" >&2; fi' EXIT

install -D "${SWARMTUNE_BINARY:-$repository/target/debug/swarmtune}" "$scratch/bin/swarmtune"
install "$repository/deploy/slurm/swarmtune-with-postgres" "$scratch/bin/"
install -d -o nobody "$scratch/home"
install -m 644 "$repository/examples/smoke.toml" "$scratch/home/"
PATH=$scratch/bin:$(pg_config --bindir):$PATH
export HOME=$scratch/home
unset "${!SWARMTUNE_@}" "${!XDG_@}" "${!PG@}"
cd "$HOME"

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# Runs a command with no privileges.
as_user() { setpriv --reuid=nobody --regid=nogroup --clear-groups "$@"; }

# eventually SECONDS CLAIM COMMAND…: repeats the command until it succeeds.
eventually() {
  local deadline=$((SECONDS + $1)) claim=$2
  shift 2
  until "$@" &>"$scratch/last-try.log"; do
    ((SECONDS < deadline)) || fail "$claim"
    sleep 1
  done
  echo "ok: $claim"
}

check() { eventually 0 "$@"; }

# refused MESSAGE COMMAND…: whether the command fails, and says this.
refused() {
  local output
  ! output=$("${@:2}" 2>&1) && grep --fixed-strings -- "$1" <<<"$output"
}

# Keeps what no fault may change of the `trials` on standard input.
results() { jq --compact-output '[.run, .generation, .particle, .params, .fitness]'; }

# The results of smoke.toml under `swarmtune run`.
undisturbed() {
  local database=sqlite://$HOME/undisturbed.db
  as_user swarmtune run smoke.toml --db "$database" --set function.delay=1ms &>"$scratch/run.log"
  as_user swarmtune trials smoke --db "$database" | results
}

# Whether the search of smoke.toml in SWARMTUNE_DB has this many evaluations done.
has_done() { as_user swarmtune status smoke --json | jq --exit-status ".evaluations.done >= $1"; }

# start_postgres ADDRESS NAME: a server that takes only TLS, as docs/cluster.md sets one up. Its
# authority is in $HOME/ca.crt, and the password of the role `swarmtune` in $password.
start_postgres() {
  password=$(openssl rand -hex 16)
  {
    as_user openssl req -x509 -newkey rsa:2048 -noenc -subj /CN=authority -keyout ca.key -out ca.crt
    as_user openssl req -x509 -newkey rsa:2048 -noenc -subj "/CN=$2" -CA ca.crt -CAkey ca.key \
      -addext "subjectAltName=DNS:$2" -addext basicConstraints=CA:FALSE -keyout server.key -out server.crt
    as_user initdb --pgdata=pgdata --auth-local=peer --encoding=UTF8 --no-locale --no-sync
    printf '%s\n' 'local all all peer' 'hostssl swarmtune all all scram-sha-256' >pgdata/pg_hba.conf
    as_user pg_ctl start --pgdata=pgdata --log=postgres.log \
      --options="-h $1 -k $HOME -c ssl=on -c ssl_cert_file=$HOME/server.crt -c ssl_key_file=$HOME/server.key"
    as_user psql --host="$HOME" --set=ON_ERROR_STOP=1 postgres <<SQL
CREATE ROLE swarmtune LOGIN PASSWORD '$password';
CREATE DATABASE swarmtune OWNER swarmtune;
SQL
  } &>"$scratch/set-up.log"
}

# name_hosts LINE…: replaces /etc/hosts, for this test alone.
name_hosts() {
  printf '%s\n' '127.0.0.1 localhost' "$@" >"$scratch/hosts"
  mount --bind "$scratch/hosts" /etc/hosts
}
