"""The simulator's speed and peak memory on the naive 2D kernel: python -m tools.simulator_speed"""

import threading
import time

import psutil

from halolab import lab

peak = 0


def watch_memory():
    global peak
    while True:
        peak = max(peak, psutil.Process().memory_info().rss)
        time.sleep(0.02)


threading.Thread(target=watch_memory, daemon=True).start()
plan = lab.plan("2d/basic.cu", lab.Image(1024, 1024, radius=2))
instructions, inputs = plan.profile().thread_instructions, plan.problem.random_inputs()
seconds = []
for _ in range(3):
    began = time.process_time()
    plan.run(*inputs, backend="sim")
    seconds.append(time.process_time() - began)
print(f"{instructions / min(seconds) / 1e6:.0f} million thread-instructions a second")

plan = lab.plan("2d/basic.cu", lab.Image(5760, 5760, radius=0))
plan.run(*plan.problem.random_inputs(), backend="sim")
print(f"{peak / 2**20:.0f} MB at most, with the largest grid and arrays that are allowed")
