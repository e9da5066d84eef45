/* SPDX-License-Identifier: BSD-2-Clause */
/* Waits for an event or a byte, and notices meanwhile if the other end has gone. */
#ifndef DATPERF_AWAIT_H
#define DATPERF_AWAIT_H

#include <stdint.h>

#include <dat2/udat.h>

struct watch {
	DAT_EVD_HANDLE conn_evd; /* an event that nobody expects here ends the run */
	uint64_t timeout_ns;	 /* 0: none */
};

void await_polling(const struct watch *watch, DAT_EVD_HANDLE evd, DAT_EVENT *event);
void await_sleeping(const struct watch *watch, DAT_EVD_HANDLE evd, DAT_EVENT *event);
/* Returns the new value. Makes no DAT call in its first tenth of a second. */
uint8_t await_change(const struct watch *watch, const uint8_t *byte, uint8_t old);

void lost_peer(const char *cause) __attribute__((noreturn, cold));

#endif
