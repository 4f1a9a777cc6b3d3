import itertools
import os
import shutil
import socket

import devices
import hypothesis
import pytest
from clock import Clock
from helpers import ROOT, SHARED, compile_program, write_trace
from playwright.sync_api import sync_playwright

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[hypothesis.HealthCheck.function_scoped_fixture],
)
hypothesis.settings.load_profile("seeded")

# They run in the Python of .extras.
collect_ignore = ["frameworks"]


@pytest.fixture(autouse=True)
def clean_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in os.environ:
        if name.startswith("STAGESCOPE_"):
            monkeypatch.delenv(name)


@pytest.fixture
def trace(tmp_path):
    """Records a function, or a list of (stage, inputs, outputs[, meta]), into a new trace."""
    numbers = itertools.count()

    def record(program, **options):
        return write_trace(tmp_path / f"{next(numbers)}.trace", program, **options)

    return record


@pytest.fixture(scope="session")
def data():
    if not SHARED.is_dir():
        pytest.skip("the shared data is not beside the checkout")
    return SHARED


@pytest.fixture(scope="session")
def with_torch():
    """Runs a command line of `python` with the interpreter that has PyTorch."""
    interpreter = ROOT / ".extras" / "bin" / "python"
    if not interpreter.exists():
        pytest.skip("PyTorch is not installed; `make extras` installs it")
    return lambda words: [interpreter, *words[1:]]


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Compiles a file of tests/programs as a user would, once for each set of flags."""
    directory = tmp_path_factory.mktemp("programs")
    built = {}

    def compiled(name, *flags):
        if (name, flags) not in built:
            built[name, flags] = compile_program(name, flags, directory / f"{len(built)}.out")
        return built[name, flags]

    return compiled


@pytest.fixture(scope="session")
def prepared():
    return {}


@pytest.fixture(params=["opencl", "fake-cuda", devices.CUDA])
def device(request, prepared, build, tmp_path_factory):
    """tests/programs/device/scenarios.cpp, built for each back end."""
    name = request.param
    if name not in prepared:
        prepared[name] = devices.prepare(name, build, tmp_path_factory.mktemp("device"))
    return prepared[name]


@pytest.fixture
def clock():
    injected = Clock()
    yield injected
    injected.remove()


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("`make extras` installs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """At a laptop's size. It may ask nothing of any other host, and must raise no error."""
    context, mishaps = browser.new_context(viewport={"width": 1366, "height": 768}), []
    context.on("weberror", lambda error: mishaps.append(error.error))
    context.on("dialog", lambda dialog: mishaps.append(dialog))
    local = ("http://127.0.0.1:", "file:", "data:")
    context.on("request", lambda request: request.url.startswith(local) or mishaps.append(request))
    yield context.new_page()
    context.close()
    assert mishaps == []


@pytest.fixture
def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
