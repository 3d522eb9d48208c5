#!/bin/bash
# Functions of build.sh: what the image says of itself, as the lines that result.py reads.
# shellcheck disable=SC2154  # buildah.sh sets $work

# Copies out whichever of the two files the image has. buildah keeps links inside the image.
extract_files() {
    local folder=$1
    mkdir -p "$folder/context"
    touch "$folder/context/.keep"
    printf '%s\n' "FROM scratch" "COPY .keep /" \
        "COPY --from=localhost/app --chown=0:0 --chmod=644 /etc/passw[d] /bin/s[h] /" \
        >"$folder/Dockerfile"
    tool build --quiet --pull=never --file="$folder/Dockerfile" --output="$folder/files" \
        "$folder/context" >"$folder/log" 2>&1 ||
        grep -Eq "no items matching glob|no such file" "$folder/log"
}

describe_files() {
    local folder=$1 user=${2%%:*} name id
    [[ -e $folder/sh ]] || echo "shell no"
    [[ -f $folder/passwd ]] || return 0
    while IFS=: read -r name _ id _ || [[ -n $name ]]; do
        if [[ $name == "$user" && $id =~ ^[0-9]{1,10}$ ]]; then
            echo "uid $id"
            break
        fi
    done <"$folder/passwd"
}

# For an image of several platforms, this is the digest of its index, as a registry gives it.
describe_bases() {
    local name digest names
    read -ra names <<<"${KOPTAN_BASES:-}"
    for name in "${names[@]}"; do
        digest=$(tool images --format='{{.Digest}}' "$name" 2>/dev/null) || continue
        echo "base $name ${digest%%$'\n'*}"
    done
}

# The fast path may start from this image, unless a base's triggers read files that it can't know.
describe_recipe() {
    local name names
    [[ -n ${KOPTAN_RECIPE:-} ]] || return 0
    read -ra names <<<"${KOPTAN_BASES:-}"
    for name in "${names[@]}"; do
        [[ $(tool inspect --type=image --format='{{len .Docker.Config.OnBuild}}' "$name") == 0 ]] ||
            return 0
    done
    echo "recipe $KOPTAN_RECIPE"
}

look_into_image() {
    local folder=$1 facts
    describe_recipe
    # shellcheck disable=SC2016  # a template of Go's
    local format='{{printf "%.100q" .OCIv1.Config.User}}
architecture {{printf "%.20s" .OCIv1.Architecture}}
ports {{range $port, $_ := .OCIv1.Config.ExposedPorts}}{{printf "%.12q " $port}}{{end}}'
    facts=$(tool inspect --type=image --format="$format" localhost/app) || return
    facts=${facts//\"/}
    echo "user ${facts:0:400}"
    extract_files "$folder" && describe_files "$folder/files" "${facts%%$'\n'*}"
}

# Whether a commit may bring /bin/sh, or take it away.
copies_the_system() {
    local place='"?/(usr/?)?(bin/?)?\.?"?[] ]*$'
    joined_lines "$1" | grep -Ei "^\s*(FROM\s.*\<scratch\>|(COPY|ADD)\s.*[ ,]$place)" >/dev/null
}

# Looking takes longer than the push. So the file $2 keeps the facts for the next build with this
# recipe and these bases, unless the user has a name, whose number any step may change.
describe_image() {
    local folder=$1 memory=$2 bases inputs facts=''
    bases=$(describe_bases)
    inputs="inputs $HOSTTYPE $KOPTAN_RECIPE ${bases//$'\n'/ }"
    [[ -z $bases ]] || echo "$bases"
    [[ ! -f $memory ]] || facts=$(<"$memory")
    if [[ -n $KOPTAN_RECIPE && $facts == *$'\n'"$inputs" ]]; then
        echo "${facts%$'\n'*}"
        return
    fi
    look_into_image "$folder" | tee "$folder/facts" || return
    if grep -Eqx 'user [0-9:]*' "$folder/facts" && ! copies_the_system "$work/Dockerfile"; then
        printf '%s\n' "$(<"$folder/facts")" "$inputs" >"$memory"
    fi
}
