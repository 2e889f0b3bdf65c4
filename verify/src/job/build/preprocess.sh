#!/bin/sh
# ccache's preprocessing step, whose output it hashes. The arguments are the compiler's command.
set -eu

# Comments can decide a build, as `// fall through` does under -Werror.
[ "${1##*/}" = nvcc ] || exec "$@" -C

# nvcc preprocesses once for the host and once for each architecture, and -E shows one of these.
# Asked for dependencies, it makes them all.
output=/dev/stdout previous=
for word; do
    shift
    case $previous$word in
    -E) ;;
    -o) previous=-o ;;
    *) if [ "$previous" ]; then output=$word previous=; else set -- "$@" "$word"; fi ;;
    esac
done
passes=$(mktemp -d)
trap 'rm -r "$passes"' EXIT
"$@" -M --keep --keep-dir "$passes" >/dev/null
cat "$passes"/*.ii >"$output"
