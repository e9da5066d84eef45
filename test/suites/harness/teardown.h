/* SPDX-License-Identifier: BSD-2-Clause */
/* What the tests of teardown add to the harness: leftovers, messages, and devices to break. */
#ifndef TEST_TEARDOWN_H
#define TEST_TEARDOWN_H

#include <limits.h>
#include <net/if.h>

#include "census.h"
#include "harness.h"

/* Tells a call that waits for no peer from one that does: no such wait would be shorter. */
#define UNWAITING_US 4000000

/* What is left when work ends (leftovers.c). */

/* The census with no IA open, after the libraries have made what they keep. */
struct census census_at_rest(void);
/* The process holds just @want: now, or once the event thread has finished what it is doing. */
#define expect_census(want) expect_census_at(HERE, want, false)
#define await_census(want) expect_census_at(HERE, want, true)
void expect_census_at(const char *file, int line, struct census want, bool wait);
/* A connect's worker may be joined after the connection is up. */
void await_threads(long count);

/*
 * The EVD already holds the completions of cookies 0 to @count - 1, in order, and no more. None
 * succeeded after one that failed. Returns how many succeeded.
 */
#define expect_settled(evd, count) expect_settled_at(HERE, evd, count)
int expect_settled_at(const char *file, int line, DAT_EVD_HANDLE evd, int count);
/* No event comes for @timeout. */
void expect_silence(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout);
/* Post this many receives, sends or writes, with cookies from 0. */
void post_receives_of(const struct side *s, int count, size_t size);
void post_sends_of(const struct side *s, int count, size_t size);
void post_writes_to(const struct side *s, int count, DAT_RMR_TRIPLET remote);
/* The server's accept came too late. It ends in an error, or in a connection that ends. */
void expect_failed_accept(const struct side *s);

/* A thread that sends messages to and fro on a pair, and checks them (traffic.c). */

struct traffic {
	struct pair pair;
	pthread_t thread;
	atomic_int rounds;
	atomic_bool stop;
};

void traffic_start(struct traffic *t, struct pair p);
/* Wait for one more whole round, then stop. */
void traffic_stop(struct traffic *t);

/* What is written to stdout and stderr (output.c). */

struct output {
	int saved[2];
	int fd;
	char text[8192];
};

void output_capture(struct output *out);
/* Stop capturing, and fill out->text. */
void output_release(struct output *out);
/* How many lines of it hold @words. */
int output_count(const struct output *out, const char *words);

/* A new process (rerun.c). If it fails, so does the test, with @what and what it printed. */

void run_program(const char *what, char *const argv[]);
/* Run this test alone, in the environment as it now is. */
void rerun_test(const char *what);

/* A dat.conf, and devices, of the test's own (scratch.c). Use these before opening an IA. */

struct adapter_facts {
	char provider[PATH_MAX];
	const char *driver; /* "rxe" or "siw", or NULL for any other */
};

struct scratch_link {
	char name[IF_NAMESIZE]; /* of the interface, of its RDMA device and of its adapter */
	char subnet[16];	/* the first three numbers of its address; the fourth is 1 */
	const char *driver;
};

#define MAX_SCRATCH_LINKS 2

struct adapter_facts adapter_facts(void);
/* Replace dat.conf by an empty file, and return a descriptor for writing it. */
int conf_replace(void);
void conf_add(int conf, const struct adapter_facts *facts, const char *name, const char *params);

/*
 * Make @count links with devices like the one under test, run @body in a child, and delete them.
 * There DAPL_TEST_IA is the first link. Skips the test unless in a guest, on rxe or siw.
 */
void with_scratch_links(int count, void (*body)(struct scratch_link *links));
void link_set(const struct scratch_link *link, const char *up_or_down);
void link_add_device(const struct scratch_link *link);
/* Start to remove the device. command_finish() waits until it is gone. */
pid_t link_remove_device(const struct scratch_link *link);
/* An address on the link that no host has. With @resolves, ARP seems to find one all the same. */
struct sockaddr_in link_silent_host(const struct scratch_link *link, bool resolves);
/* ARP gives up after 3 s. Have it go on for longer than a test waits. */
void link_prolong_arp(const struct scratch_link *link);
void command_finish(pid_t pid);

#endif
