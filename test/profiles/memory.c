// SPDX-License-Identifier: BSD-2-Clause
/* A profile's memory regions and windows. */
#include "model.h"

/* rxe checks an access against a window's region and not its range, so each bind gets its own. */
struct range {
	LIST_ENTRY(range) link;
	const struct ibv_mw *window;
	struct ibv_mr *region;
};

static LIST_HEAD(, range) ranges;

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				unsigned int access)
{
	struct ibv_mr *verbs = REAL(ibv_reg_mr_iova2)(pd, addr, length, iova, access);
	struct model_mr *mr;
	LOCKED();

	if (!verbs)
		return NULL;
	mr = model_alloc(sizeof(*mr));
	*mr = (struct model_mr){ .verbs = verbs, .access = access };
	LIST_INSERT_HEAD(&model.mrs, mr, link);
	model.pinned += length;
	return verbs;
}

struct ibv_mr *(ibv_reg_mr)(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, (unsigned int)access);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	LOCKED();
	struct model_mr *record = FIND(mrs, mr);
	const struct ibv_mr ended = *mr;
	const int error = REAL(ibv_dereg_mr)(mr);

	if (error)
		return error;
	model_key_ended(ended.lkey);
	model.pinned -= ended.length;
	LIST_REMOVE(record, link);
	free(record);
	return 0;
}

struct ibv_mw *model_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	LOCKED();

	if (profile->windows_working & (type == IBV_MW_TYPE_1 ? WINDOWS_1 : WINDOWS_2))
		return DRIVER(pd->context)->alloc_mw(pd, type);
	errno = EOPNOTSUPP;
	return NULL;
}

int model_prepare_bind(const struct ibv_mw *mw, struct ibv_mw_bind_info *info)
{
	struct range *range;

	if (behaves(WINDOWS_UP_TO_2_GIB) && info->length > 1ULL << 31)
		return EOPNOTSUPP;
	if (!info->length)
		return 0;
	if (!(FIND(mrs, info->mr)->access & IBV_ACCESS_MW_BIND))
		model_fail("a window is bound to a region that takes none");
	info->mr = REAL(ibv_reg_mr_iova2)(mw->pd, (void *)(uintptr_t)info->addr, info->length,
					  info->addr, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
	if (!info->mr)
		return errno;
	range = model_alloc(sizeof(*range));
	*range = (struct range){ .window = mw, .region = info->mr };
	LIST_INSERT_HEAD(&ranges, range, link);
	return 0;
}

int model_dealloc_mw(struct ibv_mw *mw)
{
	LOCKED();
	const int error = DRIVER(mw->context)->dealloc_mw(mw);
	struct range *next;

	for (struct range *range = LIST_FIRST(&ranges); range && !error; range = next) {
		next = LIST_NEXT(range, link);
		if (range->window == mw) {
			REAL(ibv_dereg_mr)(range->region);
			LIST_REMOVE(range, link);
			free(range);
		}
	}
	return error;
}
