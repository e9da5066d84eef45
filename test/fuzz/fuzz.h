/* SPDX-License-Identifier: BSD-2-Clause */
/* What every fuzzer has: an input to take numbers from, claims, and goals. */
#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct input {
	const uint8_t *next;
	size_t left;
};

/* A number of @bytes bytes. Past its end an input is all zeros. */
uint64_t take(struct input *in, size_t bytes);
/* One of @count things, which is at most 256. */
unsigned int choose(struct input *in, size_t count);
#define CHOOSE(in, array) (array)[choose(in, sizeof(array) / sizeof((array)[0]))]
/* Mostly @right. Else a neighbour of it, or any number. */
uint64_t spoil(struct input *in, uint64_t right);

/* A claim about the product. If it is false, libFuzzer saves the input. */
#define REQUIRE(claim) ((claim) ? (void)0 : refute(__FILE__, __LINE__, #claim))
_Noreturn void refute(const char *file, int line, const char *claim);

/*
 * Count @what if @condition holds. At exit each goal is printed with its count, and test/fuzz/run
 * fails a run that has missed one: its inputs no longer get past the first checks.
 */
#define GOAL(what, condition)                                                                    \
	do {                                                                                     \
		static struct goal goal = { what, 0 };                                           \
		static struct goal *const entry __attribute__((used, section("goals"))) = &goal; \
		goal.count += !!(condition);                                                     \
	} while (0)

struct goal {
	const char *what;
	unsigned long count;
};

#endif
