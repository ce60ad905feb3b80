# SPDX-License-Identifier: BSD-3-Clause
"""The row for a numpy.memmap whose file is written anew between its uses."""

import ctypes
import importlib
import tempfile

LENGTH, ROUNDS, SENDS = 256 << 10, 5, 3

numpy = importlib.import_module("numpy")  # mypy need not find it
column = ctypes.CDLL("libcolumn.so", ctypes.RTLD_GLOBAL)
column.compare_use.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]

column.compare_open()
with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
    array = numpy.memmap(file.name, mode="w+", shape=LENGTH)
    for value in range(ROUNDS):
        numpy.full(LENGTH, value, array.dtype).tofile(file.name)
        column.compare_use(array.ctypes.data, LENGTH, SENDS)
column.compare_end_row(b"a numpy.memmap whose file is rewritten")
column.compare_close()
