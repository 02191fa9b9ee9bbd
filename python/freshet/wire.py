"""Avro single-object encoding, using the schema files that the Java job is built from."""

import contextlib
import copy
import io
import json
from importlib import resources
from importlib.resources.abc import Traversable
from typing import Any, cast

import fastavro
from fastavro.read import SchemaResolutionError
from fastavro.schema import fingerprint, to_parsing_canonical_form
from fastavro.types import Schema

Record = dict[str, Any]

_MARKER = b"\xc3\x01"
_HEADER_BYTES = len(_MARKER) + 8
_SCHEMA_DIRECTORY = resources.files("freshet") / "avro"


class AvroCodec:
    """Encodes and decodes one record type, using its current schema and every released one.

    Args:
        name: Name of the schema file, without `.avsc`.
        schema_directory: Contains the current schemas, and each release's under `released/v<N>/`.
    """

    def __init__(self, name: str, schema_directory: Traversable = _SCHEMA_DIRECTORY) -> None:
        self._name = name
        self.schema = _read_schema(schema_directory / f"{name}.avsc")
        self._header = _compute_header(self.schema)
        self._current_schema = _with_bytes_defaults(self.schema)
        releases = [entry for entry in (schema_directory / "released").iterdir() if entry.is_dir()]
        releases.sort(key=lambda release: int(release.name.removeprefix("v")))
        released_files = [release / f"{name}.avsc" for release in releases]
        released_schemas = [_read_schema(file) for file in released_files if file.is_file()]
        # By header, from oldest to newest.
        self._superseded_schemas = {_compute_header(schema): schema for schema in released_schemas}
        self._superseded_schemas.pop(self._header, None)
        self._writer_schemas = self._superseded_schemas | {self._header: self.schema}

    def encode(self, record: Record) -> bytes:
        """Encodes `record` with the oldest schema that represents it without loss, so older jobs can read it."""
        data = _write_record(self._header, self._current_schema, record)
        for header, schema in self._superseded_schemas.items():
            # fastavro raises one of these if the schema lacks a field, enum symbol or union branch.
            with contextlib.suppress(ValueError, TypeError):
                candidate = _write_record(header, schema, record)
                if _write_record(self._header, self._current_schema, self.decode(candidate)) == data:
                    return candidate
        return data

    def decode(self, data: bytes) -> Record:
        """Decodes `data`, resolving its writer schema against the current schema.

        Raises:
            ValueError: The schema fingerprint is unknown, or `data` is truncated or corrupt.
        """
        source = io.BytesIO(data)
        header = source.read(_HEADER_BYTES)
        writer_schema = self._writer_schemas.get(header)
        if writer_schema is None:
            raise self._create_header_error(header)
        # Schema resolution is slower than plain decoding, so it is skipped for the current schema.
        reader_schema = None if writer_schema is self.schema else self._current_schema
        try:
            return cast(Record, fastavro.schemaless_reader(source, writer_schema, reader_schema))
        except (EOFError, IndexError, SchemaResolutionError) as error:
            raise ValueError(f"the {self._name} record is truncated or corrupt ({error!r})") from error

    def _create_header_error(self, header: bytes) -> ValueError:
        if len(header) < _HEADER_BYTES or not header.startswith(_MARKER):
            return ValueError(f"the {self._name} record is not in Avro's single-object encoding")
        known = ", ".join(known_header.removeprefix(_MARKER).hex() for known_header in self._writer_schemas)
        return ValueError(
            f"the {self._name} record has unknown schema fingerprint {header.removeprefix(_MARKER).hex()};"
            f" expected one of: {known}; upgrade the freshet package to the job's version"
        )


def _write_record(header: bytes, schema: Schema, record: Record) -> bytes:
    output = io.BytesIO()
    output.write(header)
    fastavro.schemaless_writer(output, schema, record)
    return output.getvalue()


def _read_schema(file: Traversable) -> Schema:
    return fastavro.parse_schema(json.loads(file.read_text("utf-8")))


def _with_bytes_defaults(schema: Schema) -> Schema:
    """Returns a copy whose `bytes` fields have bytes as defaults. fastavro would return the JSON strings."""
    result = copy.deepcopy(cast(dict[str, Any], schema))
    for named_type in [result, *result["__named_schemas"].values()]:
        for field in named_type.get("fields", []):
            if field["type"] == "bytes" and isinstance(field.get("default"), str):
                field["default"] = field["default"].encode("latin-1")
    return result


def _compute_header(schema: Schema) -> bytes:
    return _MARKER + bytes.fromhex(fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO"))


CHUNK = AvroCodec("chunk")
CREDIT = AvroCodec("credit")
REQUEST = AvroCodec("inference-request")
REPLY = AvroCodec("inference-reply")
