#!/bin/bash
# Builds the workspace with buildah, pushes the image, and reports its digest.
# With KOPTAN_HANDOVER it has no login, and leaves the image in that folder for push.sh.
# shellcheck disable=SC2154  # buildah.sh sets $work
set -euo pipefail
shopt -s nullglob

PUSH_FAILED=75 # diagnosis.py knows this exit code
RUN_TRUST=/run/koptan-trust
set_up_buildah
flags=()
edits=() # of the Dockerfile, for sed

configure() {
    # Docker's format keeps SHELL and HEALTHCHECK. By default buildah raises the limits, and can't.
    flags+=(--format=docker --tag=localhost/app --file="$work/Dockerfile.edited")
    if [[ -d $PULLED ]]; then flags+=(--pull=missing); else flags+=(--pull=newer); fi
    flags+=(--ulimit="nofile=$(limit -n)" --ulimit="nproc=$(limit -u)")
    cp /koptan/dockerfile/Dockerfile "$work/Dockerfile"
    local ignore=/koptan/dockerfile/.dockerignore name file
    [[ ! -s $ignore ]] || flags+=(--ignorefile="$ignore")
    [[ -z $KOPTAN_TARGET ]] || flags+=(--target="$KOPTAN_TARGET")
    if cache_would_go_stale "$work/Dockerfile"; then
        echo "A RUN step mounts another stage, which buildah before 1.44 caches wrongly; using no cache"
        flags+=(--no-cache)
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
        flags+=(--label="${!name}")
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
    local name line names=("$@")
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
}

build() {
    while true; do
        sed -e '' "${edits[@]}" "$work/Dockerfile" >"$work/Dockerfile.edited"
        if tool build "${flags[@]}" "$@" "$KOPTAN_SOURCE_DIR" 2>&1 </dev/null | tee "$work/log"; then
            return 0
        fi
        mend_unknown_owner "$work/log" "$work/Dockerfile" || return
    done
}

push_as() {
    tool push --quiet --compression-level=1 --digestfile="$work/digest" localhost/app "docker://$1"
}

# The commit's tag moves with its next build, and registries delete an image that has no tag.
push_with_lasting_tag() {
    local digest
    digest=$(<"$work/digest")
    push_as "$KOPTAN_IMAGE-${digest:7:12}"
}

hand_over() {
    rm -rf "$KOPTAN_HANDOVER/image"
    tool push --quiet --disable-compression=false --compression-level=1 localhost/app \
        "dir:$KOPTAN_HANDOVER/image"
}

push() {
    {
        [[ $TMPDIR != "$CACHE"/* ]] || tool rm --all >/dev/null || true
        describe_image "$(mktemp -d "$work/describe.XXXXXX")" "$TMPDIR/facts" >"$work/facts"
    } &
    local describing=$! code=0
    if [[ -n ${KOPTAN_HANDOVER:-} ]]; then
        hand_over || code=$?
    else
        push_as "$KOPTAN_IMAGE" && push_with_lasting_tag || code=$?
    fi
    wait $describing || echo "Could not look into the image for its user and shell"
    return $code
}

build_on_volume() {
    local home=$CACHE/storage code=0
    [[ $KOPTAN_UNCACHED != true ]] || empty_volume || return
    mkdir -p "$home/records" && use_storage "$home" overlay || return
    # As root, buildah notes here which layers the registry has. Without that, each push packs all.
    ln -s "$home/records" "$SCRATCH/cache"
    # Measured beside the build, which it would otherwise delay.
    is_prune_due &
    local measuring=$!
    if [[ -e $home/busy ]]; then
        # The last build was killed, and left its containers and downloads.
        tool rm --all >/dev/null && rm -rf "$home"/tmp/{buildah[0-9],container_images_}*
    fi
    # Deleting the steps' containers takes seconds after an install, so that is done beside the push.
    touch "$home/busy" && build --layers --rm=false && push || code=$?
    if wait $measuring && ((code == 0)); then prune_volume "$work/log"; fi
    ((code != 0)) || rm -f "$home/busy"
    return $code
}

build_in_scratch() {
    use_storage "$SCRATCH" "$1"
    if [[ -d $PULLED ]]; then
        cp "$PULLED/layer-cache" "$work/loaded"
    elif [[ -n ${KOPTAN_CACHE_REPO:-} ]]; then
        load_cache >"$work/loaded"
    fi
    # The fast path needs a layer for each step too.
    if [[ -n $KOPTAN_RECIPE${KOPTAN_CACHE_REPO:-} ]]; then build --layers; else build; fi
}

build_without_volume() {
    local driver=overlay
    [[ ! -d $PULLED ]] || driver=$(<"$PULLED/driver")
    if build_in_scratch "$driver"; then return; fi
    if lacks_overlay; then
        echo "Overlay storage does not work on this node; using the slower vfs"
        if build_in_scratch vfs; then return; fi
    fi
    report_hindrances "$work/log"
    return 1
}

# Adds the line that result.py reads.
keep_layer_cache() {
    local images digest=$KOPTAN_CACHE_DIGEST
    images=$(lasting_images "$work/log")
    [[ -n $images ]] || return 0
    if [[ $images != "$(<"$work/loaded")" ]]; then
        echo "Saving the layer cache"
        local place=docker://$KOPTAN_CACHE_REPO:$KOPTAN_CACHE_TAG
        [[ -z ${KOPTAN_HANDOVER:-} ]] || place=dir:$KOPTAN_HANDOVER/layer-cache
        # shellcheck disable=SC2086  # one image in each word
        digest=$(save_cache "$work" "$place" $images) ||
            echo "The registry does not take $KOPTAN_CACHE_REPO; the cache is not saved"
        [[ -z ${KOPTAN_HANDOVER:-} ]] || return 0 # push.sh has the digest
    fi
    echo "cache $digest" >>"$work/facts"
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
    build_without_volume
    push || exit $PUSH_FAILED
    [[ -z ${KOPTAN_CACHE_REPO:-} ]] || keep_layer_cache
    if [[ -n ${KOPTAN_CACHE_KIB:-} ]]; then
        echo "The cache volume was damaged, full or unfit for overlay storage; emptying it"
        empty_volume || true
    fi
fi
if [[ -n ${KOPTAN_HANDOVER:-} ]]; then
    cat "$work/facts" >/dev/termination-log
else
    echo "Pushed $KOPTAN_IMAGE@$(<"$work/digest")"
    printf '%s\n' "$(<"$work/digest")" "$(<"$work/facts")" >/dev/termination-log
fi
