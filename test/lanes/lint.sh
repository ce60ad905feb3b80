#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# The formatter and the linters, on every file of the checkout or on those named.

. "$(dirname "$0")/lane.bash"

# The flags that the nearest Makefile gives to any of its C files, one on each line.
preprocessor_flags() {
	# shellcheck disable=SC2016
	make -s --no-print-directory -C "$1" -o Makefile print-flags --eval 'print-flags: ; @printf "%s\n" \
		$(DEFS) $(DEFAULT_INCLUDES) $(foreach v,$(filter %_CPPFLAGS,$(.VARIABLES)),$($v)) \
		$(filter -I% -D%,$(foreach v,$(filter %_CFLAGS,$(.VARIABLES)),$($v)))'
}

tidy_one() {
	local directory flags report

	directory=$(dirname "$BUILD/$1")
	until [[ -f $directory/Makefile || $directory == "$BUILD" ]]; do
		directory=$(dirname "$directory")
	done
	mapfile -t flags < <(preprocessor_flags "$directory")
	# A few functions have more paths than the analyzer can follow, and take most of the time. The
	# short run gives up on each after a fifth of the usual number of steps.
	[[ $FULL ]] || flags+=(-Xclang -analyzer-config -Xclang max-nodes=45000)
	cd "$directory" || return
	report=$(clang-tidy --quiet "$SRC/$1" -- -std=gnu11 -Wno-macro-redefined "${flags[@]}" 2>&1) &&
		return
	# The analyzer's notes would bury the findings.
	grep -A 2 'error: ' <<<"$report" || echo "$report"
	return 1
}

tidy() {
	export -f preprocessor_flags tidy_one
	# shellcheck disable=SC2016
	printf '%s\0' "$@" | xargs -0 -n 1 -P "$(nproc)" bash -c 'tidy_one "$1"' tidy
}

if (($#)); then
	mapfile -t files < <(realpath --relative-to "$SRC" "$@")
elif [[ -e $SRC/.git ]]; then
	mapfile -t files < <(git -C "$SRC" ls-files --cached --others --exclude-standard)
else
	skip lint "not a git checkout"
	exit
fi
cd "$SRC" || exit

formatted=() tidied=() scripts=() python=()
for file in "${files[@]}"; do
	[[ -f $file ]] || continue
	case $file in
	kernel/*.c | *.h) formatted+=("$file") ;;
	*.c) formatted+=("$file") tidied+=("$file") ;;
	*.sh | *.bash) scripts+=("$file") ;;
	*.py) python+=("$file") ;;
	*)
		case $(head -c 80 "$file" | tr -d '\0' | head -n 1) in
		'#!'*python*) python+=("$file") ;;
		'#!'*sh | '#!'*'sh '*) scripts+=("$file") ;;
		esac
		;;
	esac
done

((${#formatted[@]} == 0)) || check clang-format clang-format --dry-run -Werror "${formatted[@]}"
((${#scripts[@]} == 0)) || check shellcheck shellcheck -x -P SCRIPTDIR "${scripts[@]}"
((${#python[@]} == 0)) ||
	check mypy mypy --strict --scripts-are-modules --cache-dir "$BUILD/mypy" "${python[@]}"
((${#tidied[@]} == 0)) || check clang-tidy tidy "${tidied[@]}"
