//! Keeps the swarms and hands their candidates to workers.
