// What split.cu writes and split_gemm.cu reads.
//
// Each line of a factor is scaled by a power of four that puts its largest element in
// [2^13, 2^15), and is held as halves.
#pragma once

#include "halves.cuh"

constexpr int kTile = 128;   // lines
constexpr int kChunk = 64;   // of k; a factor is padded with zeros to whole tiles and chunks
constexpr int kPanelDepth = 32;

// A tile's lines over 32 of k, in the form that wgmma reads, so that TMA needs no tensor map.
struct Panel {
  uint4 high[4][kTile], low[4][kTile];  // [k / 8][seat], eight FP16 numbers each
};

// wgmma gives a thread two neighbouring seats of every eight. Seated so, those are four
// neighbouring lines of every sixteen, which it can store at once.
__device__ constexpr int seat_of(int i) { return i & ~14 | (i & 2) << 2 | (i & 12) >> 1; }
__device__ constexpr int line_at(int i) { return i & ~14 | (i & 8) >> 2 | (i & 6) << 1; }

struct SplitFactor {
  Panel *panels;  // [tile][k / 32]
  float *roots;   // [line]; the square root of what undoes its scaling, which always fits FP32
};

// How often the worst line of A ([0]) and of B ([1]) has a scaled element that is
struct Census {
  unsigned lost[2];   // not zero but under kLeastHeld; a line with Inf or NaN counts kHopeless
  unsigned small[2];  // under kSmall
  unsigned readers;   // blocks that have seen these; the last one zeroes the census
  unsigned held;      // the verdict, which tells the FP32 kernel that it is not needed
};
constexpr float kLeastHeld = 0x1p-14f, kSmall = 16.0f;
constexpr unsigned kHopeless = ~0u;

// A lost element costs a dot product under 2^-19. A term with no small element adds at least
// 2^8 to that product's |A||B|. So while there are as many such terms as lost elements, all
// that is lost is under 2^-27 |A||B|, an eighth of one FP32 rounding, in every element of C.
__device__ inline bool split_holds(uint4 census, int k) {
  const long long lost = (long long)census.x + census.y;
  return lost == 0 || lost <= (long long)k - census.z - census.w;
}
