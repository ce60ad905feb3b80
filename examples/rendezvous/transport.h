/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* A rendezvous transport in the shape of an Open MPI BTL, over any wire. */
#ifndef TRANSPORT_H
#define TRANSPORT_H

#include "wire.h"

/* Returns when the buffer may be used again. */
void transport_send(struct endpoint *endpoint, void *buffer, size_t length);

/* Returns the length of the message. */
size_t transport_receive(struct endpoint *endpoint, void *buffer, size_t capacity);

#endif
