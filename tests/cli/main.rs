//! The real binary, over real sockets, on real databases.

mod chaos;
mod cluster_faults;
mod compare;
mod dashboard;
mod database_faults;
mod export;
mod harness;
mod local;
mod mistakes;
mod own_images;
mod papers;
mod programs;
mod security;
mod steering;
mod stored;
mod tooling;
mod worker_faults;
