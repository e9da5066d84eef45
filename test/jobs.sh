# The jobs of scripts/test: one table, and the functions that its rows call.
# shellcheck shell=bash disable=SC2154 # scripts/common.sh sets $build

# Rows with the same PLACE run one after another. Places start in this order, two at a time:
#
#   host     natively. Its jobs mostly sleep, so it runs beside the two
#   hostN    natively, for jobs that keep a core busy, such as those that call use_build
#   guestN   in one boot of a guest with two processors
#   smallN   the same with one, which costs less: a polling client cannot spin on a second core
#   preempt  in a guest with two, whose kernel preempts its own threads
#   alone    in a guest with two, and nothing beside it
#   pair     natively, for a job that boots two guests of its own, and likewise alone
#
# The suites may take links down, which rxe does not survive, so nothing follows them in a boot.
# Debian's provider has races of its own, which it loses when it has one processor, or when a busy
# host holds one of two up. So its jobs run alone. It runs under our registry, because Debian's
# unloads it while its thread still runs, and that now and then crashes.
# The stock clients have fixed ports, so all of their native jobs share a place.
#
# NEEDS lists need_* functions. COMMAND ends its output with "N passed, N failed[, N skipped]",
# and finds the suite or case that the user chose in $only. test/expected-skips says how to skip.
job_table() {
	cat <<-'TABLE'
		# NAME        PLACE   NEEDS  COMMAND
		check         host    check  make_check
		leaks         host    valgrind  leaks
		count-v1      host    check,valgrind  v1_instructions
		mpi           host    mpi    mpi_job
		stock-shm     host    stock  stock built-in ours ours
		stock-ring    host    stock  through_rings stock built-in ours ours
		provider-shm  host    stock  stock shipped our-provider our-provider
		abi           host    abi    packaging abi
		package-tar   host    check,stock  packaging tarball
		package-git   host    git,stock  packaging clone
		package-rpm   host    rpm,stock  packaging rpm
		package-deb   host    deb,stock  packaging deb
		asan-shm      host1   check,asan  sanitized asan built-in all_suites faults race ring_race
		tsan-shm      host1   check,tsan  sanitized tsan built-in tsan_suites race ring_race
		scaling-shm   host1   check,counted  scaling built-in
		stock-rxe     guest1  stock  stock rxe ours ours
		suites-rxe    guest1  check  suites rxe
		ports-guest   small1  stock  found_ports
		provider-rxe  small1  stock  stock rxe our-provider our-provider
		managers-guest  guest3  check  managers
		v1-rxe        guest3  check  v1_suites rxe
		count-rxe     guest3  valgrind  count_instructions rxe
		provider-siw  small1  stock  stock siw our-provider our-provider
		faults-rxe    small1  check  on_adapter rxe short_faults
		stock-siw     guest2  stock  stock siw ours ours
		suites-siw    guest2  check  suites siw
		glibc2.17-shm  host7  conda  on_system glibc2.17 registry_suite shm_suites provider_suites
		glibc2.28-shm  host7  conda  on_system glibc2.28 registry_suite shm_suites provider_suites
		aarch64-shm   host8   cross  emulated on_system aarch64 registry_suite shm_suites provider_suites
		ppc64le-shm   host8   cross  emulated on_system ppc64le registry_suite shm_suites provider_suites
		fuzz          host9   fuzzer  fuzz
		profile-mlx5  guest6  check  profiled mlx5 rxe profile_tests profiled_suites
		profile-mlx4  guest6  check  profiled mlx4 rxe particular_cases
		profile-irdma  guest6  check  profiled irdma rxe particular_cases
		profile-hfi1  guest6  check  profiled hfi1 rxe particular_cases
		profile-cxgb4  guest6  check  profiled cxgb4 rxe particular_cases
		profile-bnxt_re  guest6  check  profiled bnxt_re rxe particular_cases
		profile-qedr  guest6  check  profiled qedr rxe particular_cases
		profile-iwarp  guest6  check  profiled irdma siw iwarp_cases
		scaling-rxe   guest6  check,counted  scaling rxe
		scaling-siw   guest6  check,counted  scaling siw
		scaling-scm   guest6  check,counted  scaling scm
		scaling-ucm   guest6  check,counted  scaling ucm
		asan-rxe      guest5  check,asan  sanitized asan rxe short_faults short_race data_suites teardown_suites
		asan-siw      guest5  check,asan  sanitized asan siw short_faults short_race data_suites teardown_suites
		tsan-rxe      guest5  check,tsan  sanitized tsan rxe short_race
		tsan-siw      guest5  check,tsan  sanitized tsan siw short_race
		suites-scm    guest7  check  manager_suites scm
		suites-ucm    guest4  check  manager_suites ucm
		preempted-rxe  preempt  check  preempted rxe
		preempted-siw  preempt  check  preempted siw
		preempted-scm  preempt  check  preempted scm
		preempted-ucm  preempt  check  preempted ucm
		faults-scm    small2  check  manager_stress scm
		faults-ucm    small2  check  manager_stress ucm
		cable         pair    check,stock  cable
		stock-scm     alone   check,stock  stock_on_manager scm
		stock-ucm     alone   check,stock  stock_on_manager ucm
		client-rxe    alone   stock  stock rxe ours our-registry
		server-rxe    alone   stock  stock rxe our-registry ours
		registry-rxe  alone   stock  stock rxe our-registry our-registry
		registry-siw  alone   stock  meeting_from_loopback peer_to_peer stock siw our-registry our-registry
	TABLE
}

