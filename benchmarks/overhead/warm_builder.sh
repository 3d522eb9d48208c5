#!/bin/sh
# Runs in a Pod that stays: `fetch SHA` in its git container, then `build TAG` in buildah's.
# Both have the variables of Koptan's own containers.
set -eu
cd /workspace

fetch() {
    [ -d .git ] || git init --quiet
    git fetch --quiet --depth=1 "$KOPTAN_REPO" "$1"
    git checkout --quiet FETCH_HEAD
}

build() {
    home=/var/lib/containers
    export BUILDAH_ISOLATION=chroot
    export CONTAINERS_STORAGE_CONF=$home/storage.conf CONTAINERS_REGISTRIES_CONF=$home/registries.conf
    printf '%s' "$KOPTAN_REGISTRIES_CONF" >"$CONTAINERS_REGISTRIES_CONF"
    printf '%s\n' '[storage]' 'driver = "overlay"' "graphroot = \"$home/overlay\"" \
        "rootless_storage_path = \"$home/overlay\"" "runroot = \"$home/run\"" \
        '[storage.options.overlay]' 'skip_mount_home = "true"' >"$CONTAINERS_STORAGE_CONF"
    # By default buildah raises these limits, and can't.
    buildah build --quiet --layers --format=docker --tag=localhost/app \
        --ulimit=nofile=1024:1024 --ulimit=nproc=1024:1024 .
    buildah push --quiet --compression-level=1 --digestfile=$home/digest localhost/app \
        "docker://${KOPTAN_IMAGE%:*}:$1"
    cat $home/digest
}

"$@"
