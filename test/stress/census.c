// SPDX-License-Identifier: BSD-2-Clause
/* Count what the process holds, as the kernel and the allocator see it. */
#include <dirent.h>
#include <malloc.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>

#include "census.h"
#include "harness.h"

/* Defined if a sanitizer has replaced the allocator. */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

static const char *const names[HOLDINGS] = {
	[HOLDS_DESCRIPTORS] = "descriptors", [HOLDS_THREADS] = "threads",
	[HOLDS_HEAP] = "heap bytes",	     [HOLDS_MAPPED] = "mapped bytes",
	[HOLDS_PINNED] = "pinned KiB",	     [HOLDS_RDMA] = "RDMA resources",
};

/* glibc counts what it caches as in use, and reads these settings only as a program starts. */
__attribute__((constructor)) static void restart_without_caches(int argc, char **argv)
{
	static const char tunables[] = "glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1:"
				       "glibc.pthread.stack_cache_size=0";
	const char *now = getenv("GLIBC_TUNABLES");

	(void)argc;
	if (__sanitizer_get_current_allocated_bytes || (now && !strcmp(now, tunables)))
		return;
	setenv("GLIBC_TUNABLES", tunables, 1);
	execv("/proc/self/exe", argv);
	perror("cannot restart");
	exit(2);
}

static long heap_bytes(void)
{
	if (__sanitizer_get_current_allocated_bytes)
		return (long)__sanitizer_get_current_allocated_bytes();
#if __GLIBC_PREREQ(2, 33)
	const struct mallinfo2 info = mallinfo2();
#else
	const struct mallinfo info = mallinfo();
#endif
	return (long)(info.uordblks + info.hblkhd);
}

static long descriptors(void)
{
	DIR *dir = opendir("/proc/self/fd");
	long count = -3; /* ".", ".." and dir itself */

	ck_assert_ptr_nonnull(dir);
	while (readdir(dir))
		count++;
	closedir(dir);
	return count;
}

static long status_field(const char *name)
{
	FILE *file = fopen("/proc/self/status", "re");
	char line[256];
	long value = 0;

	ck_assert_ptr_nonnull(file);
	while (fgets(line, sizeof(line), file))
		if (!strncmp(line, name, strlen(name)))
			value = strtol(line + strlen(name), NULL, 10);
	fclose(file);
	return value;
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

		if (__sanitizer_get_current_allocated_bytes ? rest[4] == 's' : !strchr(rest, '['))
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

struct census census_take(void)
{
	struct census now;

	now.of[HOLDS_THREADS] = status_field("Threads:");
	now.of[HOLDS_DESCRIPTORS] = descriptors();
	now.of[HOLDS_MAPPED] = mapped_bytes();
	now.of[HOLDS_PINNED] = status_field("VmPin:");
	/* The counts are the machine's, so they mean something only where nothing else runs. */
	now.of[HOLDS_RDMA] = in_guest() ? rdma_resources() : 0;
	now.of[HOLDS_HEAP] = heap_bytes();
	return now;
}

/* No event says that a thread has gone, or that the kernel has let go of an object. */
static void pause_briefly(void)
{
	poll(NULL, 0, 1);
}

struct census census_at_rest(void)
{
	const uint64_t since = now_us();

	while (status_field("Threads:") > 1) {
		keep_waiting(since, "the other threads to end");
		pause_briefly();
	}
	return census_take();
}

void census_expect(const struct census *before, const char *when)
{
	const uint64_t since = now_us();

	for (;; pause_briefly()) {
		const struct census now = census_take();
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

void census_print(const struct census *census, const char *label)
{
	printf("%s:", label);
	for (int i = 0; i < HOLDINGS; i++)
		printf(" %ld %s%c", census->of[i], names[i], i < HOLDINGS - 1 ? ',' : '\n');
}
