#!/bin/sh
# Stands where the gate expects its own binary. Jobs go to the real one; what it would ask the GPU
# driver is answered from the files in devices/NODE/.
rig=${0%/*}

if [ "$1" = job ]; then
    /usr/bin/env > environment
    echo $$ > wrapper.pid
    echo "$2" >> "$rig/started"
    # The first to rename a hook runs it.
    if /bin/grep -q '"work":{"test"' "$2"; then
        for hook in "$rig"/hooks/*; do
            # shellcheck source=/dev/null
            /bin/mv "$hook" hook 2> /dev/null && { . ./hook; break; }
        done
    fi
    exec "$rig/stablehand" "$@"
fi

node=local
[ -e node ] && node=$(/bin/cat node)
health() { if [ -e "$rig/sick/$1" ]; then echo "$3"; else echo "$2"; fi; }

if [ "$1" = gpu-probe ] && [ -n "$2" ]; then
    health "$2" '{"Ok":null}' '{"Err":"a kernel gave a wrong answer"}'
    exit
fi

printf '{"devices":['
separator=
for device in "$rig/devices/$node"/*; do
    uuid=${device##*/}
    case $node,${CUDA_VISIBLE_DEVICES-$uuid}, in
        local,*"$uuid",* | n?,[0-9]*) ;;
        *) continue ;;
    esac
    read -r model driver < "$device" || continue
    healthy=false
    if [ "$1" = gpu ] || { [ -n "$STABLEHAND_CHECK_FIRST_GPU" ] && [ -z "$separator" ]; }; then
        healthy=$(health "$uuid" true 'false,"fault":"a kernel gave a wrong answer"')
    fi
    printf '%s{"name":"NVIDIA %s","uuid":"%s","sm":90,"memory":1,"driver":"%s","healthy":%s}' \
        "$separator" "$model" "$uuid" "$driver" "$healthy"
    separator=,
done
echo ']}'
