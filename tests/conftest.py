import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings

os.environ.setdefault("PJRT_NPROC", "1")
# Most of the suite's time is compiling.
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"
os.environ.setdefault(
    "XLA_FLAGS", "--xla_backend_optimization_level=1 --xla_llvm_disable_expensive_passes=true"
)
settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def shared_compilation(tmp_path_factory):
    """One cache for the suite and for the processes that it starts."""
    folder = os.environ.setdefault(
        "JAX_COMPILATION_CACHE_DIR", str(tmp_path_factory.getbasetemp().parent / "compiled")
    )
    jax.config.update("jax_compilation_cache_dir", folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


@pytest.fixture(autouse=True)
def optimisation(request):
    marked = request.node.get_closest_marker("optimised")
    jax.config.update("jax_disable_most_optimizations", not marked)


@pytest.fixture(scope="session")
def public_maps():
    if "HIERAX_MAPS" not in os.environ:
        pytest.skip("HIERAX_MAPS does not name the folder of public maps")
    return Path(os.environ["HIERAX_MAPS"])


@pytest.fixture(scope="session")
def room(tmp_path_factory):
    """An open room of 4 rows and 6 columns, whose eigenvectors are known."""
    path = tmp_path_factory.mktemp("maps") / "room.txt"
    path.write_text("......\n" * 4)
    return path
