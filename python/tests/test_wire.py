import json
import shutil

import numpy as np
import pytest
from helpers import PROJECT_ROOT

from freshet.chunks import ChunkBuilder, PendingStep
from freshet.spaces import Spaces
from freshet.wire import CHUNK, CREDIT, AvroCodec

SCHEMA_DIRECTORY = PROJECT_ROOT / "schemas/src/main/avro"
FIXTURE_DIRECTORY = PROJECT_ROOT / "testkit/src/test/resources/formats-v1"
V1_CHUNK = (PROJECT_ROOT / "schemas/src/test/resources/chunk-v1.avro").read_bytes()
V1_CREDIT = (FIXTURE_DIRECTORY / "credit.avro").read_bytes()


def create_evolved_codec(directory, name):
    """Copies the schemas to `directory`, and inserts a first field with a default into the current one."""
    shutil.copytree(SCHEMA_DIRECTORY, directory, dirs_exist_ok=True)
    file = directory / f"{name}.avsc"
    schema = json.loads(file.read_text("utf-8"))
    schema["fields"].insert(0, {"name": "priority", "type": "long", "default": 7})
    file.write_text(json.dumps(schema))
    return AvroCodec(name, directory)


def test_encoding_matches_java_fixtures():
    def pack_floats(*values):
        return [np.array(values, "<f4").tobytes()]

    chunks = []
    spaces = Spaces(
        {"observation": {"type": "array", "shape": [2]}, "action": {"type": "array", "shape": [1]}}
    )
    builder = ChunkBuilder("p", "a", "s", spaces, chunks.append)
    builder.add(PendingStep(pack_floats(0, 0), pack_floats(0.5), -1, 7), 1, pack_floats(1, 0), False, False)
    builder.add(PendingStep(pack_floats(1, 0), pack_floats(-1), -1, 7), 2, pack_floats(2, 0), True, False)
    assert [CHUNK.encode(chunk) for chunk in chunks] == [V1_CHUNK]
    assert [CHUNK.decode(V1_CHUNK)] == chunks
    assert CREDIT.decode(V1_CREDIT) == json.loads((FIXTURE_DIRECTORY / "records.json").read_text())["credit"]


@pytest.mark.parametrize(
    ("name", "v1_data"), [("chunk", V1_CHUNK), ("credit", V1_CREDIT)], ids=["chunk", "credit"]
)
def test_reads_released_records_after_field_is_added(tmp_path, name, v1_data):
    codec = create_evolved_codec(tmp_path, name)
    record = AvroCodec(name).decode(v1_data)

    assert codec.decode(v1_data) == record | {"priority": 7}
    assert codec.decode(codec.encode(record | {"priority": 1})) == record | {"priority": 1}
    with pytest.raises(ValueError, match=f"the {name} record is truncated or corrupt"):
        codec.decode(v1_data[:15])


def test_encodes_with_oldest_schema_unless_new_field_is_set(tmp_path):
    codec = create_evolved_codec(tmp_path, "credit")
    record = CREDIT.decode(V1_CREDIT)

    assert codec.encode(record) == codec.encode(record | {"priority": 7}) == CREDIT.encode(record)
    assert codec.encode(record | {"priority": 1})[:10] != V1_CREDIT[:10]


def test_encodes_with_current_schema_when_new_enum_symbol_is_used(tmp_path):
    shutil.copytree(SCHEMA_DIRECTORY, tmp_path, dirs_exist_ok=True)
    file = tmp_path / "chunk.avsc"
    file.write_text(file.read_text("utf-8").replace('"UINT8"', '"UINT8", "FLOAT16"'), "utf-8")
    codec, chunk = AvroCodec("chunk", tmp_path), CHUNK.decode(V1_CHUNK)
    assert codec.encode(chunk) == V1_CHUNK

    chunk["columns"][0]["type"] = "FLOAT16"
    assert codec.decode(codec.encode(chunk)) == chunk


def test_added_bytes_field_of_nested_record_defaults_to_bytes(tmp_path):
    shutil.copytree(SCHEMA_DIRECTORY, tmp_path, dirs_exist_ok=True)
    file = tmp_path / "chunk.avsc"
    schema = json.loads(file.read_text("utf-8"))
    schema["fields"][-1]["type"]["items"]["fields"].append(
        {"name": "mask", "type": "bytes", "default": "\u00ff"}
    )
    file.write_text(json.dumps(schema))
    codec = AvroCodec("chunk", tmp_path)

    chunk = codec.decode(V1_CHUNK)
    assert {column["mask"] for column in chunk["columns"]} == {b"\xff"}
    assert codec.encode(chunk) == V1_CHUNK


def test_reads_records_of_every_release(tmp_path):
    v2_data = create_evolved_codec(tmp_path, "credit").encode(CREDIT.decode(V1_CREDIT) | {"priority": 1})
    release_directory = tmp_path / "released/v1000"
    release_directory.mkdir()
    shutil.move(tmp_path / "credit.avsc", release_directory)
    shutil.copy(SCHEMA_DIRECTORY / "credit.avsc", tmp_path)

    codec = AvroCodec("credit", tmp_path)
    assert codec.decode(v2_data) == codec.decode(V1_CREDIT) == CREDIT.decode(V1_CREDIT)


def test_rejects_unknown_fingerprint_and_names_it(tmp_path):
    data = create_evolved_codec(tmp_path, "credit").encode(CREDIT.decode(V1_CREDIT) | {"priority": 1})
    message = (
        f"credit record has unknown schema fingerprint {data[2:10].hex()}; expected .*{V1_CREDIT[2:10].hex()}"
    )
    with pytest.raises(ValueError, match=message):
        CREDIT.decode(data)


@pytest.mark.parametrize(
    "data", [b"", V1_CREDIT[:9], b'{"policy": "cartpole"}'], ids=["empty", "truncated", "json"]
)
def test_rejects_data_without_single_object_header(data):
    with pytest.raises(ValueError, match="not in Avro's single-object encoding"):
        CREDIT.decode(data)
