/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* What is mapped at an address. */
#ifndef PINDOWN_OS_MAPS_H
#define PINDOWN_OS_MAPS_H

#include "os/descriptor.h"
#include "os/maps_text.h"

enum mapping_kind {
	MAPPING_ANONYMOUS, /* private, with no file that anyone could reach; hugetlb too */
	MAPPING_PROGRAM, /* the executable's initialised data */
	MAPPING_SHARED, /* shared memory, and every other file */
	MAPPING_RESERVED, /* anonymous and PROT_NONE */
	MAPPING_DEVICE,
};

struct mapping {
	struct range range;
	size_t page_size;
	enum mapping_kind kind;
};

/* The owner locks it, unless can_query is set. */
struct maps {
	struct descriptor *file; /* /proc/self/maps */
	int open_error;
	bool can_query; /* else a lookup probes, or parses the text */
	struct range program_data; /* .data and .bss */
	uint64_t program_inode;
	struct maps_entry recent_files[32]; /* spare a kernel without the query from that parse */
	unsigned int recent_count;
	uintptr_t few_lines_end; /* lower addresses come early in the text; 0 if it is short */
	size_t probe_hint;
};

/* Without /proc, open_error says why and every lookup fails. */
void maps_open(struct maps *maps);
void maps_close(struct maps *maps);

/* -ENOENT if nothing is mapped there; -EBADF if the program has closed our descriptor. */
int maps_find(struct maps *maps, uintptr_t addr, struct mapping *mapping);

/* Widens those ends of the range that lie in the mapping to its page size. */
void mapping_widen(const struct mapping *mapping, struct range *range);

/* The same for whatever is mapped at the range's ends, as far as that can be learnt. */
void maps_widen(struct maps *maps, struct range *range);

#endif
