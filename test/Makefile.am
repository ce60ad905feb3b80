# SPDX-License-Identifier: BSD-3-Clause
SUBDIRS = .

EXTRA_DIST = lanes
