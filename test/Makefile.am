# SPDX-License-Identifier: BSD-3-Clause
SUBDIRS = . backend

EXTRA_DIST = lanes
