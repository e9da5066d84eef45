/* SPDX-License-Identifier: BSD-2-Clause */
/* Meet the kernel's limit on the descriptors that a user has in flight. */
#ifndef TEST_IN_FLIGHT_H
#define TEST_IN_FLIGHT_H

/* Root is exempt from the limit. This also lowers it. */
void become_ordinary_user(void);
/* Put descriptors in flight until the kernel takes no more. Closing the result frees them. */
int fill_the_kernel(void);

#endif
