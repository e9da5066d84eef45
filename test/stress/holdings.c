// SPDX-License-Identifier: BSD-2-Clause
/* The harness's census, with the heap to the byte, every mapping, and the kernel's RDMA objects. */
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>

#include "census.h"
#include "harness.h"
#include "holdings.h"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED true
#else
#define SANITIZED false
#endif

static const char *const names[HOLDINGS] = {
	[HOLDS_DESCRIPTORS] = "descriptors", [HOLDS_THREADS] = "threads",
	[HOLDS_HEAP] = "heap bytes",	     [HOLDS_MAPPED] = "mapped bytes",
	[HOLDS_SHARED] = "shared mappings",  [HOLDS_PINNED] = "pinned KiB",
	[HOLDS_RDMA] = "RDMA resources",
};

__attribute__((constructor)) static void restart_without_caches(int argc, char **argv)
{
	(void)argc;
	if (SANITIZED || heap_is_uncached())
		return;
	setenv("GLIBC_TUNABLES", HEAP_UNCACHED, 1);
	execv("/proc/self/exe", argv);
	perror("cannot restart");
	exit(2);
}

static long mapped_bytes(void)
{
	FILE *file = fopen("/proc/self/maps", "re");
	char line[4352];
	long total = 0;

	ck_assert_ptr_nonnull(file);
	while (fgets(line, sizeof(line), file)) {
		char *rest;
		const unsigned long start = strtoul(line, &rest, 16);
		const unsigned long end = strtoul(rest + 1, &rest, 16);

		if (!strchr(rest, '['))
			total += (long)(end - start);
	}
	fclose(file);
	return total;
}

/* The table nests entries, and each entry a name and a count. */
static long sum_counts(const char *at, const char *end)
{
	long total = 0;

	while (at < end) {
		struct nlattr attr;
		uint64_t count;

		memcpy(&attr, at, sizeof(attr));
		switch (attr.nla_type & NLA_TYPE_MASK) {
		case RDMA_NLDEV_ATTR_RES_SUMMARY:
		case RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY:
			at += NLA_HDRLEN;
			continue;
		case RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR:
			memcpy(&count, at + NLA_HDRLEN, sizeof(count));
			total += (long)count;
			break;
		default:
			break;
		}
		at += NLA_ALIGN(attr.nla_len);
	}
	return total;
}

/* The request that `rdma resource` makes. Starting that program costs more than most runs do. */
static long rdma_resources(void)
{
	const struct nlmsghdr request = {
		.nlmsg_len = sizeof(request),
		.nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_RES_GET),
		.nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP,
	};
	const int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_RDMA);
	struct nlmsghdr reply[512];
	long total = 0;

	ck_assert_int_eq(send(fd, &request, sizeof(request), 0), sizeof(request));
	for (;;) {
		ssize_t size = recv(fd, reply, sizeof(reply), 0);

		ck_assert_int_gt(size, 0);
		for (struct nlmsghdr *part = reply; NLMSG_OK(part, size);
		     part = NLMSG_NEXT(part, size)) {
			ck_assert_int_ne(part->nlmsg_type, NLMSG_ERROR);
			if (part->nlmsg_type == NLMSG_DONE) {
				close(fd);
				return total;
			}
			total += sum_counts(NLMSG_DATA(part), (char *)part + part->nlmsg_len);
		}
	}
}

struct holdings holdings_take(void)
{
	const struct census census = census_take();
	struct holdings now;

	now.of[HOLDS_THREADS] = census.threads;
	now.of[HOLDS_DESCRIPTORS] = census.descriptors;
	now.of[HOLDS_SHARED] = census.shared_mappings;
	now.of[HOLDS_PINNED] = census.pinned_kib;
	now.of[HOLDS_MAPPED] = SANITIZED ? 0 : mapped_bytes();
	/* The counts are the machine's, so they mean something only where nothing else runs. */
	now.of[HOLDS_RDMA] = in_guest() ? rdma_resources() : 0;
	now.of[HOLDS_HEAP] = (long)heap_in_use();
	return now;
}

/* No event says that a thread has gone, or that the kernel has let go of an object. */
static void pause_briefly(void)
{
	poll(NULL, 0, 1);
}

static void *do_nothing(void *unused)
{
	return unused;
}

void holdings_cache_stacks(void)
{
	pthread_t threads[8];

	for (int i = 0; SANITIZED && i < ARRAY_SIZE(threads); i++)
		ck_assert_int_eq(pthread_create(&threads[i], NULL, do_nothing, NULL), 0);
	for (int i = 0; SANITIZED && i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);
}

struct holdings holdings_at_rest(void)
{
	const uint64_t since = now_us();

	while (census_take().threads > 1) {
		keep_waiting(since, "the other threads to end");
		pause_briefly();
	}
	return holdings_take();
}

void holdings_expect(const struct holdings *before, const char *when)
{
	const uint64_t since = now_us();

	for (;; pause_briefly()) {
		const struct holdings now = holdings_take();
		int i = 0;

		while (i < HOLDINGS && now.of[i] <= before->of[i])
			i++;
		if (i == HOLDINGS)
			return;
		if (now_us() - since > PATIENCE_US)
			ck_abort_msg("%s: %ld %s, up from %ld", when, now.of[i], names[i],
				     before->of[i]);
	}
}

void holdings_print(const struct holdings *holdings, const char *label)
{
	printf("%s:", label);
	for (int i = 0; i < HOLDINGS; i++)
		printf(" %ld %s%c", holdings->of[i], names[i], i < HOLDINGS - 1 ? ',' : '\n');
}
