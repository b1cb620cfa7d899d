"""`tune`: an Optuna study of quality against area. One process owns the study, so nothing ever locks it."""

import json
import logging
import math
import multiprocessing
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from trackfpga.config import Config
from trackfpga.core.errors import CheckError, InputError, needs_extra
from trackfpga.core.files import write_json
from trackfpga.detectors.paths import input_files
from trackfpga.report import front_plot, save_figure
from trackfpga.workflow.folder import RunFolder, dependencies, value_hash
from trackfpga.workflow.studies.trials import Result, has_luts, run_trial, start_worker
from trackfpga.workflow.studies.variants import check_keys, variant

with needs_extra("tune"):
    import optuna
    import sqlalchemy
    from optuna.trial import TrialState

log = logging.getLogger(__name__)
RANDOM_TRIALS = 6


def tune(config: Config, folder: RunFolder) -> pd.DataFrame:
    """Carry the study of `config.tune` on to its number of trials, and return a row for each.

    `auc` is the mean over segments on the validation events (a transformer's FitAccuracy), `lut` is the
    cost model's, and `on_front` marks the Pareto front: the trials that no other beats in both.
    The table and its plot are also written to `tune/` in `folder`. The keys are checked before any trial.

    Example:
        >>> search = ["tune.keys={network.width: {low: 2, high: 8}}", "tune.trials=2"]
        >>> with RunFolder("run") as folder:
        ...     trials = tune(trackfpga.load_config("tiny.yaml", search), folder)
        >>> len(trials), bool(trials.on_front.any())
        (2, True)
    """
    check_keys(config.tune.keys, "`tune.keys`")
    space = {key: _distribution(config, key) for key in config.tune.keys}
    with _opened_study(config, folder) as study, _pool(config.tune.workers) as pool:
        running: dict[Future[Result], optuna.Trial] = {}
        while (left := config.tune.trials - len(_finished(study))) > 0:
            while len(running) < min(left, config.tune.workers):
                trial = study.ask(space)
                running[_submit(config, study, trial, folder, pool)] = trial
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                _record(study, running.pop(future), future)
        front = {trial.number for trial in study.best_trials}
        rows: list[dict[str, Any]] = [
            _row(trial) | {"on_front": trial.number in front} for trial in _finished(study)
        ]
    if not front:
        raise InputError(f"Every trial failed. The last: {rows[-1]['error']}")

    def write(out: Path) -> None:
        write_json(out / "trials.json", {"trials": rows})
        save_figure(front_plot(rows), out / "front")

    folder.stage("tune", write, settings={"trials": rows})
    return pd.DataFrame([{"trial": row["trial"]} | row.pop("settings") | row for row in rows])


def _distribution(config: Config, key: str) -> optuna.distributions.BaseDistribution:
    span = config.tune.keys[key]
    if span.low is None or span.high is None:
        return optuna.distributions.CategoricalDistribution([json.dumps(choice) for choice in span.choices])
    for bound in (span.low, span.high):
        variant(config, {key: bound}, "`tune.keys`")
    section: Any = Config
    for name in key.split("."):
        section = section.model_fields[name].annotation if hasattr(section, "model_fields") else Any
    # A module's arguments have no declared type.
    if int in (section, *get_args(section)) or (section is Any and span.low % 1 == span.high % 1 == 0):
        return optuna.distributions.IntDistribution(int(span.low), int(span.high), span.log)
    return optuna.distributions.FloatDistribution(span.low, span.high, span.log)


