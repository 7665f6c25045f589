// A ring of stages in shared memory, which one thread of each block of a cluster fills by TMA, and
// which all of the cluster's multiplying warps must drain before it is filled again.
#pragma once

#include "hopper.cuh"

// A position in the ring, whose barriers lie after it. A stage has a part of A, then one of B.
template <int Cluster, int Stages, int BytesOfA, int BytesOfB>
struct RingCursor {
  static constexpr int kStageBytes = BytesOfA + BytesOfB;

  unsigned ring, stage = 0, parity = 0;

  __device__ unsigned a() const { return ring + stage * kStageBytes; }
  __device__ unsigned b() const { return a() + BytesOfA; }
  __device__ Barrier filled() const { return {ring + Stages * kStageBytes + stage * 8}; }
  __device__ Barrier drained() const { return {filled().address + Stages * 8}; }

  // Returns where it was.
  __device__ RingCursor step() {
    const RingCursor before = *this;
    if (++stage == Stages) stage = 0, parity ^= 1;
    return before;
  }

  // By every thread of the cluster, at the start.
  __device__ void open(int multiplying_warps) const {
    if (threadIdx.x < Stages) {
      const RingCursor each{ring, threadIdx.x};
      each.filled().init(1);
      each.drained().init(Cluster * multiplying_warps);
      publish_barriers();
    }
    cluster_arrive_relaxed();
    cluster_wait();
  }

  // And at the end, since a block must outlive its peers' signals to it.
  __device__ void close() const {
    cluster_arrive_relaxed();
    cluster_wait();
  }

  // The blocks have the same B, and each reads a share of it for all.
  __device__ void fill(const void *from_a, const void *from_b) const {
    const int share_bytes = BytesOfB / Cluster, share = blockIdx.x % Cluster * share_bytes;
    drained().wait(parity ^ 1);
    arrive_expecting(filled(), kStageBytes);
    copy_bulk(a(), from_a, BytesOfA, filled());
    multicast_bulk(b() + share, (const char *)from_b + share, share_bytes, filled(),
                   (1 << Cluster) - 1);
  }

  // By a whole warp.
  __device__ void release() const {
    if (threadIdx.x % 32 < Cluster) arrive_in_block(drained(), threadIdx.x % 32);
  }
};
