#!/bin/bash
# Builds the workspace with buildah, pushes the image, and reports its digest.
set -euo pipefail
shopt -s nullglob

PUSH_FAILED=75 # diagnosis.py knows this exit code
SCRATCH=/var/lib/containers
CACHE=/koptan/cache
RUN_TRUST=/run/koptan-trust
NO_OVERLAY="'overlay' is not|support overlay|overlay mount|/fuse-overlayfs"
mkdir -p "$SCRATCH"
work=$(mktemp -d "$SCRATCH/koptan.XXXXXX")
flags=()
image_flags=() # not for saving the cache

configure() {
    mkdir "$work/none"
    printf '%s' "$KOPTAN_REGISTRIES_CONF" >"$work/registries.conf"
    export BUILDAH_ISOLATION=chroot CONTAINERS_STORAGE_CONF=$work/storage.conf
    [[ ! -f /koptan/registry/auth.json ]] || export REGISTRY_AUTH_FILE=/koptan/registry/auth.json

    # Docker's format keeps SHELL and HEALTHCHECK. By default buildah raises the limits, and can't.
    flags+=(--format=docker)
    image_flags+=(--pull=newer --tag=localhost/app --file="$work/Dockerfile")
    flags+=(--ulimit="nofile=$(limit -n)" --ulimit="nproc=$(limit -u)")
    cp /koptan/dockerfile/Dockerfile "$work/Dockerfile"
    head -n "$KOPTAN_CACHED_LINES" "$work/Dockerfile" >"$work/Dockerfile.cached"
    local ignore=/koptan/dockerfile/.dockerignore name file
    [[ ! -s $ignore ]] || flags+=(--ignorefile="$ignore")
    [[ -z $KOPTAN_TARGET ]] || flags+=(--target="$KOPTAN_TARGET")
    [[ $KOPTAN_UNCACHED != true ]] || image_flags+=(--no-cache)
    if cache_would_go_stale "$work/Dockerfile"; then
        echo "A RUN step mounts another stage, which buildah before 1.44 caches wrongly; using no cache"
        image_flags+=(--no-cache)
        KOPTAN_CACHE_REPO=
    fi
    if expands_an_argument "$work/Dockerfile"; then
        # The name of an argument does count for the cache, so this one's follows their values.
        KOPTAN_FROM_LINES=$KOPTAN_STAGE_LINES tell_run_steps "koptan_$KOPTAN_ARGUMENTS_HASH=1"
    elif [[ -n ${KOPTAN_FROM_LINES:-} ]]; then
        tell_run_steps
    fi
    for name in "${!KOPTAN_ARG_@}"; do
        flags+=(--build-arg="${name#KOPTAN_ARG_}=${!name}")
    done
    for name in "${!KOPTAN_LABEL_@}"; do
        image_flags+=(--label="${!name}")
    done
    for file in /koptan/secrets/*; do
        flags+=(--secret="id=${file##*/},src=$file")
    done
}

# This container's own limit, but not so high that a tool which closes every descriptor hangs.
limit() {
    local hard most=1048576
    hard=$(ulimit -H "$1")
    [[ $hard != unlimited && $hard -le $most ]] || hard=$most
    echo "$hard:$hard"
}

# Of the authorities, the package mirrors and any given arguments.
# An ARG reaches each RUN of its stage, stays out of the image's variables, and yields to an ENV.
# A file mounted over the image's own trust store would break update-ca-certificates.
tell_run_steps() {
    local name line names=("$@") edits=()
    for name in ${KOPTAN_CA_VARIABLES:+$KOPTAN_CA_VARIABLES DENO_CERT HEX_CACERTS_PATH}; do
        names+=("$name")
        flags+=(--build-arg="$name=$RUN_TRUST/bundle.pem")
    done
    [[ -z ${KOPTAN_CA_VARIABLES:-} ]] || flags+=(--volume="/koptan/trust:$RUN_TRUST:ro")
    for name in "${!KOPTAN_MIRROR_@}"; do
        names+=("${name#KOPTAN_MIRROR_}")
        flags+=(--build-arg="${name#KOPTAN_MIRROR_}=${!name}")
    done
    for line in $KOPTAN_FROM_LINES; do
        edits+=(-e "${line}a ARG ${names[*]}")
    done
    sed -i "${edits[@]}" "$work/Dockerfile"
    sed -i "${edits[@]}" "$work/Dockerfile.cached"
}

# buildah with only our registry settings: the image's own would give short names other meanings.
tool() {
    buildah --registries-conf="$work/registries.conf" --registries-conf-dir="$work/none" "$@"
}

use_storage() {
    local home=$1 driver=$2
    mkdir -p "$home/tmp"
    # RUN --mount=type=cache lives under the first, and the record of pushed layers in the second.
    export TMPDIR=$home/tmp XDG_DATA_HOME=$home/data
    cat >"$CONTAINERS_STORAGE_CONF" <<END
[storage]
driver = "$driver"
graphroot = "$home/$driver"
rootless_storage_path = "$home/$driver"
runroot = "$(mktemp -d "$work/run.XXXXXX")"
[storage.options.overlay]
skip_mount_home = "true"
END
}

build() {
    tool build "${flags[@]}" "${image_flags[@]}" "$@" "$KOPTAN_SOURCE_DIR" 2>&1 </dev/null |
        tee "$work/log"
}

failed_with() {
    grep -Eq "^Error: .*($1)" "$work/log"
}

