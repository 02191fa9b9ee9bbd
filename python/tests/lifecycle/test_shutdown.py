"""Clients in a process that receives SIGTERM."""

import signal

from .clients import read_ids, run_program


def test_calls_work_in_draining_threads_and_exit_handlers_after_sigterm(servers, policy):
    program = """
        atexit.register(lambda: decider.decide("atexit", obs))
        decider = freshet.Decider(servers, policy)

        def drain_requests():
            threading.main_thread().join()
            decider.decide("thread", obs)

        threading.Thread(target=drain_requests).start()
        signal.raise_signal(signal.SIGTERM)
    """
    run_program(servers, policy, program, 128 + signal.SIGTERM)

    assert read_ids(servers, policy) == ["atexit", "thread"]


def test_sigterm_ends_process_whose_thread_never_stops(servers, policy):
    program = """
        freshet.lifecycle._TERMINATION_TIMEOUT_SECONDS = 0.1
        freshet.Rewards(servers, policy).reward("last", 1)
        threading.Thread(target=threading.Event().wait).start()
        signal.raise_signal(signal.SIGTERM)
    """
    run_program(servers, policy, program, 128 + signal.SIGTERM)

    assert read_ids(servers, policy) == ["last"]
