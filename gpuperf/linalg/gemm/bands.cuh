// Tiles are numbered across C in bands, so that those of one round share their inputs in the L2.
#pragma once

// The tile's row (x) and column (y) among the tiles, for bands of `band` rows.
template <typename Index>
__device__ inline int2 place_in_bands(Index tile, Index down, Index across, Index band) {
  const Index top = tile / (band * across) * band, within = tile - top * across;
  const Index rows = min(band, down - top);
  return {int(top + within % rows), int(within / rows)};
}
