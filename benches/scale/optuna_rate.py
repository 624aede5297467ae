"""Prints how many no-op trials a second Optuna completes on a database.

usage: optuna_rate.py postgresql+psycopg2://USER@HOST/NAME PROCESSES TRIALS_EACH

It samples five floats at random, so storage is all that is timed.
"""

import sys
import time
import uuid
from concurrent.futures import ProcessPoolExecutor

import optuna


def sphere(trial: optuna.Trial) -> float:
    return float(sum(trial.suggest_float(f"x{i}", -5, 5) ** 2 for i in range(5)))


def work(url: str, name: str, trials: int) -> tuple[float, float]:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.load_study(study_name=name, storage=url, sampler=optuna.samplers.RandomSampler())
    start = time.time()
    study.optimize(sphere, n_trials=trials)
    return start, time.time()


def main(url: str, processes: int, trials: int) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    storage = optuna.storages.RDBStorage(url)
    name = optuna.create_study(study_name=str(uuid.uuid4()), storage=storage).study_name
    storage.engine.dispose()
    with ProcessPoolExecutor(processes) as pool:
        jobs = [pool.submit(work, url, name, trials) for _ in range(processes)]
        starts, ends = zip(*(job.result() for job in jobs), strict=True)
    print(processes * trials / (max(ends) - min(starts)))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
