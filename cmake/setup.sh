# shellcheck shell=bash
# Installs what Weft needs. Sourced by scripts that run in the repository's root.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/weft
torch_version=$(sed -n 's/^set(WEFT_TORCH_VERSION \(.*\))$/\1/p' cmake/WeftTorch.cmake)

say() { printf '==> %s\n' "$*" >&2; }

fail() {
  say "$*"
  exit 1
}

# need_packages PURPOSE...: installs the missing system packages of those lines of packages.txt.
need_packages() {
  local wanted missing as_root=()
  mapfile -t wanted < <(awk -v purposes=" $* " 'index(purposes, " " $1 " ") { for (i = 2; i <= NF; ++i) print $i }' \
    cmake/packages.txt)
  if ! command -v apt-get >/dev/null; then
    say "This system has no apt-get, so it must already have its own versions of: ${wanted[*]}"
    return
  fi
  # A package may be installed under another name that provides this one.
  mapfile -t missing < <(printf '%s\n' "${wanted[@]}" |
    grep -vxFf <(dpkg-query -Wf '${db:Status-Status} ${Package} ${Provides}\n' | sed -n 's/^installed //p' | tr -s ', ' '\n'))
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "Weft needs system packages. Run as root: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  say "Installing system packages${as_root[*]:+ with sudo}: ${missing[*]}"
  "${as_root[@]}" apt-get update -qq >&2 || say "The package lists could not all be updated; trying those at hand."
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y -qq \
    --no-install-recommends "${missing[@]}" >&2
}

# pip_install NAME STAMP PIP_ARGUMENT...: fills $cache/NAME, unless it was filled under the same STAMP.
# The folder appears in one rename, so an install that was interrupted is never mistaken for a whole one.
pip_install() (
  local folder=$cache/$1 stamp=$2
  shift 2
  mkdir -p "$cache"
  exec 9>"$folder.lock"
  flock 9
  if [[ -d $folder && $(cat "$folder/.stamp" 2>/dev/null) == "$stamp" ]]; then return; fi
  say "Installing into $folder: $*"
  rm -rf "$folder.partial"
  mkdir -p "$folder.partial/tmp"
  # pip unpacks in TMPDIR first, and /tmp may be too small for torch.
  TMPDIR=$folder.partial/tmp python3 -m pip install --no-compile --disable-pip-version-check --no-warn-conflicts \
    --root-user-action=ignore --target "$folder.partial/new" "$@" >&2 ||
    fail "pip could not fill $folder. Check the network and the free disk space, then run this again."
  echo "$stamp" >"$folder.partial/new/.stamp"
  if [[ -e $folder ]]; then mv -T "$folder" "$folder.partial/old"; fi
  mv -T "$folder.partial/new" "$folder"
  rm -rf "$folder.partial"
)

need_torch() {
  [[ -f $cache/torch-$torch_version/torch/lib/libtorch_cpu.so ]] && return
  say "Weft uses the libraries of PyTorch's wheel, which takes about 5 GB with CUDA."
  # The last two hold CUDA headers that torch's own include, and that its wheel does not depend on.
  pip_install "torch-$torch_version" "$torch_version" "torch==$torch_version" nvidia-cuda-crt==13.0.88 \
    nvidia-cuda-cccl==13.0.85
}

# need_python_packages NAME REQUIREMENTS_FILE: the file lists every dependency, so none is resolved.
need_python_packages() {
  pip_install "$1" "$(python3 --version) $(cksum <"$2")" --no-deps -r "$2"
}
