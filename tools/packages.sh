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

# unpack_missing DIRECTORY PACKAGE...: all that installing them here would add, to be laid over /.
unpack_missing() {
    local archives package name
    archives=$(mktemp -d)
    rm -rf "$1" "$1.part"
    mkdir -p "$archives/partial" "$1.part"/usr/{bin,sbin,lib}
    for name in bin sbin lib; do ln -s "usr/$name" "$1.part/"; done
    as_root apt-get update -qq
    apt-get install -qq -y --download-only --no-install-recommends -o Debug::NoLocking=1 \
        -o "Dir::Cache::Archives=$archives" -o "APT::Sandbox::User=$(id -un)" "${@:2}"
    for package in "$archives"/*.deb; do
        [[ ! -e $package ]] ||
            dpkg --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$1.part"
    done
    rm -r "$archives"
    mv "$1.part" "$1"
}

# Prints a deb-src line for each part of Debian that this machine takes packages from.
debian_source_lines() {
    # shellcheck disable=SC2016 # These are apt's fields, not the shell's.
    apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' \
        'Origin: Debian' 'Identifier: Packages' | sort -u
}

# unpack_source PACKAGE DIRECTORY: Debian's source with its patches, in a new directory. Few machines
# have deb-src lines, so apt gets lists of its own, which leaves this machine's as they are.
unpack_source() {
    local state
    need dpkg-dev
    [[ $(debian_source_lines) ]] || as_root apt-get update -qq
    if [[ ! $(debian_source_lines) ]]; then
        echo "cannot fetch the source of $1: apt knows no Debian archive; add one to its sources" >&2
        return 1
    fi
    state=$(mktemp -d)
    mkdir -p "$state"/{lists/partial,parts}
    debian_source_lines >"$state/sources.list"
    local options=(-qq -o "Dir::Etc::SourceList=$state/sources.list"
        -o "Dir::Etc::SourceParts=$state/parts" -o "Dir::State::Lists=$state/lists"
        -o "Dir::Cache=$state" -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=1)
    apt-get "${options[@]}" update
    (cd "$state" && apt-get "${options[@]}" source --download-only "$1")
    dpkg-source --no-copy -x "$state"/*.dsc "$2" >/dev/null
    rm -r "$state"
}

ARM64_APT=$PWD/build/aarch64/apt

# apt_for_arm64 ARGUMENT...: apt-get with lists of its own, which leaves this machine's as they are.
apt_for_arm64() {
    local state=$ARM64_APT
    local options=(-qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State=$state"
        -o "Dir::State::status=$state/status" -o "Dir::Cache=$state" -o "APT::Sandbox::User=$(id -un)"
        -o Debug::NoLocking=1)
    if [[ ! -e $state/status ]]; then
        mkdir -p "$state"/{lists,archives}/partial
        touch "$state/status"
        apt-get "${options[@]}" update || { rm "$state/status" && return 1; }
    fi
    apt-get "${options[@]}" "$@"
}

# unpack_for_arm64 DIRECTORY PACKAGE..., with all that they depend on.
unpack_for_arm64() {
    local archives=$ARM64_APT/archives package link
    rm -rf "$1" "$1.part" "$archives"/*.deb
    apt_for_arm64 install -y --download-only --no-install-recommends "${@:2}"
    for package in "$archives"/*.deb; do dpkg -x "$package" "$1.part"; done
    find "$1.part" -lname '/*' | while read -r link; do
        ln -sfnr "$1.part$(readlink "$link")" "$link"
    done
    mv "$1.part" "$1"
}

LIBRARIES=(libc6-dev libelf-dev libdw-dev libbpf-dev libcapstone-dev libzydis-dev libjansson-dev
    zlib1g-dev libzstd-dev libmd-dev libiberty-dev libprotobuf-c-dev)

need_to_build() {
    need gcc g++ make cmake pkg-config clang-22 bpftool help2man protobuf-c-compiler \
        "${LIBRARIES[@]}" "$@"
}

# build DIRECTORY [CMAKE OPTION...], from the top of the tree.
build() {
    mkdir -p "$1"
    flock "$1" cmake -B "$@" --log-level=WARNING >/dev/null
    flock "$1" cmake --build "$1" --parallel "$(nproc)" >/dev/null
}
