import os
from pathlib import Path

import pytest

import gputrace_datagen


@pytest.fixture(scope="session")
def corpus():
    default = Path(__file__).parents[2] / "shared" / "corpus"
    folder = Path(os.environ.get("GPUTRACE_CORPUS", default)).resolve()
    if not folder.is_dir():
        pytest.skip(f"no corpus of real traces at {folder}; set GPUTRACE_CORPUS")
    return folder


@pytest.fixture(scope="session", autouse=True)
def _stores_go_to_a_temporary_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GPUTRACE_STORE", str(tmp_path_factory.mktemp("stores")))
        yield


@pytest.fixture(scope="session")
def generated(tmp_path_factory):
    """A small Nsight Systems trace. Tests must not change it."""
    path = tmp_path_factory.mktemp("generated") / "training.sqlite"
    gputrace_datagen.generate(path, events=3000, gpus=2)
    return path
