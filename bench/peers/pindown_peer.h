/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The way past the adapter, for what only pindown can do. */
#ifndef PINDOWN_PEER_H
#define PINDOWN_PEER_H

#include <pindown.h>

#include "peer.h"

#define PEER_ACCESS (PINDOWN_LOCAL_WRITE | PINDOWN_REMOTE_READ | PINDOWN_REMOTE_WRITE)

struct pindown_cache *peer_cache(struct peer *peer);

#endif
