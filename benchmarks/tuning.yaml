# A tile search. With an empty cache, from the checkout's root:
#   time XDG_CACHE_HOME=$(mktemp -d) gpuperf run sgemm 2048 --contender tiles --config benchmarks/tuning.yaml
contenders:
  - name: tiles
    operation: sgemm
    cuda: benchmarks/tiles.cu
    entry: tiles<BM, BN, BK, TM, TN>
    arguments: [a, b, c, n, k]
    plain: true
    layout: row
    parameters: {BM: [32, 64, 128, 256], BN: [32, 64, 128], BK: [8, 16, 32], TM: [2, 4, 8], TN: [2, 4, 8]}
    block: BM / TM * (BN / TN)
    grid: [n / BN, m / BM]
    requires:
      - 64 <= BM / TM * (BN / TN) <= 512 and (BM + 4 + BN) * BK * 4 <= 48 * 1024
      - m % BM == 0 and n % BN == 0 and k % BK == 0
