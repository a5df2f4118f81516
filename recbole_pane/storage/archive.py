"""The arrays of an .npz archive. No byte is interpreted before its checksum has held."""

import io
import zipfile
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

_CHUNK_BYTES = 2**20
_MOST_HEADER_BYTES = 2**12
_ENCRYPTED = 0x1


class Archive:
    """Hands out each array once, so that a file never takes more memory than its own size.

    Args:
        file: An open, seekable archive, as `numpy.savez` writes it.
    """

    def __init__(self, file: BinaryIO) -> None:
        self.n_bytes = file.seek(0, io.SEEK_END)
        self._zip = zipfile.ZipFile(file)
        members = self._zip.infolist()
        self._unread = {member.filename: member for member in members}
        if len(self._unread) < len(members):
            raise zipfile.BadZipFile("two members share a name")
        if sum(member.file_size for member in members) > self.n_bytes:
            raise zipfile.BadZipFile("the members are larger than the file")
        for member in members:
            if member.compress_type != zipfile.ZIP_STORED or member.flag_bits & _ENCRYPTED:
                raise zipfile.BadZipFile("a member is compressed or encrypted")

    def take(self, name: str) -> np.ndarray:
        """The array called `name`."""
        member = self._unread.pop(f"{name}.npy")
        content = np.empty(member.file_size, np.uint8)
        n_read = 0
        with self._zip.open(member) as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                content[n_read : n_read + len(chunk)] = np.frombuffer(chunk, np.uint8)
                n_read += len(chunk)
        if n_read != member.file_size:
            raise zipfile.BadZipFile("a member is cut short")
        return _as_array(content)

    def verify_the_rest(self) -> None:
        """Test the checksums of the arrays that were not taken."""
        for member in self._unread.values():
            with self._zip.open(member) as stream:
                while stream.read(_CHUNK_BYTES):
                    pass


def _as_array(content: np.ndarray) -> np.ndarray:
    """A view of the array in the bytes of an .npy file."""
    header = io.BytesIO(content[:_MOST_HEADER_BYTES].tobytes())
    if npy.read_magic(header) != (1, 0):
        raise ValueError("unknown array format")
    shape, is_fortran, dtype = npy.read_array_header_1_0(header)
    if dtype.hasobject or dtype.itemsize == 0:
        raise ValueError("not an array of plain values")
    values = content[header.tell() :].view(dtype)
    return values.reshape(shape, order="F" if is_fortran else "C")
