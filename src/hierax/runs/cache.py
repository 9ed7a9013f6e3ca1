"""Compiled code, kept between processes."""

import jax
import platformdirs

_MOST_BYTES = 1 << 30


def use_compilation_cache() -> None:
    """Keep compiled code in the user's cache folder, unless JAX has been given another one.

    The command line and the workers of `compare` do this. In Python it is the caller's choice,
    because the setting is JAX's own and holds for the whole process.
    """
    if jax.config.jax_compilation_cache_dir is None:
        folder = platformdirs.user_cache_path("hierax")
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # what it holds is executed
        except OSError:
            return
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_compilation_cache_max_size", _MOST_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
