# SPDX-License-Identifier: BSD-3-Clause
#
# PINDOWN_PEERS
#
# Finds the caches that the benchmark compares with. Both are reached through headers that change
# between releases, or that a distribution may leave out.
AC_DEFUN([PINDOWN_PEERS], [
pindown_saved_CPPFLAGS=$CPPFLAGS pindown_saved_LIBS=$LIBS

have_ucx_peer=no
AS_IF([test "$have_ucx" = yes], [
	CPPFLAGS="$pindown_saved_CPPFLAGS $UCX_CFLAGS"
	AC_SUBST([UCX_PEER_LIBS], ["$($PKG_CONFIG --libs-only-L ucx) -lucs -lucm"])
	AC_CHECK_MEMBER([ucs_rcache_params_t.max_unreleased], [have_ucx_peer=yes], [],
		[#include <ucs/memory/rcache.h>])
	AC_CHECK_MEMBERS([ucs_rcache_params_t.alignment, ucs_rcache_ops_t.merge], [], [],
		[#include <ucs/memory/rcache.h>])])
AM_CONDITIONAL([HAVE_UCX_PEER], [test "$have_ucx_peer" = yes])

have_grdma_peer=no
AS_IF([test "$have_mpi" = yes], [
	AC_SUBST([GRDMA_PEER_CPPFLAGS], ["$(echo " $MPI_CFLAGS" | sed 's/ -I/ -isystem /g')"])
	AC_SUBST([GRDMA_PEER_LIBS], ["$($PKG_CONFIG --libs-only-L ompi-c) -lopen-pal"])
	CPPFLAGS="$pindown_saved_CPPFLAGS $GRDMA_PEER_CPPFLAGS" LIBS="$GRDMA_PEER_LIBS $LIBS"
	AC_MSG_CHECKING([whether a program can open Open MPI's rcache])
	AC_LINK_IFELSE([AC_LANG_PROGRAM([[
		#include <opal_config.h>
		#include <opal/mca/rcache/base/base.h>
		#include <opal/runtime/opal.h>
		#include <opal/runtime/opal_params.h>]],
		[[return opal_init(0, 0) || !mca_rcache_base_module_create("grdma", 0, 0);]])],
		[have_grdma_peer=yes])
	AC_MSG_RESULT([$have_grdma_peer])])
AM_CONDITIONAL([HAVE_GRDMA_PEER], [test "$have_grdma_peer" = yes])

CPPFLAGS=$pindown_saved_CPPFLAGS LIBS=$pindown_saved_LIBS
])