# Prints the table's rows. On the host's own device, the jobs of rxe become NAME-device.
job_rows() {
	if [ -z "${DAPL_TEST_DEVICE:-}" ]; then
		job_table | awk '$1 != "#"'
	else
		job_table | awk '$1 != "#" && $1 !~ /^(profile|preempted)-|-(siw|scm|ucm|guest)$/ && $2 != "pair" {
			if (sub(/-rxe$/, "-device", $1)) { $2 = "host"; $3 = $3 ",device" }
			sub(/ rxe/, " device")
			print
		}'
	fi
}

# Prints a regex for the cases that can pass. iWARP has no atomics for dtestx, and with Debian's
# provider dtestsrq fails. A guest is slow, so with any library of Debian's it runs one case for
# each kind of traffic, unless the user has chosen.
stock_cases() { # ADAPTER CLIENT_MIX SERVER_MIX
	local programs='dtest|dtestcm -c|dapltest' srq='dtestsrq -c'
	[[ $1 != [su]cm ]] || { manager_cases "$@" && return; }
	if [[ ${DAPL_TEST_GUEST:-} && $2$3 != oursours && ! $only ]]; then
		programs='dtest (-b 4096 -B 20$|-D|-b [0-9]+ -B 2$)|dtestcm -c|dapltest (mixed|threads)'
		srq='dtestsrq -c 4 -B'
	fi
	if [[ ! ${*:2} =~ debian|our-registry ]]; then
		programs+="|$srq"
		is_iwarp "$1" || programs+='|dtestx$'
	fi
	echo "^($programs)( |\$)"
}

