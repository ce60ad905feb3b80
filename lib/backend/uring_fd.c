/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <fcntl.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "uring_fd.h"

/* Each change to the list is one store, so a child can walk it whoever held the lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ring_fd *_Atomic all;

static bool is_the_ring(const struct ring_fd *own, int number)
{
	struct stat status;

	return number >= 0 && !fstat(number, &status) && status.st_dev == own->device &&
	       status.st_ino == own->inode;
}

/* close() would be a cancellation point. */
static void close_number(int number)
{
	if (number >= 0)
		syscall(SYS_close, number);
}

/* A daemon with its standard streams closed will one day dup2() over them. */
static int duplicate(int programs)
{
	return fcntl(programs, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

/* Before Linux 5.16 all rings have one inode, which every eventfd has too. */
static bool has_own_inode(const struct ring_fd *own)
{
	int other = eventfd(0, EFD_CLOEXEC);
	bool differs = other >= 0 && !is_the_ring(own, other);

	close_number(other);
	return differs;
}

bool ring_fd_open(struct ring_fd *own, int programs)
{
	struct stat status;

	if (fstat(programs, &status))
		return false;
	own->device = status.st_dev;
	own->inode = status.st_ino;
	own->number = has_own_inode(own) ? duplicate(programs) : -1;
	if (own->number < 0)
		return false;
	pthread_mutex_lock(&lock);
	own->next = all;
	all = own;
	pthread_mutex_unlock(&lock);
	return true;
}

int ring_fd_get(struct ring_fd *own)
{
	int number = own->number;

	if (is_the_ring(own, number))
		return number;
	atomic_compare_exchange_strong(&own->number, &number, -1);
	return -1;
}

void ring_fd_renew(struct ring_fd *own, int programs)
{
	int closed = -1, number = own->number < 0 ? duplicate(programs) : -1;

	if (number >= 0 && !atomic_compare_exchange_strong(&own->number, &closed, number))
		close_number(number);
}

void ring_fd_close(struct ring_fd *own)
{
	struct ring_fd *_Atomic *link = &all;

	close_number(ring_fd_get(own));
	pthread_mutex_lock(&lock);
	while (*link != own)
		link = &(*link)->next;
	*link = own->next;
	pthread_mutex_unlock(&lock);
}

static void close_all_in_child(void)
{
	pthread_mutex_init(&lock, NULL);
	for (struct ring_fd *own = all; own; own = own->next) {
		close_number(ring_fd_get(own));
		own->number = -1;
	}
}

__attribute__((constructor)) static void prepare_for_fork(void)
{
	pthread_atfork(NULL, NULL, close_all_in_child);
}
