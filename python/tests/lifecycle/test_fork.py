"""Clients in forked processes."""

from collections import Counter

from helpers import run_server

from .clients import list_spool_files, read_ids, read_records, run_program


def test_forked_deciders_deliver_every_record_once_however_they_exit(servers, policy):
    program = """
        decider, rewards = freshet.Decider(servers, policy, seed=0), freshet.Rewards(servers, policy)

        def serve_requests(name):
            print([decider.decide(f"{name}-{index}", obs) for index in range(200)], flush=True)
            rewards.reward(f"{name}-reward", 1)

        serve_requests("parent")
        for name, exit_process in (("exit", sys.exit), ("_exit", lambda code: os._exit(code))):
            if os.fork() == 0:
                serve_requests(name)
                exit_process(0)
            assert os.wait()[1] == 0
        worker = context.Process(target=serve_requests, args=["process"])
        worker.start()
        worker.join()
        with context.Pool(1) as pool:
            pool.apply(serve_requests, ["pool"])
        serve_requests("resumed")
    """
    action_sequences = run_program(servers, policy, program).splitlines()

    names = ("parent", "exit", "_exit", "process", "pool", "resumed")
    assert read_ids(servers, policy) == sorted(
        f"{name}-{i}" for name in names for i in [*range(200), "reward"]
    )
    assert len(set(action_sequences)) == len(names)
    decisions = [record for record in read_records(servers, policy) if "session" in record]
    assert sorted(Counter(decision["session"] for decision in decisions).values()) == [200] * 4 + [400]
    assert len({(decision["session"], decision["sequence"]) for decision in decisions}) == len(decisions)


def test_forked_actors_use_own_sessions_and_leave_buffered_steps_to_parent(servers, policy):
    program = """
        import gymnasium, numpy as np

        env = gymnasium.Env()
        env.observation_space = gymnasium.spaces.Box(-1, 1, (3,))
        output_count = len(freshet.Client(servers, policy).await_policy().outputs(obs))
        env.action_space = gymnasium.spaces.Discrete(output_count)
        envs = gymnasium.vector.SyncVectorEnv([lambda: env] * 2)
        actor, vector = freshet.Actor(servers, policy, hz=1000), freshet.VectorActor(envs, servers, policy, hz=1000)
        batch, flags = np.float32([obs, obs]), np.zeros(2, bool)

        def run_steps():
            for _ in range(5):
                actor.act(obs)
                actor.observe(0, obs, False, False)
                vector.act(batch)
                vector.observe(np.zeros(2), batch, flags, flags, {})

        run_steps()
        for _ in range(2):
            context.Process(target=run_steps).start()
    """
    run_program(servers, policy, program)

    step_counts = Counter()
    for chunk in read_records(servers, policy, "freshet.transitions"):
        assert chunk["sequence"] == step_counts[chunk["actor"], chunk["session"]]
        step_counts[chunk["actor"], chunk["session"]] += chunk["steps"]
    assert list(step_counts.values()) == [5] * 9
    assert len({session for _, session in step_counts}) == 9
    assert len({actor for actor, _ in step_counts}) == 3


def test_background_threads_import_modules_only_while_forks_are_deferred(servers, policy):
    program = """
        def report_import(event, arguments):
            is_background_import = event == "import" and threading.current_thread() is not threading.main_thread()
            if is_background_import and not freshet.lifecycle.defer_fork()._is_owned():
                print(arguments[0])

        sys.addaudithook(report_import)
        with freshet.Actor(servers, policy, hz=1000) as actor, freshet.Decider(servers, policy) as decider:
            actor.act(obs)
            actor.observe(0, obs, False, False)
            decider.decide("a", obs)
            decider.reward("a", 1)
            while not (actor.get_metrics().delivered_step_count and decider.get_metrics().delivered_step_count):
                time.sleep(0.05)
    """
    assert run_program(servers, policy, program) == ""


def test_forked_child_does_not_resend_spool_files_of_running_parent(servers, policy, offline_servers):
    program = f"""
        from freshet import sender
        from freshet.state_files import ClusterAddress

        sender._CONNECT_TIMEOUT_SECONDS = 0
        online = freshet.Rewards(servers, policy)
        while not (cluster_id := ClusterAddress(servers).read_cluster_id()):
            time.sleep(0.05)
        ClusterAddress({offline_servers!r}).write_cluster_id(cluster_id)
        offline = freshet.Rewards({offline_servers!r}, policy)
        offline.reward("parent", 1)
        while not offline.get_metrics().spooled_step_count:
            time.sleep(0.05)
        worker = context.Process(target=online.reward, args=["child", 1])
        worker.start()
        worker.join()
    """
    run_program(servers, policy, program)

    assert (read_ids(servers, policy), len(list_spool_files())) == (["child"], 1)


def test_remote_policy_works_in_parent_and_children_after_fork(servers, policy):
    with run_server("--kafka", servers, "--policy", policy) as address:
        program = f"""
            remote = freshet.Policy.connect({address!r})
            decider = freshet.Decider(servers, policy, inference={address!r})
            expected, stopped = remote.act(obs), threading.Event()

            def decide(name):
                assert remote.act(obs) == expected
                decider.decide(name, obs)

            def send_requests():
                while not stopped.wait(0.005):
                    assert remote.act(obs) == expected

            decide("before")
            threading.Thread(target=send_requests).start()
            for name in ("first", "second", "third"):
                worker = context.Process(target=decide, args=[name])
                worker.start()
                worker.join()
            stopped.set()
            decide("after")

            def expect_server_error():
                try:
                    remote.act(obs)
                except freshet.ServerError as error:
                    print(error)

            import grpc

            own_channel = grpc.insecure_channel({address!r}, [("grpc.enable_http_proxy", 0)])
            grpc.channel_ready_future(own_channel).result()
            freshet.grpc_channel._SHUTDOWN_TIMEOUT_SECONDS = 0
            context.Process(target=expect_server_error).start()
        """
        assert "gRPC was running when this process was forked" in run_program(servers, policy, program)

    assert read_ids(servers, policy) == ["after", "before", "first", "second", "third"]
