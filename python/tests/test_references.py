"""`${env:NAME}` references in Kafka properties and environment arguments."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from freshet.kafka_clients import read_settings
from freshet.references import redact_references, resolve_references


def test_kafka_properties_resolve_references(tmp_path):
    file = tmp_path / "client.properties"
    file.write_text('sasl.jaas.config=Module required username="actor" password="${env:PASSWORD}";\n')
    environment = {"FRESHET_KAFKA_CONFIG": str(file)}

    assert read_settings(environment | {"PASSWORD": "s3cret"})["sasl.password"] == "s3cret"
    with pytest.raises(ValueError, match="refers to environment variable PASSWORD, which is not set"):
        read_settings(environment)


def test_resolves_references_in_nested_arguments_once():
    arguments = {"servers": [{"url": "https://${env:HOST}/"}], "retries": 3}
    resolved = resolve_references("env_args", arguments, {"HOST": "a\\1${env:HOST}"})
    assert resolved == {"servers": [{"url": "https://a\\1${env:HOST}/"}], "retries": 3}


def test_redacts_resolved_values_from_message():
    secret = "s3\\cret"
    message = f"{secret} was rejected, with kwargs { ({'key': secret}) }"
    redacted = redact_references(message, '{"key": "${env:KEY}"}', {"KEY": secret})
    assert redacted == "${env:KEY} was rejected, with kwargs {'key': '${env:KEY}'}"


def run_simulator(env, arguments, **variables):
    """Returns the first reply of a simulator that receives no request."""
    return subprocess.run(
        [sys.executable, "-m", "freshet.simulator", env, json.dumps(arguments), "{}"],
        cwd=Path(__file__).parent,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])} | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=True,
    ).stdout


def test_simulator_resolves_environment_arguments(tmp_path):
    run_simulator("environments:MatchCue", {"pid_file": "${env:PID_FILE}"}, PID_FILE=str(tmp_path / "pid"))
    assert (tmp_path / "pid").exists()


def test_simulator_error_shows_reference_instead_of_secret():
    reply = run_simulator("CartPole-v1", {"api_key": "${env:API_KEY}"}, API_KEY="s3cret")
    assert b"${env:API_KEY}" in reply
    assert b"s3cret" not in reply
