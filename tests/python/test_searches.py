"""A search leaves Python running."""

import signal
import threading

import pytest

import pipeplan

LONG = {"pp": 16, "microbatches": 64, "forward": [1] * 15 + [1.3], "comm": 0.1, "time_limit": 120}


@pytest.fixture
def ctrl_c():
    """A process that was started in the background ignores SIGINT."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


def test_another_thread_runs_during_a_search_and_can_interrupt_it(ctrl_c):
    # The timer is Python code, so it fires only if the search has let go of the GIL.
    timer = threading.Timer(0.5, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        pipeplan.optimize(**LONG, placement="v", max_activations=10)
    timer.join()
