# shellcheck shell=bash
# Sourced by the scripts beside it: what they need from Debian 12, and how to get it.

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

need() {
    local package missing=()
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ! command -v apt-get >/dev/null; then
        echo "no apt-get here; assuming that you have the equivalents of: ${missing[*]}" >&2
        return 0
    fi
    echo "Installing ${missing[*]}" >&2
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

# unpack PACKAGE DIRECTORY, for what must not be installed: a kernel, or a server that would start.
unpack() {
    local scratch
    scratch=$(mktemp -d)
    (cd "$scratch" && apt-get download -qq "$1" 2>/dev/null) ||
        { as_root apt-get update -qq && (cd "$scratch" && apt-get download -qq "$1"); }
    mkdir -p "$2"
    dpkg -x "$scratch"/*.deb "$2"
    rm -r "$scratch"
}

need_to_build() {
    need gcc libc6-dev make cmake pkg-config libelf-dev libdw-dev libbpf-dev libcapstone-dev \
        libzydis-dev libjansson-dev zlib1g-dev libzstd-dev libmd-dev g++ clang-22 bpftool "$@"
}

# build DIRECTORY [CMAKE OPTION...], from the top of the tree.
build() {
    cmake -B "$@" --log-level=WARNING >/dev/null
    cmake --build "$1" --parallel "$(nproc)" >/dev/null
}
