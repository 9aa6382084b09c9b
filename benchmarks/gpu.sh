#!/usr/bin/env bash
# Everything that needs a GPU, in pieces of under ten minutes. Run it again to go on.
#
#   benchmarks/gpu.sh check          the kernels against their twins, and every command on the GPU
#   benchmarks/gpu.sh speed          DGCNN against the plain formulation
#   benchmarks/gpu.sh train [FILE]   nine more minutes of DGCNN under the paper's recipe
set -euo pipefail
cd "$(dirname "$0")/.."
python -c 'import sys, torch; sys.exit(None if torch.cuda.is_available() else "error: torch sees no GPU")'

case "${1:-}" in
check) python -m pytest -q -n 4 -k "triton or on_the_gpu" tests/influence tests/pointcloud tests/test_gpu.py ;;
speed) python -m benchmarks.speed.dgcnn --device cuda --batch 64 ;;
train)
    out=${2:-runs/dgcnn-paper.safetensors}
    [ -e "$out" ] && { echo "$out is finished."; exit; }
    timeout 540 python -m focuskit refocus-train --arch dgcnn --data modelnet40 --recipe paper --out "$out" --resume ||
        { [ $? = 124 ] && echo "Stopped after nine minutes; run it again to go on."; }
    ;;
*) echo "usage: $0 check|speed|train [FILE]" >&2; exit 2 ;;
esac
