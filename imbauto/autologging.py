"""Compatibility with the user's MLflow autologging, without importing MLflow."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

IMPORT_HOOKS_MODULE = "mlflow.utils.import_hooks"


class ImportHookPatcher:
    """A `sys.meta_path` finder that patches MLflow's loader before use, and returns no spec.

    After ``mlflow.autolog()``, MLflow wraps the loaders of scikit-learn and LightGBM in a class
    that has only `load_module`, which Python 3.15 no longer calls. MLflow's finder delegates to
    the other finders, so this one runs whichever of imbauto and MLflow was imported first.
    """

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        hooks = sys.modules.get(IMPORT_HOOKS_MODULE)
        loader_class = getattr(hooks, "_ImportHookChainedLoader", None)
        if loader_class and not hasattr(loader_class, "exec_module"):
            loader_class.create_module = _create_module
            loader_class.exec_module = _exec_module


def _create_module(wrapper: Any, spec: ModuleSpec) -> Any:
    return wrapper.loader.create_module(spec)


def _exec_module(wrapper: Any, module: ModuleType) -> None:
    # importlib.resources and inspect need the original loader's other methods.
    assert module.__spec__
    module.__loader__ = module.__spec__.loader = wrapper.loader
    wrapper.loader.exec_module(module)
    sys.modules[IMPORT_HOOKS_MODULE].notify_module_loaded(module)


class AutologGuard:
    """Disables autologging, which would create a run for each estimator that imbauto fits.

    MLflow's flag is process-wide and not re-entrant, so overlapping calls are reference-counted.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holder_count = 0
        self._exit_stack = ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            autologging = sys.modules.get("mlflow.utils.autologging_utils")
            if autologging and not self._holder_count:
                self._exit_stack.enter_context(autologging.disable_autologging())
            self._holder_count += 1
        try:
            yield
        finally:
            with self._lock:
                self._holder_count -= 1
                if not self._holder_count:
                    self._exit_stack.close()


suspend_autologging = AutologGuard()