# Builds in the storage under $1, with any further flags, and works around what the node lacks.
build_in() {
    local home=$1 driver=overlay
    shift
    [[ ! -d $home/vfs ]] || driver=vfs
    [[ -z ${KOPTAN_RECIPE:-}${KOPTAN_CACHE_REPO:-} ]] || set -- "$@" --layers
    [[ -z ${KOPTAN_CACHE_REPO:-} ]] || set -- "$@" --cache-from="$KOPTAN_CACHE_REPO"
    use_storage "$home" $driver
    if build "$@"; then return; fi
    if [[ $driver == overlay ]] && failed_with "$NO_OVERLAY"; then
        echo "Overlay storage does not work on this node; using the slower vfs"
        use_storage "$home" vfs
        if build "$@"; then return; fi
    fi
    report_hindrances "$work/log"
    return 1
}

# Whether the last build ran a RUN step that the cache should have served.
has_run_a_step() {
    local step='^(\[[0-9/]+\] )?STEP [0-9/]+: RUN' steps hits
    steps=$(grep -aEic "$step" "$work/log") || return
    hits=$(grep -aEi -A1 "$step" "$work/log" | grep -aEc '^--> (Using cache|Cache pulled)') || true
    ((steps - KOPTAN_LATER_RUNS > hits))
}

# buildah saves an entry for every instruction that it passes, however cheap. So this passes, from
# local storage, only those that a later commit can use.
save_cache() {
    [[ -n ${KOPTAN_CACHE_REPO:-} ]] && has_run_a_step || return 0
    echo "Saving the layer cache"
    tool build "${flags[@]}" --quiet --layers --pull=missing --file="$work/Dockerfile.cached" \
        --cache-to="$KOPTAN_CACHE_REPO" "$KOPTAN_SOURCE_DIR" >/dev/null </dev/null ||
        echo "The registry does not take $KOPTAN_CACHE_REPO; the cache is not saved"
}

push_as() {
    tool push --quiet --digestfile="$work/digest" localhost/app "docker://$1"
}

# The commit's tag moves with its next build, and registries delete an image that has no tag.
push_with_lasting_tag() {
    local digest
    digest=$(<"$work/digest")
    push_as "$KOPTAN_IMAGE-${digest:7:12}"
}

push() {
    describe_image "$(mktemp -d "$work/describe.XXXXXX")" >"$work/facts" &
    local describing=$! code=0
    push_as "$KOPTAN_IMAGE" && push_with_lasting_tag || code=$?
    wait $describing || echo "Could not look into the image for its user and shell"
    return $code
}

empty_cache() {
    rm -rf "${CACHE:?}/storage"
}

too_large() {
    local used
    used=$(du -sk "$CACHE/storage" 2>/dev/null | cut -f1)
    ((${used:-0} * 100 > KOPTAN_CACHE_KIB * 70))
}

build_on_volume() {
    local home=$CACHE/storage
    mkdir -p "$home/records" || return
    # As root, buildah notes here which layers the registry has. Without that, each push packs all.
    ln -s "$home/records" "$SCRATCH/cache"
    # Measured beside the build, which it would otherwise delay.
    too_large &
    local measuring=$!
    if [[ -e $home/busy ]]; then
        # The last build was killed, and left its containers and downloads.
        use_storage "$home" "$([[ -d $home/vfs ]] && echo vfs || echo overlay)"
        tool rm --all >/dev/null && rm -rf "$home"/tmp/{buildah[0-9],container_images_}*
    fi
    touch "$home/busy" || return
    if [[ -e $home/filled ]]; then
        KOPTAN_CACHE_REPO='' build_in "$home" --layers || return
    else
        build_in "$home" --layers || return
    fi
    push || return
    [[ -e $home/filled ]] || save_cache
    mv "$home/busy" "$home/filled"
    if wait $measuring; then
        echo "Pruning the cache volume"
        if ! tool rmi --prune >/dev/null || too_large; then empty_cache; fi
    fi
    return 0
}

# A link in the repository, or a plugin, could point the context at this step's credentials.
if [[ $(realpath "$KOPTAN_SOURCE_DIR")/ != /workspace/* || ! -d $KOPTAN_SOURCE_DIR ]]; then
    echo "build.contextDir is not a folder inside the repository" >&2
    exit 1
fi
if [[ -n ${KOPTAN_SUMMED_DIR:-} ]] &&
    [[ $(sum_of_folder "$KOPTAN_SUMMED_DIR") != "$(</koptan/trust/source.sum)" ]]; then
    # Then the image holds more than its commit, and no later one can start from it.
    KOPTAN_RECIPE='' KOPTAN_NOTE="a check has changed the source"
elif [[ $KOPTAN_ONLY_CHECKS == true ]]; then
    echo "Only copied files changed: the operator replaces their layer"
    echo "only checked" >/dev/termination-log # result.py knows these words
    exit 0
fi
[[ -z $KOPTAN_NOTE ]] || printf 'No fast path: %s\n' "$KOPTAN_NOTE"
configure

if [[ -z ${KOPTAN_CACHE_KIB:-} ]] || ! build_on_volume; then
    # Only a second try without the volume tells damaged storage from a broken commit.
    [[ -z ${KOPTAN_CACHE_KIB:-} ]] || echo "Trying again without the cache volume"
    [[ ! -L $SCRATCH/cache ]] || rm "$SCRATCH/cache"
    build_in "$SCRATCH"
    push || exit $PUSH_FAILED
    save_cache
    if [[ -n ${KOPTAN_CACHE_KIB:-} ]]; then
        echo "The cache volume was damaged or full; emptying it"
        empty_cache || true
    fi
fi
echo "Pushed $KOPTAN_IMAGE@$(<"$work/digest")"
printf '%s\n' "$(<"$work/digest")" "$(<"$work/facts")" >/dev/termination-log
