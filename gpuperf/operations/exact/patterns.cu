// One pass of a memory test: check each word against one pattern, and write another.
// A word follows from its index, so no two are alike and a fault in an address line shows.
// It is limited by the memory's bandwidth.
#include "common.cuh"

// As in patterns.py.
struct Pattern {
  Word key, mask;
};

// Without a tally it only writes.
__global__ void __launch_bounds__(256)
    rewrite(Word *words, Word count, Pattern before, Pattern after, Tally *tally) {
  for (Word i = first_index(); i < count; i += index_step()) {
    if (tally) {
      const Word found = words[i], expected = mixed(before.key + i) ^ before.mask;
      if (found != expected) note(tally, i, found, expected);
    }
    words[i] = mixed(after.key + i) ^ after.mask;
  }
}
