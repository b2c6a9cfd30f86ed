"""What Linux can take away from a thread, and from all that it starts: files and system calls.

Only the rights of Landlock's first version are used, so every kernel from 5.13 on acts alike.
What later versions added (truncation, ioctl, TCP, signals, sockets) the seccomp filter denies.
"""

import ctypes
import errno
import os
import signal
import struct
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")

# From linux/landlock.h, linux/prctl.h, linux/capability.h and seccomp.h.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF, _PATH_BENEATH = 444, 445, 446, 1
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _REMOVE_FILE, _MAKE_FILE = 1, 2, 4, 8, 32, 256
_ALL_RIGHTS, _RIGHTS_OF_FILES = (1 << 13) - 1, _EXECUTE | _WRITE_FILE | _READ_FILE
_SET_PDEATHSIG, _SET_NO_NEW_PRIVS = 1, 38
_CAPABILITIES_3, _DAC_OVERRIDE = 0x20080522, 2
_ALLOW, _KILL, _ERRNO = 0x7FFF0000, 0x80000000, 0x00050000
_AT_MOST, _EQUAL, _MASKED_EQUAL = 3, 4, 7
_GET_FLAGS = 3  # the last of fcntl's commands that concern no other process

# These act on the caller's own memory and descriptors, ask a question, or are Landlock's to judge.
_HARMLESS = """
    read readv pread64 write writev pwrite64 lseek close close_range dup dup2 dup3 ftruncate fsync
    stat lstat fstat newfstatat statx access faccessat faccessat2 readlink readlinkat getcwd
    creat getdents64 execve exit exit_group brk mmap munmap mremap mprotect madvise futex
    arch_prctl set_tid_address set_robust_list rseq rt_sigaction rt_sigprocmask rt_sigreturn
    rt_sigsuspend sigaltstack restart_syscall alarm setitimer pause nanosleep clock_nanosleep poll
    ppoll select pselect6 time gettimeofday clock_gettime clock_getres times getrusage getrlimit
    getpid gettid getuid geteuid getgid getegid getrandom uname sysinfo sched_getaffinity umask
    sched_yield
"""
_STARTING = "clone clone3 fork vfork"
_FOR_TOOLS = "wait4 waitid pipe pipe2 unlink unlinkat rename renameat"
_Test = tuple[int, int, int, int]  # an argument's position, a comparison and its two operands


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


@cache
def _seccomp() -> ctypes.CDLL:
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    return library


def _call(function: str, *arguments: int | bytes | ctypes.Array[ctypes.c_char]) -> int:
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    result: int = getattr(_libc(), function)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


@cache
def lack() -> str | None:
    """What this machine needs and does not have, with the remedy."""
    if sys.platform != "linux":
        return "that needs Linux. Grade them on Linux 5.13 or later, or in a virtual machine of it."
    try:
        _call("syscall", _CREATE_RULESET, 0, 0, 1)  # asks for the version
    except OSError:
        return (
            "that needs Landlock. Grade them on Linux 5.13 or later, with landlock among the "
            "modules in /sys/kernel/security/lsm. A container must allow its system calls."
        )
    try:
        _seccomp()
    except OSError:
        return "that needs libseccomp. Install it, as with `apt-get install libseccomp2`."
    return None


@contextmanager
def ruleset(readable: Iterable[Path], writable: Iterable[Path] = ()) -> Iterator[int]:
    """Each path stands for all that is under it. No folder, link or device can be made anywhere."""
    rules = _call("syscall", _CREATE_RULESET, struct.pack("Q", _ALL_RIGHTS), 8, 0)
    reading = _READ_FILE | _READ_DIR | _EXECUTE
    writing = _READ_FILE | _READ_DIR | _WRITE_FILE | _MAKE_FILE | _REMOVE_FILE
    try:
        for paths, rights in ((readable, reading), (writable, writing)):
            for path in paths:
                with suppress(FileNotFoundError, PermissionError):
                    _grant(rules, path, rights if path.is_dir() else rights & _RIGHTS_OF_FILES)
        yield rules
    finally:
        os.close(rules)


def _grant(rules: int, path: Path, rights: int) -> None:
    place = os.open(path, os.O_PATH)
    try:
        _call("syscall", _ADD_RULE, rules, _PATH_BENEATH, struct.pack("=Qi", rights, place), 0)
    finally:
        os.close(place)


def keep_to(rules: int) -> None:
    """For the rest of the calling thread's life."""
    _call("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call("syscall", _RESTRICT_SELF, rules, 0)


def reading_only(readable: Iterable[Path], function: Callable[[], Result]) -> Result:
    """Call a library in a thread of its own, which can open no other file."""
    with ruleset(readable) as rules, ThreadPoolExecutor(1) as thread:
        thread.submit(keep_to, rules).result()
        return thread.submit(function).result()


def drop_privileges() -> None:
    """Root keeps only its way past the modes of files, which does not lead past Landlock."""
    header, sets = struct.pack("Ii", _CAPABILITIES_3, 0), ctypes.create_string_buffer(24)
    _call("capget", header, sets)
    kept = struct.unpack_from("I", sets)[0] & _DAC_OVERRIDE
    _call("capset", header, struct.pack("6I", kept, kept, 0, 0, 0, 0))
    _call("prctl", _SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def filter_calls(is_a_tool: bool) -> None:
    """Any call that is not listed fails. Only a tool may start a process; another gets SIGSYS."""
    library = _seccomp()
    context = ctypes.c_void_p(library.seccomp_init(_ERRNO | errno.ENOSYS))

    def add(names: str, *tests: _Test, action: int = _ALLOW) -> None:
        packed = b"".join(struct.pack("IIQQ", *test) for test in tests)
        for name in names.split():
            # One that this processor or this library does not know is left to fail.
            if (number := library.seccomp_syscall_resolve_name(name.encode())) >= 0:
                verdict = ctypes.c_uint32(action)
                if code := library.seccomp_rule_add_array(
                    context, verdict, number, len(tests), packed
                ):
                    raise OSError(-code, name)

    add(_HARMLESS)
    add(_STARTING, action=_ALLOW if is_a_tool else _KILL)
    add(_FOR_TOOLS if is_a_tool else "")
    add("fcntl", (1, _AT_MOST, _GET_FLAGS, 0))
    add("prlimit64", (0, _EQUAL, 0, 0), (2, _EQUAL, 0, 0))  # to read its own
    for fatal in (signal.SIGABRT, signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE):
        add("kill", (0, _EQUAL, os.getpid(), 0), (1, _EQUAL, fatal, 0))
        add("tgkill", (0, _EQUAL, os.getpid(), 0), (2, _EQUAL, fatal, 0))
    # O_TRUNC would empty a file that is only read, and a file with no name could not be counted.
    nameless = os.O_TMPFILE & ~os.O_DIRECTORY
    ways = ((os.O_TRUNC, 0), (os.O_ACCMODE, os.O_WRONLY), (os.O_ACCMODE, os.O_RDWR))
    for mask, value in ways:
        add("open", (1, _MASKED_EQUAL, mask | nameless, value))
        add("openat", (2, _MASKED_EQUAL, mask | nameless, value))
    if code := library.seccomp_load(context):
        raise OSError(-code, "seccomp")
