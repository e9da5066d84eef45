# What the scripts share: installing what is missing, and building in ./build.
# shellcheck shell=bash

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
build=$(realpath -m "${DAPL_BUILD_DIR:-$top/build}")
PATH+=:/usr/sbin:/sbin

# Debian 12's packages, by what they are for.
declare -A packages=(
	[build]='autoconf automake libtool make gcc libc6-dev pkgconf libibverbs-dev librdmacm-dev
		ibverbs-providers'
	[test]='check g++ perl mandoc iproute2 jq valgrind dapl2-utils libdapl2 libdapl-dev clang
		libclang-rt-dev'
	[guest]='qemu-system-x86 busybox-static binutils cpio kmod libelf1 xz-utils zstd'
	[packaging]='abigail-tools build-essential cpio debhelper git rpm rpmlint'
	[cross]='gcc-aarch64-linux-gnu libc6-dev-arm64-cross gcc-powerpc64le-linux-gnu
		libc6-dev-ppc64el-cross qemu-user'
	[bench]='ucx-utils libfabric-bin gnuplot-nox util-linux'
	[lint]='clang-format clang-tidy cppcheck shellcheck git'
)

say() { echo "${0##*/}: $*" >&2; }

die() {
	say "$@"
	exit 2
}

# Prints the comment that opens the running script.
print_help() { sed -n '2,/^[^#]/s/^# \?//p' "$0"; }

on_debian_12() { grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release; }

as_root() {
	if [ "$EUID" = 0 ]; then "$@"; else sudo "$@"; fi
}

update_apt_lists() {
	say "running apt-get update"
	as_root apt-get update -qq
}

# install_packages GROUP...: on Debian 12 install what is missing; elsewhere say what is needed.
install_packages() {
	local group package names wanted=() missing=()
	for group; do
		read -ra names <<<"${packages[$group]//$'\n'/ }"
		wanted+=("${names[@]}")
	done
	if ! on_debian_12; then
		say "this is not Debian 12, so install your system's equivalents of: ${wanted[*]}"
		return 0
	fi
	for package in "${wanted[@]}"; do
		[[ $(dpkg-query -Wf '${Status}' "$package" 2>/dev/null) = *'ok installed'* ]] ||
			missing+=("$package")
	done
	[ ${#missing[@]} -gt 0 ] || return 0
	say "installing ${missing[*]}"
	if ! update_apt_lists || ! as_root env DEBIAN_FRONTEND=noninteractive \
		apt-get install -qq --no-install-recommends --no-remove "${missing[@]}" >/dev/null; then
		say "that failed. As root, run: apt-get install ${missing[*]}"
		return 1
	fi
}

# Runs a build step, and shows its output only if it fails.
quietly() {
	local output
	output=$("$@" 2>&1) && return 0
	echo "$output" >&2
	die "failed: $*"
}

# Is $build configured, with these options? Not if Check has been installed since: the tests
# would be left out.
is_configured() { # [OPTION...]
	local option
	[[ -e $build/Makefile && -x $top/configure ]] || return
	for option; do
		[[ $("$build/config.status" --config) = *"$option"* ]] || return
	done
	! { grep -qx 'HAVE_CHECK_TRUE=.#.' "$build/config.log" && pkg-config check; }
}

# configure_build [OPTION...]: configure $build if need be, and leave the source tree alone.
configure_build() {
	! is_configured "$@" || return 0
	say "configuring in $build"
	mkdir -p "$build"
	quietly env -C "$build" "$top/configure" "$@"
	quietly make -C "$build" clean
}

# configure_project [OPTION...]: the same, but first make the configure script in a checkout.
# shellcheck disable=SC2120 # most callers have no option
configure_project() {
	! is_configured "$@" || return 0
	[[ -x $top/configure && ! -e $top/.git ]] || quietly autoreconf -fi "$top"
	configure_build "$@"
}

# Starts to fill the guest's cache. Its next user waits for that, and reports what goes wrong.
prefetch_guest() { "$top/test/rdma-vm-setup" >/dev/null 2>&1 & }

# build_project [MAKE_ARG...]
build_project() {
	configure_project
	say "building in $build"
	quietly make -C "$build" -j"$(nproc)" "$@"
}
