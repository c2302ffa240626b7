"""Checkpointing and resuming of jobs that are killed, interrupted or out of disk space."""

import errno
import os
import resource
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import filelock
import pandas as pd
import pytest
import torch

from hinting.alignment.config import AlignmentConfig
from hinting.alignment.job import AlignmentJob
from hinting.alignment.reranking import Reranker
from hinting.core.errors import HintingError
from hinting.core.paths import Run
from hinting.data.io.parquet import write_examples
from hinting.modeling.config import ModelConfig
from hinting.modeling.device import DeviceConfig
from hinting.modeling.metadata import ModelMetadata
from hinting.training import job as job_module
from hinting.training import trainer as trainer_module
from hinting.training.config import TrainConfig
from hinting.training.trainer import Trainer
from tests.utils.preloaded import get_preloaded_context
from tests.utils.tiny_models import OPTIMIZATION_CONFIG, write_training_files

INPUT_NAMES = ("train_set", "validation_set", "dataset_metadata")
PATHS = {name: Path(name) for name in INPUT_NAMES}
PATHS |= {"model_directory": Path("directory"), "loss_curve": Path("curve")}
LOGS_PER_EPOCH = 2


@pytest.fixture(scope="module")
def job(tiny_models):
    """Three epochs with dropout. With 7 steps each, some checkpoints contain unlogged losses."""
    model_config = ModelConfig(str(tiny_models / "t5"), 256, 8, 1)
    train_config = TrainConfig("fp32", "fp32", keep_epochs=True, validations_per_epoch=2)
    optimization_config = replace(OPTIMIZATION_CONFIG, batch_size=1)
    return job_module.TrainingJob(
        Run("e", "none", 0), 3, model_config, optimization_config, train_config
    )


@pytest.fixture(scope="module")
def uninterrupted_run(job, paracomet_examples, tmp_path_factory):
    directory = tmp_path_factory.mktemp("uninterrupted_run")
    write_training_files(
        directory,
        "paracomet",
        job.model_config,
        paracomet_examples[:7],
        paracomet_examples[30:32],
        epochs=3,
    )
    assert run_in_subprocess(job, directory) == 0
    return directory


