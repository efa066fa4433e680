"""The container of a model: a zip of one JSON document and plain arrays. See docs/formats.md."""

import hashlib
import io
import json
import math
import re
import struct
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from morphodx.runtime.cache import Arrays
from morphodx.runtime.errors import MorphodxError
from morphodx.study.model_fields import check_plain, field

FORMAT, VERSION = "morphodx-model", 1
MAX_BYTES = 256 * 2**20
RAW_T1, ALIGNED_T1, GREY_MAP = "raw-t1", "aligned-t1", "grey-matter-map"  # the kinds of input

_LIMIT = f"{MAX_BYTES // 2**20} MiB"
_DOCUMENT = "model.json"
_MAX_DOCUMENT_BYTES = 2**20
_MAX_MEMBERS = 200
_CHECKSUM_MARK, _CHECKSUM_BYTES = b"sha256:", 64
_MEMBER_MARK, _DIRECTORY_MARK = b"PK\x03\x04", b"PK\x01\x02"
_NPY_START = b"\x93NUMPY\x01\x00"
# Matched and never evaluated, so an array can only be numbers.
_NPY_HEADER = re.compile(
    rb"\{'descr': '(<f[248]|<[iu][248]|\|[iub]1)', 'fortran_order': False, "
    rb"'shape': \(((?:\d{1,9},? ?){0,6})\), \} *\n"
)
_ZIP_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, struct.error, EOFError, OverflowError),
    *(NotImplementedError, RuntimeError, KeyError),
)


class NewerFormat(ValueError):
    """Only a later release can read it."""


def pack(document: Mapping[str, Any], arrays: Arrays) -> bytes:
    """Return the file. It holds no time or owner, so equal models give equal bytes."""
    text = json.dumps({"format": FORMAT, "version": VERSION, **document}, indent=1, allow_nan=False)
    members = {f"{name}.npy": _npy(array) for name, array in arrays.items()}
    return sealed({_DOCUMENT: text.encode(), **members})


def sealed(members: Mapping[str, bytes]) -> bytes:
    """Return a zip whose comment ends with the checksum of every byte before it."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            member = zipfile.ZipInfo(name)
            member.create_system, member.external_attr = 3, 0o644 << 16
            archive.writestr(member, content)
        archive.comment = _CHECKSUM_MARK + bytes(_CHECKSUM_BYTES)
    body = stream.getvalue()[:-_CHECKSUM_BYTES]
    return body + _checksum(body)


def read_bytes(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise MorphodxError(
                f"There is no model file {path}. Give the model.morphodx that `morphodx run` wrote."
            )
        if path.stat().st_size > MAX_BYTES:
            raise MorphodxError(f"{path} is too large: the limit for a model is {_LIMIT}.")
        return path.read_bytes()
    except OSError as error:
        raise MorphodxError(f"{path} cannot be opened: {error.strerror}.") from error


def unpack(content: bytes) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """Return the document and the arrays, or raise `ValueError`. Nothing is inflated or run."""
    if len(content) > MAX_BYTES:
        raise ValueError(f"it is over {_LIMIT}, the limit for a model")
    if not content.startswith(_MEMBER_MARK):
        raise ValueError("it is not a morphodx model")
    is_whole = _checksum(memoryview(content)[:-_CHECKSUM_BYTES]) == content[-_CHECKSUM_BYTES:]
    damaged = ValueError("it is cut short or altered: its checksum does not match")
    # Opening a zip costs time and memory for each entry.
    if content.count(_DIRECTORY_MARK) > _MAX_MEMBERS:
        raise ValueError(f"it has over {_MAX_MEMBERS} members")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            # First, since a newer format may be sealed in another way.
            document = _document(archive)
            if not is_whole:
                raise damaged
            check_plain(document)
            return document, _arrays(archive, len(content))
    except _ZIP_ERRORS as error:
        raise (ValueError("its zip archive is broken") if is_whole else damaged) from error


def _checksum(body: bytes | memoryview) -> bytes:
    return hashlib.sha256(body).hexdigest().encode()


def _document(archive: zipfile.ZipFile) -> dict[str, Any]:
    if _DOCUMENT not in archive.namelist():
        raise ValueError(f"it has no {_DOCUMENT}, so it is altered or not a morphodx model")
    if archive.getinfo(_DOCUMENT).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"its {_DOCUMENT} is compressed")
    with archive.open(_DOCUMENT) as stream:
        text = stream.read(_MAX_DOCUMENT_BYTES + 1)
    if len(text) > _MAX_DOCUMENT_BYTES:
        raise ValueError(f"its {_DOCUMENT} is over the limit of {_MAX_DOCUMENT_BYTES:,} bytes")
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"its {_DOCUMENT} is not valid JSON") from error
    if field(document, "format", str) != FORMAT or field(document, "version", int) < 1:
        raise ValueError("it is not a morphodx model")
    if document["version"] > VERSION:
        raise NewerFormat(
            f"it has format version {str(document['version'])[:9]}, which is newer than this "
            f"release's {VERSION}"
        )
    return dict(document)


def _arrays(archive: zipfile.ZipFile, file_bytes: int) -> dict[str, NDArray[Any]]:
    members = [member for member in archive.infolist() if member.filename != _DOCUMENT]
    if any(
        m.compress_type != zipfile.ZIP_STORED or m.file_size != m.compress_size for m in members
    ):
        raise ValueError("it has compressed members")
    if sum(member.file_size for member in members) > file_bytes:
        raise ValueError("its members overlap")
    return {m.filename.removesuffix(".npy"): _array(archive.read(m), m.filename) for m in members}


def _npy(array: NDArray[Any]) -> bytes:
    stream = io.BytesIO()
    plain = np.asarray(array, array.dtype.newbyteorder("<"), order="C")
    np.lib.format.write_array(stream, plain, (1, 0), allow_pickle=False)
    return stream.getvalue()


def _array(content: bytes, name: str) -> NDArray[Any]:
    header_at = len(_NPY_START) + 2
    data_at = header_at + int.from_bytes(content[len(_NPY_START) : header_at], "little")
    header = _NPY_HEADER.fullmatch(content[header_at:data_at][:256])
    if not (content.startswith(_NPY_START) and header):
        raise ValueError(f"its member {name[:60]!r} is not a plain array of numbers")
    dtype, shape = np.dtype(header[1].decode()), [int(n) for n in re.findall(rb"\d+", header[2])]
    if math.prod(shape) * dtype.itemsize != len(content) - data_at:
        raise ValueError(f"its array {name[:60]!r} is not of the size that it claims")
    return np.frombuffer(content, dtype, offset=data_at).reshape(shape)
