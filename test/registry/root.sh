# A scratch root directory for programs to run in, with a dat.conf and a sysfs of the test's own.
# shellcheck shell=sh
set -eu
PATH=$PATH:/usr/sbin:/sbin
unset DAT_OVERRIDE DAT_DBG_TYPE DAT_DBG_DEST DAPL_DBG_TYPE DAPL_DBG_DEST LD_LIBRARY_PATH
# The tests may themselves be run as a batch job.
for name in $(env | grep -Eo '^(DAT|SLURM|PBS|LSB|PE|PMI|MPI|OMPI|MV2|MPISPAWN)_\w*'); do
	unset "$name"
done

if chroot / true; then
	inside() { chroot "$root" "$@"; }
elif unshare -r chroot / true; then
	inside() { unshare -r chroot "$root" "$@"; }
else
	echo "skipped: chroot takes root, or a user namespace"
	exit 77
fi

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
mkdir -p "$root/ours" "$root/lib" "$root/etc" "$root/dev/infiniband"
cp .libs/libdat2.so.2 "$root/ours"
: >"$root/interfaces"

# Copies in the system's libraries that these need.
copy_libraries() { # FILE...
	LD_LIBRARY_PATH=$root/ours ldd "$@" "$root/ours/libdat2.so.2" | grep -v 'libdat2\.so' |
		grep -o '/[^ ]* (' | tr -d '(' | sort -u | xargs cp --parents -t "$root"
}

add_line() { # FILE NAME PARAMS [nondefault [LIBRARY]]
	mkdir -p "$root${1%/*}"
	echo "$2 u2.0 nonthreadsafe ${4:-default} ${5:-libdaplofa.so.2} t.1.0 \"$3\" \"\"" >>"$root$1"
}

put() { # FILE TEXT
	mkdir -p "$root${1%/*}"
	echo "$2" >"$root$1"
}

# An active port. Its GID table names the interfaces, in every other slot.
add_port() { # DEVICE NUMBER InfiniBand|RoCE|iWARP GID [NETDEV...]
	device=/sys/class/infiniband/$1 port=/sys/class/infiniband/$1/ports/$2 slot=0
	put "$device/node_type" "$([ "$3" = iWARP ] && echo '4: RNIC' || echo '1: CA')"
	put "$port/link_layer" "$([ "$3" = InfiniBand ] && echo InfiniBand || echo Ethernet)"
	put "$port/state" '4: ACTIVE'
	put "$port/gids/0" "$4"
	put "/sys/class/infiniband_verbs/uverbs-$1/ibdev" "$1"
	touch "$root/dev/infiniband/uverbs-$1" "$root/dev/infiniband/rdma_cm"
	shift 4
	for netdev; do
		put "$port/gid_attrs/ndevs/$slot" "$netdev"
		slot=$((slot + 2))
	done
}

add_interface() { # NAME HARDWARE_ADDRESS [IP_ADDRESS...]
	netdev=$1
	shift
	for address; do echo "$netdev $address"; done >>"$root/interfaces"
}

# The pattern must match all of stdout and stderr.
expect() { # CLAIM PATTERN COMMAND...
	claim=$1 pattern=$2
	shift 2
	output=$(inside "$@" 2>&1) || output="$output (status $?)"
	# shellcheck disable=SC2254 # it is a pattern
	case $output in
	$pattern) echo "ok   $claim" ;;
	*) echo "FAIL $claim: $output" && exit 1 ;;
	esac
}
