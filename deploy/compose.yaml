# PostgreSQL, a coordinator and workers on one machine. In this folder:
#
#   (umask 077 && echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" > .env)
#   docker compose up --build --detach --scale worker=2
#
# docs/deployment.md has the rest.
name: swarmtune

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  logging:
    driver: local

x-cpu-build: &cpu-build
  context: ..
  dockerfile: deploy/Dockerfile
  target: cpu

x-worker: &worker
  <<: *confined
  depends_on: [coordinator]
  networks: [cluster]
  volumes:
    - join:/run/swarmtune:ro
    - cache:/var/lib/swarmtune
  tmpfs: [/tmp]
  stop_grace_period: 15s

services:
  postgres:
    <<: *confined
    image: postgres:17
    user: postgres
    environment:
      POSTGRES_USER: swarmtune
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    networks: [database]
    volumes:
      - database:/var/lib/postgresql/data
    tmpfs: [/tmp, "/run/postgresql:mode=1777"]
    shm_size: 256m
    healthcheck:
      # Over TCP, since the server that sets a new database up answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=swarmtune]
      interval: 5s
      start_period: 1m

  coordinator:
    <<: *confined
    build: *cpu-build
    command:
      - coordinator
      - --listen=0.0.0.0:7700
      - --advertise=coordinator:7700
      - --join-file=/run/swarmtune/join.json
      - --metrics=0.0.0.0:7701
      - --json
    environment:
      SWARMTUNE_DB: postgres://swarmtune@postgres/swarmtune
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    depends_on:
      postgres:
        condition: service_healthy
    networks: [cluster, database]
    ports:
      # PUBLISH=0.0.0.0:7700 lets other machines in.
      - ${PUBLISH:-127.0.0.1:7700}:7700
    volumes:
      - join:/run/swarmtune
    tmpfs: [/tmp, "/var/lib/swarmtune:uid=10001,gid=10001,mode=700"]
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:7701/readyz"]
      interval: 10s
      timeout: 5s

  worker:
    <<: *worker
    build: *cpu-build
    command: [worker, --join-file=/run/swarmtune/join.json, --json]
    # A worker reads its slots and its memory from these limits.
    cpus: ${WORKER_CPUS:-2}
    mem_limit: ${WORKER_MEMORY:-8g}

  # One of these takes every GPU of the machine, so do not scale it.
  gpu-worker:
    <<: *worker
    profiles: [gpu]
    build:
      <<: *cpu-build
      target: cuda
    command: [worker, --join-file=/run/swarmtune/join.json, --device=cuda, --json]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]

networks:
  cluster:
  database:
    internal: true

volumes:
  cache:
  database:
  join:
