"""Write and read the members of a ZIP archive, with a limit on how far they expand."""

import io
import zipfile
from collections.abc import Collection, Mapping

from imbauto.errors import ImbAutoError
from imbauto.storage.array_buffers import COMPRESSION_LEVEL

# An archive's members may total this many times its size. Models are far below it.
MAX_EXPANSION_RATIO = 50
# Python cannot bound the output of one call for the other methods.
READABLE_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


def write_members(members: Mapping[str, bytes], compressed_names: Collection[str] = ()) -> bytes:
    """Return an archive that `read_members` accepts: uncompressed, if it would expand too far."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            method = zipfile.ZIP_DEFLATED if name in compressed_names else zipfile.ZIP_STORED
            # ZipInfo has a constant date. A name would use SOURCE_DATE_EPOCH, invalid before 1980.
            archive.writestr(zipfile.ZipInfo(name), content, method, COMPRESSION_LEVEL)
    if sum(map(len, members.values())) > MAX_EXPANSION_RATIO * buffer.tell():
        return write_members(members)
    return buffer.getvalue()


def read_members(content: bytes, max_ratio: int = MAX_EXPANSION_RATIO) -> dict[str, bytes]:
    """Return each member's bytes, by name. Raise before decompressing an oversized archive."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        total_size = sum(member.file_size for member in archive.infolist())
        if total_size > max_ratio * len(content):
            raise ImbAutoError(
                f"The archive must expand to at most {max_ratio * len(content):,} bytes; got "
                f"{len(content):,} bytes that expand to {total_size:,}."
            )
        return {member.filename: _read_member(archive, member) for member in archive.infolist()}


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if member.compress_type not in READABLE_METHODS:
        raise ImbAutoError(
            f"{member.filename} has ZIP compression method {member.compress_type}; expected "
            "stored or deflated."
        )
    with archive.open(member) as file:
        # Without a size, a member whose header understates it would be decompressed in full.
        return file.read(member.file_size + 1)