@pytest.fixture
def directory(uninterrupted_run, tmp_path, monkeypatch):
    for name in INPUT_NAMES:
        shutil.copy(uninterrupted_run / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(trainer_module, "_LOGS_PER_EPOCH", LOGS_PER_EPOCH)
    return tmp_path


def run_in_subprocess(job, directory, crash_event=None, occurrence=0):
    process = get_preloaded_context().Process(
        target=run_until_crash, args=(job, directory, crash_event, occurrence)
    )
    process.start()
    process.join()
    return process.exitcode


def run_until_crash(job, directory, crash_event, occurrence):
    """Run `job`, and signal this process after call number `occurrence` of `crash_event`."""
    os.chdir(directory)
    trainer_module._LOGS_PER_EPOCH = LOGS_PER_EPOCH
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs ignore SIGINT.
    os.environ["HINTING_CHECKPOINT_SECONDS"] = "0" if crash_event else "300"
    events = []

    def instrument_function(owner, name, event):
        original = getattr(owner, name)

        def call_and_record(*arguments, **options):
            result = original(*arguments, **options)
            events.append(event)
            Path("steps").write_text(str(events.count("step")))
            if event == crash_event and events.count(event) == occurrence:
                if event == "checkpoint":  # Simulate a partially written file.
                    arguments[1].truncate(arguments[1].tell() // 2)
                os.kill(os.getpid(), signal.SIGINT if event == "ctrl-c" else signal.SIGKILL)
            return result

        setattr(owner, name, call_and_record)

    instrument_function(Trainer, "training_step", "step")
    instrument_function(Trainer, "evaluate", "validation")
    instrument_function(torch, "save", "checkpoint")
    instrument_function(job_module, "save_model", "ctrl-c" if crash_event == "ctrl-c" else "model")
    instrument_function(job_module, "write_text", "curve")
    job(**PATHS)


def read_outputs(directory):
    files = [directory / "curve", *filter(Path.is_file, (directory / "directory").rglob("*"))]
    return {file.relative_to(directory): file.read_bytes() for file in files}


@pytest.mark.parametrize(
    ("crash_event", "occurrence", "remaining_steps"),
    [
        ("step", 1, 21),
        ("step", 3, 19),
        ("step", 8, 14),
        ("checkpoint", 10, 12),
        ("validation", 4, 8),
        ("model", 1, 14),
        ("model", 3, 0),
        ("ctrl-c", 3, 0),
        ("curve", 1, 0),
    ],
)
def test_training_resumes_to_identical_outputs_after_crash(
    job, uninterrupted_run, directory, crash_event, occurrence, remaining_steps
):
    assert run_in_subprocess(job, directory, crash_event, occurrence) == (
        1 if crash_event == "ctrl-c" else -signal.SIGKILL
    )
    assert (directory / "directory").exists() == (crash_event == "curve")
    assert run_in_subprocess(job, directory) == 0

    assert int((directory / "steps").read_text()) == remaining_steps
    assert read_outputs(directory) == read_outputs(uninterrupted_run)
    assert Path("directory/epoch-2/model.safetensors") in read_outputs(directory)
    assert [*directory.glob(".checkpoints/*"), *directory.glob(".*.partial")] == []


@pytest.mark.parametrize(
    ("interrupted_step", "thread_counts", "train_threads", "train_device"),
    [(0, [2], 2, "second"), (3, [1, 2], None, "first + second"), (None, [1], 1, "first")],
)
def test_training_records_each_thread_count_and_device_that_ran_a_step(
    job, directory, monkeypatch, interrupted_step, thread_counts, train_threads, train_device
):
    """If `interrupted_step` is None, the first process is interrupted after its last step."""
    job = replace(job, recipe=replace(job.recipe, batch_size=4))
    monkeypatch.setenv("HINTING_CHECKPOINT_SECONDS", "0")
    training_step = Trainer.training_step

    def interrupt(*arguments):
        raise KeyboardInterrupt

    def run_step(trainer, batch):
        return (interrupt if trainer.step == interrupted_step else training_step)(trainer, batch)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(torch, "get_num_threads", lambda: 1)
        patch.setattr(DeviceConfig, "device_name", "first")
        patch.setattr(Trainer, "training_step", run_step)
        patch.setattr(job_module, "write_text", interrupt)
        job(**PATHS)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(DeviceConfig, "device_name", "second")
    job(**PATHS)

    metadata = ModelMetadata.read("directory")
    assert metadata.training["thread_counts"] == thread_counts
    assert (metadata.train_threads, metadata.train_device) == (train_threads, train_device)


def test_device_name_has_no_index(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "NVIDIA L4")
    assert DeviceConfig(torch.device("cuda:1"), "bf16").device_name == "NVIDIA L4"
    assert DeviceConfig(torch.device("cpu:0"), "fp32").device_name == "cpu"


@pytest.mark.parametrize("corruption", ["truncation", "bit flip"])
def test_training_backs_up_corrupt_checkpoint_and_restarts(
    job, uninterrupted_run, directory, caplog, corruption
):
    run_in_subprocess(job, directory, "step", 5)
    [file] = directory.glob(".checkpoints/*/state.pt")
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content[:-100] if corruption == "truncation" else content)
    job(**PATHS)

    assert "the checkpoint is corrupt" in caplog.text
    assert len(list(directory.glob(".checkpoints/damaged-*"))) == 1
    assert read_outputs(directory) == read_outputs(uninterrupted_run)


@pytest.mark.parametrize("change", [None, "params", "data", "code"])
def test_training_resumes_only_with_unchanged_params_data_and_code(
    job, directory, paracomet_examples, monkeypatch, change
):
    code_path, steps = directory / "code.py", []
    code_path.write_text("one")
    source_files = [*job_module.list_source_files(job_module.__name__), code_path]
    assert "trainer.py" in {path.name for path in source_files}
    monkeypatch.setattr(job_module, "list_source_files", lambda module: source_files)
    monkeypatch.setenv("HINTING_CHECKPOINT_SECONDS", "0")

    def raise_out_of_memory(trainer, batch):
        steps.append(trainer.step)
        trainer.step += 1
        if len(steps) > 1:
            raise torch.OutOfMemoryError
        return torch.tensor(1.0)

    monkeypatch.setattr(Trainer, "training_step", raise_out_of_memory)
    with pytest.raises(HintingError, match=r"experiments\.e\.recipe, raise accumulation"):
        job(**PATHS)
    if change == "params":
        job = replace(job, recipe=replace(job.recipe, weight_decay=0))
    elif change == "data":
        write_training_files(
            directory,
            "paracomet",
            job.model_config,
            paracomet_examples[:7],
            paracomet_examples[:2],
            epochs=3,
        )
    elif change == "code":
        code_path.write_text("two")
    with pytest.raises(HintingError):
        job(**PATHS)
    assert steps == [0, 1, 0 if change else 1]


@pytest.mark.parametrize(("interval", "file_name"), [("0", "state.pt"), ("300", "directory")])
def test_training_on_full_disk_names_the_file_and_leaves_no_output(
    job, directory, monkeypatch, interval, file_name
):
    monkeypatch.setenv("HINTING_CHECKPOINT_SECONDS", interval)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
    try:
        with pytest.raises((OSError, HintingError), match=os.strerror(errno.EFBIG)) as error:
            replace(job, train_config=replace(job.train_config, keep_epochs=False))(**PATHS)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert file_name in str(error.value)
    assert {path.name for path in directory.rglob("*") if path.is_file()} == set(INPUT_NAMES)


def test_training_reads_the_text_columns_of_the_training_set(job, directory, monkeypatch):
    table = pd.read_parquet("train_set")[["unhinted_length"]].assign(input="a dog", target="a cat")
    table.to_parquet("train_set")

    def raise_first_example(trainer, batch):
        raise LookupError(*map(trainer.model.decode, batch[0]))

    monkeypatch.setattr(Trainer, "training_step", raise_first_example)
    with pytest.raises(LookupError) as error:
        job(**PATHS)
    assert error.value.args == ("a dog</s>", "a cat</s>")


def test_training_holds_the_checkpoint_lock(job, directory, monkeypatch):
    def acquire_lock_again(trainer, batch):
        trainer._checkpoint.get_lock().acquire(timeout=0)

    monkeypatch.setattr(Trainer, "training_step", acquire_lock_again)
    with pytest.raises(filelock.Timeout):
        job(**PATHS)


def test_write_examples_leaves_no_file_when_interrupted(paracomet_examples, tmp_path):
    def iter_examples():
        yield from paracomet_examples * 300
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_examples(tmp_path / "a.parquet", iter_examples())
    assert list(tmp_path.iterdir()) == []


def test_alignment_resumes_from_checkpoint(tiny_models, paracomet_examples, directory, monkeypatch):
    monkeypatch.setenv("HINTING_CHECKPOINT_SECONDS", "0")
    config = AlignmentConfig(
        reranker=str(tiny_models / "gpt2"),
        **dict.fromkeys(("max_stories", "shortlist")),
        **dict.fromkeys(("cells_per_story", "events_per_sentence", "inferences_per_cell"), 2),
        precision="fp32",
        seed=0,
    )
    candidates = ("to eat", "to run", "glad")
    queries = [replace(example, references=candidates) for example in paracomet_examples[:6]]
    splits = {"train": queries[:4], "validation": queries[4:]}
    select_top_candidates, reranked_queries = Reranker.select_top_candidates, []

    def interrupt_sixth_call(reranker, batch):
        reranked_queries.extend(batch)
        if len(reranked_queries) == 6:
            raise KeyboardInterrupt
        return select_top_candidates(reranker, batch)

    monkeypatch.setattr(Reranker, "select_top_candidates", interrupt_sixth_call)
    with pytest.raises(KeyboardInterrupt):
        AlignmentJob(splits, config).run()
    resumed = AlignmentJob(splits, config)
    aligned = resumed.run()
    assert reranked_queries == [*queries, queries[5]]
    resumed.checkpoint.remove()
    assert AlignmentJob(splits, config).run() == aligned
    assert reranked_queries[7:] == queries
