"""From saving a small kernel until `gpuperf run --watch` has shown its row. Prints CSV."""

import subprocess
import sys
import tempfile
import time
import uuid
from itertools import takewhile
from pathlib import Path

SAVES = 5
# The name makes each save a kernel that no cache holds.
KERNEL = """
__global__ void sgemm_%s(int m, int n, int k, float alpha, const float *a, int lda,
                         const float *b, int ldb, float beta, float *c, int ldc) {
  const int i = blockIdx.x * 16 + threadIdx.x, j = blockIdx.y * 16 + threadIdx.y;
  float sum = 0;
  for (int p = 0; p < k; ++p) sum += %s a[i + p * lda] * b[p + j * ldb];
  c[i + j * ldc] = alpha * sum + (beta ? beta * c[i + j * ldc] : 0);
}
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "mine.cu")

        def save(is_right: bool) -> float:
            file.write_text(KERNEL % (uuid.uuid4().hex, "" if is_right else "-"))
            return time.perf_counter()

        save(True)
        command = [sys.executable, "-m", "gpuperf", "run", "sgemm", "1024", "--watch"]
        command += ["--contender", "mine.cu", "--with", "block=16,16", "--with", "grid=m/16,n/16"]
        with subprocess.Popen(
            command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as watching:

            def shown() -> str:
                return "".join(takewhile(lambda x: "Watching" not in x, watching.stdout or ()))

            try:
                shown()
                print("status,time_s")
                for is_right in [False, *[True] * SAVES]:
                    time.sleep(1)
                    saved = save(is_right)
                    text = shown()
                    if text.count(" ok ") != 1 + is_right or ("WRONG" in text) == is_right:
                        sys.exit(text)
                    print(f"{'ok' if is_right else 'wrong'},{time.perf_counter() - saved:.3f}")
            finally:
                watching.kill()


if __name__ == "__main__":
    main()