is_iwarp() { # ADAPTER
	[ "$1" = siw ] || { [ "$1" = device ] && grep -qs RNIC /sys/class/infiniband/*/node_type; }
}

# shellcheck source=test/stress/jobs.sh
. "$top/test/stress/jobs.sh"
# shellcheck source=test/scaling/jobs.sh
. "$top/test/scaling/jobs.sh"
# shellcheck source=test/profiles/jobs.sh
. "$top/test/profiles/jobs.sh"
# shellcheck source=test/managers/jobs.sh
. "$top/test/managers/jobs.sh"
# shellcheck source=test/v1/jobs.sh
. "$top/test/v1/jobs.sh"
# shellcheck source=test/systems/jobs.sh
. "$top/test/systems/jobs.sh"

# A need_* function prints why a job cannot run, or nothing.

need_check() {
	pkg-config check || echo "the tests were not built: install Check"
}

need_valgrind() {
	command -v valgrind >/dev/null || echo "valgrind is missing"
}

need_fuzzer() {
	if ! command -v clang >/dev/null ||
		! compgen -G "$(clang -print-runtime-dir)/libclang_rt.fuzzer*" >/dev/null; then
		echo "libFuzzer is missing: install clang and libclang-rt-dev"
	fi
}

need_stock() {
	if ! command -v dtest dapltest >/dev/null || [ -z "$(system_library libdaplofa.so.2)" ]; then
		echo "the stock clients or their libraries are missing: install dapl2-utils"
	fi
}

need_programs() { # PROGRAM...
	local program
	for program; do command -v "$program" >/dev/null || echo "$program is missing"; done
}

need_abi() {
	need_programs abidiff
	[ "$HOSTTYPE" = x86_64 ] || echo "the ABI's baseline is that of x86-64"
}

need_git() { [ -e "$top/.git" ] || echo "this is not a git checkout"; }
need_rpm() { need_programs rpmbuild rpmlint cpio; }
need_deb() { need_programs dpkg-buildpackage dh; }

need_device() {
	local netdev
	for netdev in ${DAPL_TEST_DEVICE//,/ }; do
		if [ -z "$(address_of "$netdev")" ]; then
			echo "$netdev is not a network interface with an IPv4 address"
			return
		fi
	done
	[ -e /dev/infiniband/rdma_cm ] || echo "this host has no /dev/infiniband/rdma_cm"
}

address_of() { ip -4 -o addr show dev "$1" 2>/dev/null | awk -F '[ /]+' '{ print $4; exit }'; }

system_library() { # NAME
	local file
	for file in /usr/lib/"$HOSTTYPE"-linux-gnu/"$1" /usr/lib64/"$1"; do
		[ ! -e "$file" ] || { echo "$file" && return; }
	done
}

# A mix is a directory for LD_LIBRARY_PATH that holds one registry and one provider.
make_mixes() {
	local -A from=([ours]=$build/.libs)
	local name registry provider
	from[debian]=$(dirname "$(system_library libdaplofa.so.2)")
	while read -r name registry provider; do
		mkdir -p "$build/mix/$name"
		ln -sf "${from[$registry]}/libdat2.so.2" "${from[$provider]}/libdaplofa.so.2" \
			"$build/mix/$name/"
		# Under their own names our registry would load our provider in their place.
		ln -sf "${from[$provider]}/libdaploscm.so.2" "$build/mix/$name/libscm.so"
		ln -sf "${from[$provider]}/libdaploucm.so.2" "$build/mix/$name/libucm.so"
	done <<-MIXES
		ours          ours    ours
		our-provider  debian  ours
		our-registry  ours    debian
		debian        debian  debian
	MIXES
}

# use_adapter KIND PROVIDER: choose a dat.conf, and set $adapters and the first one's $address.
use_adapter() {
	local netdev netdevs
	adapters=(ofa-v2-shm) address=127.0.0.1
	case $1 in
	built-in) unset DAT_OVERRIDE && return ;;
	shipped) export DAT_OVERRIDE=$top/dat.conf && return ;;
	rxe) netdevs='roce0 roce1' ;;
	siw) netdevs=iwarp0 ;;
	scm | ucm) use_manager "$@" && return ;;
	device) netdevs=${DAPL_TEST_DEVICE//,/ } ;;
	esac
	adapters=()
	address=$(address_of "${netdevs%% *}")
	export DAT_OVERRIDE=$scratch/dat.conf
	for netdev in $netdevs; do
		adapters+=("ofa-v2-$netdev")
		echo "ofa-v2-$netdev u2.0 nonthreadsafe default $2 dapl.2.0 \"$netdev 0\" \"\""
	done >"$DAT_OVERRIDE"
}

stock() { # ADAPTER CLIENT_MIX SERVER_MIX
	local client=$build/mix/$2 server=$build/mix/$3 provider=libdaplofa.so.2
	[[ $1 != [su]cm ]] || provider=lib$1.so
	# dtest sends 200 of its largest messages, which is slow in a guest. Once a device will do.
	[[ -z ${DAPL_TEST_GUEST:-} || $2$3 = oursours ]] || export LARGE=131072
	use_adapter "$1" "$provider"
	# SERVER_ENV and LD_PRELOAD are split at blanks, which the build directory's name may hold.
	ln -sfn "$server" "$scratch/server"
	if [[ $3 = our-registry || $3 = debian ]]; then
		export LATE_DISCONNECT=$scratch/late-disconnect.so
		ln -sf "$build/test/.libs/liblate-disconnect.so" "$LATE_DISCONNECT"
	fi
	# dapltest's server leaves the moment that it is told to. That news can overtake rxe's
	# acknowledgement, and dapl 2.1 then fails the send that told it. So that one goes through ours.
	if [[ $2 = our-registry || $2 = debian ]]; then
		export QUIT_ENV=LD_LIBRARY_PATH=$scratch/ours
		ln -sfn "$build/mix/ours" "$scratch/ours"
	fi
	LD_LIBRARY_PATH=$client SERVER_ENV=LD_LIBRARY_PATH=$scratch/server \
		CLIENT_LOADS=$client/libdat2.so.2:$client/$provider \
		SERVER_LOADS=$server/libdat2.so.2:$server/$provider \
		"$top/test/stock-clients" "${adapters[0]}" "$address" "$(stock_cases "$@")" "$only"
}

cable() { "$top/test/cable/run" "$build" "$only"; }

fuzz() { "$top/test/fuzz/run" "$build" "$only"; }

through_rings() { DAPL_SHM_DIRECT=0 "$@"; } # COMMAND...

# siw fails a connect if the acceptor's data is there before it has read the acceptor's reply.
# dapltest's speed tests send that early, and Debian's provider lets them. In peer-to-peer mode
# the acceptor is not connected until the reply has been read. Our provider is tested without it.
peer_to_peer() { # COMMAND...
	local setting=/sys/module/siw/parameters/peer_to_peer status
	echo 1 >"$setting" || return
	"$@"
	status=$?
	echo 0 >"$setting" && return "$status"
}

# The kernel may choose a source port for siw that TCP has, and Debian's provider then fails the
# connect. So the TCP connection on which the stock clients first meet comes from another address.
meeting_from_loopback() { # COMMAND...
	ip -batch - <<-ROUTES && "$@"
		route add local $(address_of iwarp0) dev lo src 127.0.0.1 table 100
		rule add pref 1 ipproto tcp dport 15828 table 100
		rule add pref 2 table local
		rule del pref 0
	ROUTES
}

suites() { # ADAPTER
	local program=$build/test/dapl-test registry
	# The provider is named by its path; the registry is the loader's choice, so check it.
	use_adapter "$1" "$build/.libs/libdaplofa.so.2"
	export LD_LIBRARY_PATH=$build/.libs DAPL_TEST_IA=${adapters[0]}
	registry=$(ldd "$program" | awk '$1 == "libdat2.so.2" { print $3 }')
	if [[ ! $registry -ef $build/.libs/libdat2.so.2 ]]; then
		echo "dapl-test would load the wrong registry: ${registry:-none}"
		return 1
	fi
	[ -z "${adapters[1]:-}" ] || export DAPL_TEST_IA2=${adapters[1]}
	if [ -n "$only" ]; then
		if "$program" --list | grep -qxF -e "$only"; then
			export CK_RUN_SUITE=$only
		else
			export CK_RUN_CASE=$only
		fi
	fi
	"$program"
}

preempted() { only=preempted suites "$1"; } # ADAPTER

packaging() { "$top/test/packages/$1" "$build"; } # SCRIPT

found_ports() { "$top/test/registry/guest" "$build"; }

leaks() {
	use_adapter built-in
	valgrind -q --error-exitcode=1 --leak-check=full --show-leak-kinds=all \
		--errors-for-leak-kinds=all --suppressions="$top/test/unload/loader.supp" \
		"$build/test/unload/unload" "$build/.libs/libdat2.so.2" "${adapters[0]}" 1 &&
		echo "1 passed, 0 failed"
}

count_instructions() { # ADAPTER
	# shellcheck source=bench/count.sh
	. "$top/bench/count.sh"
	count_rdma "$1" >"$scratch/counts" || return
	print_profile <"$scratch/counts"
	print_counts <"$scratch/counts"
	check_counts <"$scratch/counts"
}

# use_build NAME [CONFIGURE_ARG...]: for the rest of this job, $build is a build of its own,
# with its libraries made. For example:
#
#   check_ubsan() { use_build ubsan CFLAGS='-O1 -fsanitize=undefined' && make_check; }
use_build() {
	build=$build/variants/$1
	configure_build "${@:2}"
	quietly make -C "$build" -j"$(nproc)"
}

make_check() {
	make -C "$build" -j"$(nproc)" --no-print-directory check VERBOSE=1 \
		${only:+"TESTS=$only"} | awk '
		{ print }
		/^# [A-Z]+: +[0-9]+$/ && !($2 in n) { n[$2] = $3 }
		/^[0-9]+ skipped in all$/ { skipped = $1 }
		END {
			printf "%d passed, %d failed, %d skipped\n", n["PASS:"] + n["XFAIL:"],
				n["FAIL:"] + n["XPASS:"] + n["ERROR:"], skipped
		}'
}
