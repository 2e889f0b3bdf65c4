#pragma once

namespace prims {

// A barrier in shared memory whose arrival and wait are separate steps. It needs sm_90.
class Barrier {
 public:
  // One thread calls this, and the block synchronises, before any other use.
  __device__ void init(unsigned arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(address()), "r"(arrivals) : "memory");
  }

  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(address()) : "memory");
  }

  // Returns once everybody has arrived for this phase, counted from zero.
  __device__ void wait(unsigned phase) {
    unsigned done = 0;
    while (!done) {
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
          : "=r"(done)
          : "r"(address()), "r"(phase % 2)
          : "memory");
    }
  }

 private:
  __device__ unsigned address() { return __cvta_generic_to_shared(&state_); }

  unsigned long long state_;
};

}  // namespace prims
