/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "late_reader.h"
#include "random.h"

bool __real_descriptor_wait(int fd, int bell);
bool __wrap_descriptor_wait(int fd, int bell);

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_drowsy;

bool __wrap_descriptor_wait(int fd, int bell)
{
	bool goes_on = __real_descriptor_wait(fd, bell);

	if (is_drowsy && one_in(64))
		usleep(100);
	pthread_mutex_lock(&gate);
	pthread_mutex_unlock(&gate);
	return goes_on;
}

void reader_make_drowsy(void)
{
	is_drowsy = true;
}

void reader_hold(void)
{
	pthread_mutex_lock(&gate);
}

void reader_let_go(void)
{
	pthread_mutex_unlock(&gate);
}
