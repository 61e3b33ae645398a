"""Leaks a context through ctypes."""
import ctypes

cl = ctypes.CDLL("libOpenCL.so.1")


def make() -> None:
    cl.clCreateContextFromType(None, ctypes.c_uint64(2), None, None, None)  # here


make()
