// Hopper's barriers in shared memory, which count both arrivals and the bytes of copies.
#pragma once
#include "instructions.cuh"

struct Barrier {
  unsigned long long state;

  __device__ void expect(int arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals) : "memory");
  }

  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }

  __device__ void arrive_when_copied() {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(shared_address(this)) : "memory");
  }

  // Has the copy engine move a run of units, and the round lasts until they are there.
  __device__ void include_copy(Unit* to, const Unit* from, int units) {
    const unsigned barrier = shared_address(this), bytes = units * sizeof(Unit);
    asm volatile("mbarrier.expect_tx.shared.b64 [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                 ::"r"(shared_address(to)), "l"(from), "r"(bytes), "r"(barrier) : "memory");
  }

  __device__ void await(unsigned round) {
    asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1; @!done bra again; }"
                 ::"r"(shared_address(this)), "r"(round % 2) : "memory");
  }
};
