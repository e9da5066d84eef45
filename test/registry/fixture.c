// SPDX-License-Identifier: BSD-2-Clause
/* What the tests of the registry share. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fixture.h"

atomic_int calls[TINY_MOMENTS];
void (*on_moment)(enum tiny_moment moment, const char *name);

void tiny_hook(enum tiny_moment moment, const char *name)
{
	calls[moment]++;
	if (on_moment)
		on_moment(moment, name);
}

static void set_up(void)
{
	/* A stream of its own, so that a sanitizer's report still reaches the real one. */
	stderr = fdopen(memfd_create("stderr", MFD_CLOEXEC), "w");
	ck_assert_ptr_nonnull(stderr);
	setenv("DAT_OVERRIDE", TEST_CONF, 1);
	unsetenv("DAT_DBG_TYPE");
	unsetenv("DAT_DBG_DEST");
}

TCase *case_with_fixture(const char *name)
{
	TCase *tc = tcase_create(name);

	tcase_add_checked_fixture(tc, set_up, NULL);
	return tc;
}

const char *all_messages(void)
{
	static char text[16384];

	fflush(stderr);
	memset(text, 0, sizeof(text));
	ck_assert_int_ge(pread(fileno(stderr), text, sizeof(text) - 1, 0), 0);
	/* Each line must end in a stamp, which is left out. */
	for (char *line = text, *end; (end = strchr(line, '\n'));) {
		char *stamp = memmem(line, (size_t)(end - line), " [host ", strlen(" [host "));

		ck_assert_msg(stamp && end[-1] == ']', "no stamp: %s", line);
		memmove(stamp, end, strlen(end) + 1);
		line = stamp + 1;
	}
	return text;
}

const char *messages(void)
{
	const char *end_of_first = strchr(all_messages(), '\n');

	ck_assert_ptr_nonnull(end_of_first);
	return end_of_first + 1;
}

DAT_RETURN try_open(const char *name, DAT_IA_HANDLE *ia)
{
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;

	return dat_ia_open((char *)name, 8, &async_evd, ia);
}

DAT_IA_HANDLE must_open(const char *name)
{
	DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
	const DAT_RETURN ret = try_open(name, &ia);

	ck_assert_msg(!ret, "opening %s gave %#x: %s", name, ret, all_messages());
	return ia;
}

void must_close(DAT_IA_HANDLE ia)
{
	ck_assert_uint_eq(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG), DAT_SUCCESS);
}

const char *params_of(DAT_IA_HANDLE ia)
{
	static _Thread_local DAT_IA_ATTR attr;

	ck_assert_uint_eq(dat_ia_query(ia, NULL, DAT_IA_FIELD_ALL, &attr, 0, NULL), DAT_SUCCESS);
	return attr.vendor_name;
}