@contextmanager
def _opened_study(config: Config, folder: RunFolder) -> Iterator[optuna.Study]:
    """Trials compare only under equal settings and data, so other ones start a new study in the same file."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    unread: Any = dict.fromkeys(("name", "targets", "scan"), True)
    unread |= {"data": {"evaluate"}, "tune": {"trials", "workers", "prune"}}
    files = input_files(config.data.train) if config.data.train else []
    name = value_hash(dependencies(config.model_dump(exclude=unread), files))[:16]
    path = folder.path / "tune.sqlite"
    try:
        storage = optuna.storages.RDBStorage(
            sqlalchemy.URL.create("sqlite", database=str(path)).render_as_string()
        )
    except sqlalchemy.exc.DatabaseError as error:
        raise InputError(
            f"{path} is damaged ({error.orig}). Move it away to start the study again."
        ) from error
    try:
        directions: Any = ["maximize", "minimize"][: 1 + has_luts(config)]
        study = optuna.create_study(
            storage=storage, study_name=name, directions=directions, load_if_exists=True
        )
        # A fresh seed, or a resumed study would draw its first settings again.
        study.sampler = optuna.samplers.TPESampler(
            seed=(config.seed + 1000 * len(study.trials)) % 2**32, n_startup_trials=RANDOM_TRIALS
        )
        for cut_off in study.get_trials(states=[TrialState.RUNNING]):
            study.enqueue_trial(cut_off.params)
            study.tell(cut_off.number, state=TrialState.FAIL)
        yield study
    finally:
        storage.remove_session()
        storage.engine.dispose()


@contextmanager
def _pool(workers: int) -> Iterator[Executor]:
    others = set(multiprocessing.active_children())
    try:
        with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), start_worker) as pool:
            try:
                yield pool
            except SystemExit:  # on a signal; the pool would wait for the trials to finish
                for worker in set(multiprocessing.active_children()) - others:
                    worker.terminate()
                raise
    except BrokenProcessPool as error:
        raise CheckError(
            "A trial's process died, perhaps for memory. Run `tune` again, with fewer workers."
        ) from error


def _settings(params: dict[str, Any]) -> dict[str, Any]:
    return {key: json.loads(value) if isinstance(value, str) else value for key, value in params.items()}


def _submit(
    config: Config, study: optuna.Study, trial: optuna.Trial, folder: RunFolder, pool: Executor
) -> Future[Result]:
    try:
        own = variant(config, _settings(trial.params) | {"data.evaluate": ()}, "`tune.keys`")
    except InputError as error:
        refused: Future[Result] = Future()
        refused.set_exception(error)
        return refused
    layered = own.trigger.network
    width = own.network.width + sum(layered.message + layered.node + layered.output)  # only one term varies
    trial.set_user_attr("width", width)
    # Against wider networks, the small end of the Pareto front would always be pruned.
    complete = [done.user_attrs for done in study.get_trials(states=[TrialState.COMPLETE])]
    rivals = [done["curve"] for done in complete if config.tune.prune and done["width"] <= width]
    return pool.submit(run_trial, own, folder.path, rivals)


def _record(study: optuna.Study, trial: optuna.Trial, future: Future[Result]) -> None:
    try:
        objectives, curve = future.result()
        if objectives and math.isnan(objectives[0]):
            raise InputError("The validation events have no false edge, and so no AUC. Use more events.")
    except (InputError, CheckError) as error:
        trial.set_user_attr("error", str(error))
        study.tell(trial, state=TrialState.FAIL)
        log.warning(f"trial {trial.number} failed: {error}")
        return
    trial.set_user_attr("curve", curve)
    study.tell(trial, objectives, state=TrialState.COMPLETE if objectives else TrialState.PRUNED)
    log.info(f"trial {trial.number}: " + (f"AUC {objectives[0]:.4f}" if objectives else "pruned"))


def _finished(study: optuna.Study) -> list[optuna.trial.FrozenTrial]:
    """A trial that was cut off has failed without an error. It runs again under a new number."""
    trials = study.get_trials(states=[TrialState.COMPLETE, TrialState.PRUNED, TrialState.FAIL])
    return [trial for trial in trials if trial.state != TrialState.FAIL or "error" in trial.user_attrs]


def _row(trial: optuna.trial.FrozenTrial) -> dict[str, Any]:
    objectives = dict.fromkeys(("auc", "lut")) | dict(zip(("auc", "lut"), trial.values or (), strict=False))
    state = "failed" if trial.state == TrialState.FAIL else trial.state.name.lower()
    return {
        "trial": trial.number,
        "settings": _settings(trial.params),
        "state": state,
        **objectives,
        "error": trial.user_attrs.get("error"),
    }
