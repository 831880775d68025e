#!/usr/bin/env bash
# Makes the bundle, unpacks it elsewhere, and trains with it on a torch that is also elsewhere.
# With WEFT_FULL_TESTS it runs all of check-gpu, on the CPU. Usage: bundle_test.sh BUILD_FOLDER TORCH_FOLDER
set -euo pipefail

source_folder=$(readlink -f "$(dirname "$0")/../..")
if ! command -v patchelf >/dev/null || [[ ! -f $source_folder/resources/examples/stamps/text.jsonl ]]; then
  echo "Skipped: a bundle needs the packages patchelf and tuxpaint-stamps-default."
  exit 77
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$source_folder/cmake/make_bundle.sh" "$1" "$work/made"
mkdir "$work/a node" "$work/site-packages"
tar -C "$work/a node" -xzf "$work/made/weft.tar.gz"
rm -r "$work/made"
bundle="$work/a node/weft"
ln -s "$2" "$work/site-packages/torch"
cd /
unset WEFT_TORCH_ROOT LD_LIBRARY_PATH
export XDG_CACHE_HOME=$work/cache PYTHONPATH=$work/site-packages

# refute MESSAGE PATTERN: fails if a line of the input matches.
refute() { if grep -E "$2"; then echo "FAILED: $1" && exit 1; fi; }
ldd "$bundle/bin/weft" | grep -vE 'lib(c|m|stdc\+\+|gcc_s)\.so' | grep -vF "$bundle/" |
  refute "weft loads libraries from outside the bundle" '=>'
patchelf --print-rpath "$bundle/libexec/weft-worker" | refute "the worker remembers the build machine" '(^|:)/'
cat "$bundle"/examples/stamps/*.jsonl | refute "the example reads files outside the bundle" '\["/'

message=$(WEFT_TORCH_ROOT=$work "$bundle/bin/weft-worker" 2>&1 || true)
[[ $message == *"There is no torch in $work"* ]] || { echo "FAILED: without torch it says: $message" && exit 1; }

"$bundle/bin/weft" train "$bundle/examples/stamps.toml" --set train.steps=2 -o "$work/run.weft"
"$bundle/bin/weft" record -o "$work/recorded.weft" -- python3 -c \
  'import ctypes, os; ctypes.CDLL(os.environ["WEFT_CAPTURE_LIBRARY"]).weftMark(b"bundled")'
[[ $("$bundle/bin/weft" query "$work/recorded.weft" 'SELECT name FROM spans') == *bundled ]]
# The rest of torch's wheel is needed only now, to run Python.
PYTHONPATH=$PYTHONPATH:$(dirname "$2")
if [[ -n ${WEFT_FULL_TESTS:-} ]]; then "$bundle/check-gpu" --device cpu; fi
