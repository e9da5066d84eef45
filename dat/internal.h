/* SPDX-License-Identifier: BSD-2-Clause */
/* What the parts of the registry share. */
#ifndef DAT_INTERNAL_H
#define DAT_INTERNAL_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>

#include "conf.h"
#include "private.h"

#define DAT_FAIL(type, subtype) (DAT_CLASS_ERROR | DAT_##type | DAT_##subtype)

/* log.c */

/* The bits of DAT_DBG_TYPE. */
enum dat_log_type {
	DAT_LOG_ERROR = 0x01,
	DAT_LOG_GENERAL = 0x02,
	DAT_LOG_CONF = 0x04,
	DAT_LOG_LIBRARIES = 0x08,
	DAT_LOG_PROVIDER_CALLS = 0x10,
	DAT_LOG_CONSUMER_CALLS = 0x20,
};

__attribute__((format(printf, 2, 3))) void dat_log(enum dat_log_type type, const char *format, ...);

/* lock.c: one lock guards all of the registry. It is never held across a call to a provider. */

/* Cancellation is off while it is held: dat_unlock() takes what dat_lock() returned. */
int dat_lock(void);
void dat_unlock(int cancel_state);
void dat_wait_for_change(void);
void dat_announce_change(void);

/* entries.c: the adapters that can be opened */

enum dat_entry_state {
	DAT_ENTRY_IDLE,
	DAT_ENTRY_STARTING, /* in the provider's init */
	DAT_ENTRY_READY,
	DAT_ENTRY_STOPPING, /* in the provider's fini */
};

/* A name's place in the listing. Found ports come after the first two of these. */
enum dat_rank {
	DAT_RANK_PORT,	/* the first line for a usable port */
	DAT_RANK_CMA,	/* its first for librdmacm, if that was a stock line for scm or ucm */
	DAT_RANK_OTHER, /* not an RDMA port of ours */
	DAT_RANK_ABSENT,
	DAT_RANK_ALIAS, /* a further line for a usable port */
	DAT_RANK_HIDDEN,
};

struct dat_library {
	void *handle;
	DAT_PROVIDER_INIT_FUNC init;
	DAT_PROVIDER_FINI_FUNC fini;
};

struct dat_entry {
	/* Constant. */
	DAT_PROVIDER_INFO info;
	char *origin;  /* FILE:LINE, for messages */
	char *library; /* null for a provider that the program itself registered */
	char *ia_params;
	bool is_default;
	bool built_in;
	bool from_compat;	  /* from compat-dapl's own file, which 2.0 programs do not see */
	struct dat_entry *leader; /* the first with this info; null if nondefault or built in */

	/* Under the lock. */
	struct dat_entry *next;
	enum dat_rank rank; /* of a leader, in the latest listing */
	enum dat_entry_state state;
	struct dat_library loaded;
	const DAT_PROVIDER *table; /* constant while there are users */
	unsigned int users;
	bool proven; /* it has opened an IA since it started */
};

/* Reads the files of this API if need be. Until the release, no entry is freed. */
void dat_entries_hold(enum dat_api api);
void dat_entries_release(void);
/* Under the lock. */
struct dat_entry *dat_entries_first(void);
struct dat_entry *dat_entries_add(const struct dat_conf_entry *conf, const char *source);
/* With a hold. Says where the entries came from. */
const char *dat_entries_source(void);
/* With a hold. Did they come from a file of the job's own, through DAT_OVERRIDE? */
bool dat_entries_are_private(void);

/* Is it a line of dat.conf for this version of the API? */
bool dat_entry_is_line(const struct dat_entry *entry, enum dat_api api);
bool dat_info_equal(const DAT_PROVIDER_INFO *a, const DAT_PROVIDER_INFO *b);
/* DAT_NO_SUBTYPE if the entry can serve the request; otherwise why not. */
DAT_RETURN_SUBTYPE dat_entry_mismatch(const struct dat_entry *entry,
				      const DAT_PROVIDER_INFO *request);

/* builtin.c */

struct dat_ports;

/* Threadsafe, which serves every request. A name of 2.0 serves a 1.2 program too. */
DAT_PROVIDER_INFO dat_builtin_info(const char *name, enum dat_api caller);
/* Says why, if it fails. */
bool dat_builtin_scan(struct dat_ports *ports);
/* With a hold. Looks at the ports as they are now. Succeeds with null if none has this name. */
DAT_RETURN dat_builtin_find(const char *name, enum dat_api caller, struct dat_entry **entry);

/* library.c */

bool dat_library_open(const struct dat_entry *entry, struct dat_library *library);
/* The program has listed the entries, and may now try them all. */
void dat_library_expect_sweep(void);

/* provider.c: a provider runs while its entry has users */

/* Becomes a user of the entry, or of one with its name that already serves such requests. */
struct dat_entry *dat_provider_get(struct dat_entry *entry, const DAT_PROVIDER_INFO *request);
void dat_provider_put(struct dat_entry *entry);
/* Under the lock, in the child of a fork. */
void dat_provider_after_fork(void);
DAT_RETURN dat_add_provider_v1(const DAT_PROVIDER *provider, const DAT_PROVIDER_INFO *info);

/* handles.c: the open IAs */

/* No object lies below this address, so these values are free to be IA handles. */
#define DAT_HANDLE_LIMIT 65536

static inline bool dat_is_small(DAT_HANDLE handle)
{
	return (uintptr_t)handle < DAT_HANDLE_LIMIT;
}

enum dat_ia_kind {
	DAT_IA_FULL,
	DAT_IA_QUERY_ONLY, /* its handle is the provider's pointer */
};

struct dat_ia {
	struct dat_ia *next;
	uintptr_t number;     /* 0 if it is only for a query */
	DAT_IA_HANDLE object; /* the provider's pointer; null until it is open */
	struct dat_entry *entry;
	bool closing;
};

/* Reserved before the provider is asked, so that nothing can fail after it has said yes. */
struct dat_ia *dat_ia_reserve(enum dat_ia_kind kind);
DAT_IA_HANDLE dat_ia_publish(struct dat_ia *ia, struct dat_entry *entry, DAT_IA_HANDLE object);
/* Gives the IA to one closer, who then calls dat_ia_unclaim() or dat_ia_delete(). */
struct dat_ia *dat_ia_claim(DAT_IA_HANDLE handle, enum dat_ia_kind kind);
void dat_ia_unclaim(struct dat_ia *ia);
void dat_ia_delete(struct dat_ia *ia);
/* Converts *handle to the provider's pointer, and keeps the provider until dat_provider_put(). */
struct dat_entry *dat_ia_resolve(DAT_IA_HANDLE *handle);

/* listing.c */

DAT_RETURN dat_list_providers_v1(DAT_COUNT max, DAT_COUNT *count, DAT_PROVIDER_INFO *list[]);

/* ia.c */

DAT_RETURN dat_ia_open_v1(DAT_NAME_PTR name, DAT_COUNT async_qlen, DAT_EVD_HANDLE *async_evd,
			  DAT_IA_HANDLE *ia, DAT_UINT32 major, DAT_UINT32 minor,
			  DAT_BOOLEAN thread_safe);
/* The two extension operations that open and close. */
DAT_RETURN dat_ia_open_query(va_list *args);
DAT_RETURN dat_ia_close_query(DAT_IA_HANDLE handle, va_list *args);

#endif
