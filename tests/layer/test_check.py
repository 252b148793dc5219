"""`spirkit exec --check`, on a host that knows nothing of it."""

import re
import signal
import subprocess
import sys

import pytest
from support import need_clang

pytestmark = pytest.mark.also_on("pocl7", "pocl3")
# rusticl ends the process on assembly.
HOST = """
import os, sys, time, numpy as np, pyopencl as cl
context = cl.create_some_context(False)
queue = cl.CommandQueue(context)
hidden = 'kernel void hidden(global int *a) { __asm__ volatile(""); *a = 1; }'
program = cl.Program(context, '''kernel void k(global int *a, local int *t, int by) {
    t[get_local_id(0)] = 7;
    barrier(CLK_LOCAL_MEM_FENCE);
    a[get_global_id(0) + by] = t[0];
}''' + hidden * (queue.device.platform.name != 'rusticl')).build()
data = np.zeros(8, np.int32)
buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=data)
kernel = program.k
for _ in range(3):
    kernel(queue, (8,), (4,), buffer, cl.LocalMemory(16), np.int32(sys.argv[1]))
cl.enqueue_copy(queue, data, buffer)
print(*data, flush=True)
exec(sys.argv[2])
"""


@pytest.fixture
def checked(bare, context, tmp_path):
    need_clang()
    return bare.having(XDG_CACHE_HOME=str(tmp_path)).layered("--check")


def test_a_right_program_is_left_in_peace(checked):
    done = checked.passes(sys.executable, "-W", "ignore", "-c", HOST, 0, "")
    assert (done.stdout, done.stderr) == (b"7 7 7 7 7 7 7 7\n", b"")


@pytest.mark.parametrize(
    ("ending", "status"),
    [("", 1), ("os._exit(0)", 1), ("sys.exit(3)", 3), ("os.abort()", -signal.SIGABRT)],
)
def test_a_mistake_is_told_once_however_the_host_ends(checked, ending, status):
    done = checked.run(sys.executable, "-c", HOST, 2, ending)
    assert (done.returncode, done.stdout) == (status, b"0 0 7 7 7 7 7 7\n")
    (found,) = re.findall(r"spirkit: kernel .*\n.*\n.*\n.*", done.stderr.decode())
    assert re.fullmatch(
        r"spirkit: kernel 'k': the index [89] is outside a length of 8, in a write of 4 bytes at "
        r"offset 3[26] of 'a', which has 32 bytes\n  at <source>:4:30\n"
        r"    a\[get_global_id\(0\) \+ by\] = t\[0\];\n  first in work-item \([67], 0, 0\); count: 2",
        found,
    )


@pytest.mark.once
def test_a_script_fails_for_the_mistake_of_a_program_in_it(checked):
    script = '"$0" -c "$1" 100000000 ""; echo went on'
    done = checked.run("sh", "-c", script, sys.executable, HOST)
    assert (done.returncode, done.stdout) == (1, b"0 0 0 0 0 0 0 0\nwent on\n")
    assert done.stderr.endswith(b"spirkit: --check has found 1 mistake\n")


@pytest.mark.once
def test_a_binary_that_an_unchecked_run_has_kept_does_not_hide_the_lines(checked):
    checked.layered().passes(sys.executable, "-c", HOST, 0, "")
    for _ in range(2):
        assert b"at <source>:4:30" in checked.run(sys.executable, "-c", HOST, 2, "").stderr


@pytest.mark.once
@pytest.mark.needs("assembly")
def test_a_kernel_that_only_the_driver_can_build_is_named_once(checked):
    ending = "hidden = program.hidden; [hidden(queue, (1,), None, buffer).wait() for _ in 'ab']"
    said = checked.passes(sys.executable, "-c", HOST, 0, ending).stderr
    assert said.count(b"kernel 'hidden' is not checked") == 1


@pytest.mark.once
def test_a_launch_that_takes_all_local_memory_is_left_to_the_driver(checked):
    whole = "cl.LocalMemory(context.devices[0].local_mem_size)"
    ending = f"kernel(queue, (8,), (4,), buffer, {whole}, np.int32(0)).wait()"
    said = checked.passes(sys.executable, "-c", HOST, 0, ending).stderr
    assert b"kernel 'k' is not checked: its local memory leaves no room" in said


@pytest.mark.once
def test_a_signal_reaches_the_program(checked):
    command = checked.command("sh", "-c", "trap 'exit 5' TERM; echo; while :; do sleep 0.1; done")
    with subprocess.Popen(command, env=checked.variables, stdout=subprocess.PIPE) as running:
        running.stdout.readline()
        running.terminate()
        assert running.wait(60) == 5
