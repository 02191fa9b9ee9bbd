import pytest

from freshet.kafka_clients import read_settings


def test_translates_java_properties_to_librdkafka(tmp_path):
    file = tmp_path / "client.properties"
    file.write_bytes(
        b'\xef\xbb\xbfsasl.mechanism = X\r\n# a=b\r\nsasl.jaas.config=M required \\\r\n  username="u" password="a=b";\r\n'
    )
    environment = {"FRESHET_KAFKA_CONFIG": str(file), "FRESHET_KAFKA_SASL_MECHANISM": "PLAIN"}
    assert read_settings(environment) == {
        "sasl.mechanism": "PLAIN",
        "sasl.username": "u",
        "sasl.password": "a=b",
    }


@pytest.mark.parametrize("quoted_password", ["'a; b=c'", '"a; b=c"', r'"a; b\=c"'])
def test_parses_password_with_any_quoting(tmp_path, quoted_password):
    (tmp_path / "client.properties").write_text(
        f"sasl.jaas.config=M required username=u password={quoted_password};"
    )
    settings = read_settings({"FRESHET_KAFKA_CONFIG": str(tmp_path / "client.properties")})
    assert settings == {"sasl.username": "u", "sasl.password": "a; b=c"}
