// The gate holds a stream until the host has issued the timed work, and reads the SM clock.
// One thread each. The state lives in host memory that is mapped to the device.

struct State {
  int open;     // set by the host
  int expired;  // set by the gate, if it gave up waiting
  float clock_before_mhz;
  float clock_after_mhz;
};

__device__ inline unsigned long long now_ns() {
  unsigned long long time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

// Counts cycles from one tick of the timer to a later one, since a tick can be 1 us long.
__device__ inline float clock_mhz() {
  const unsigned long long before = now_ns();
  unsigned long long first, last;
  while ((first = now_ns()) == before) {}
  const long long cycles = clock64();
  while ((last = now_ns()) < first + 30000) {}
  return 1e3f * float(clock64() - cycles) / float(last - first);
}

// It must release itself: the host may be blocked by the very work that waits behind it.
extern "C" __global__ void gate(volatile State *state, unsigned long long timeout_ns) {
  const unsigned long long deadline = now_ns() + timeout_ns;
  while (!state->open) {
    if (now_ns() > deadline) {
      state->expired = 1;
      break;
    }
  }
  state->clock_before_mhz = clock_mhz();
}

extern "C" __global__ void probe(volatile State *state) { state->clock_after_mhz = clock_mhz(); }
