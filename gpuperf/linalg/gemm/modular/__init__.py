"""FP64 products on INT8 tensor cores, by the Chinese remainder theorem (Ozaki scheme II)."""
