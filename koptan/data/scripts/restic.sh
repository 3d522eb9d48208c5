# Writes and reads a namespace's store, after reach.sh. Usage: restic.sh FUNCTION [ARGUMENT...]
# A snapshot's host is the task that made it, such as database/shop.

create_unused() {
  create
  copies=$(restic --no-lock list --quiet snapshots)
  [ -z "$copies" ] || fail "it has the copies of another namespace, or of a lost cluster." \
    "Name another folder, or go on from them with \`koptan backup restore --recovery-file FILE\`"
}

list() {
  must --no-lock snapshots --json
}

# A repository that is made with its first copy may not be there.
list_if_made() {
  watched --no-lock snapshots --json && return
  [ "$code" = 10 ] || explain
  echo "[]"
}

list_log() {
  use_log "$1" "$2"
  list_if_made
}

# save TASK [OPTION or PATH...]: copies /work too. /tmp/left-out is as for backup.sh.
save() {
  task=$1
  shift
  [ ! -e /tmp/began ] || set -- --time="$(cat /tmp/began)" "$@"
  keep --host="$task" "$@" /work
  echo "$report" | sed -n 's/^Added to the repository: /added /p' >/dev/termination-log
  [ ! -e /tmp/left-out ] || sed -n 's/^./left out: &/p' /tmp/left-out >>/dev/termination-log
}

# save_in_cluster DAYS TASK...: the repository lies on a claim, and only this task writes to it.
# With empty DAYS, it deletes nothing.
save_in_cluster() {
  days=$1
  shift
  umask 007
  create
  # restic follows this file's mode, and the next Job may run as another user of the group.
  chmod g+rw "$store/config" 2>/dev/null || true
  must unlock --quiet --remove-all
  # First, or a full claim would stay full. The newest copy always stays.
  [ -z "$days" ] || thin --group-by=host --keep-within="${days}d" --prune
  save "$@"
  must check --quiet --read-data-subset=10%
}

fetch() {
  must --no-lock dump "$own" --host="$1" --target="$2" latest "$2"
}

# fetch_log WRITER DATABASE SNAPSHOT BASE [OPTION]: makes /archive as archive.sh had it.
fetch_log() {
  use_log "$1" "$2"
  snapshot=$3 base=$4
  shift 4
  must restore --quiet "$@" --target="/archive/${base%/*}" "$snapshot" --host=log
  must restore --quiet "$@" --target="/archive/$base" latest --host=base --tag="base=$base"
}

fetch_newest_log() {
  use_log "$KOPTAN_WRITER" "$1"
  newest=$(must --no-lock snapshots --json --host=log latest)
  snapshot=$(echo "$newest" | sed 's/.*"id":"\([0-9a-f]*\)".*/\1/')
  base=$(echo "$newest" | grep -o 'base=[^"]*' | sort | tail -n 1)
  fetch_log "$KOPTAN_WRITER" "$1" "$snapshot" "${base#base=}" --retry-lock=10m
}

restore_volume() {
  # Each connection holds a whole pack in memory.
  export GOGC=50
  must --no-lock restore --quiet --option=s3.connections=2 --delete --exclude=/lost+found \
    --target=/volume "$1:/volume"
  must --no-lock restore --quiet --target=/volume "$1:/work/sqlite"
  sync
}

check() {
  must unlock --quiet
  must check --quiet --retry-lock=10m --read-data-subset=10%
}

# drop_log WRITER DATABASE
drop_log() {
  use_log "$1" "$2"
  if briefly --no-lock cat config; then
    must unlock --quiet
    must forget --quiet --unsafe-allow-remove-all --tag="namespace=$KOPTAN_NAMESPACE" --prune
  fi
  RESTIC_REPOSITORY=$store
}

# The writer that this one was restored from may still be at work. Once it has been silent for
# DAYS, only its last copy of each task stays.
retire_earlier_writer() {
  theirs=--tag=namespace=$KOPTAN_NAMESPACE,writer=$KOPTAN_CONTINUES
  listed=$(must --no-lock snapshots --json --latest=1 "$theirs")
  last=$(echo "$listed" | grep -o '"time":"[0-9-]*' | tr -cd '0-9\n' | sort | tail -n 1)
  silence=$(date -d "@$(($(date +%s) - $1 * 86400))" +%Y%m%d)
  [ -n "$last" ] && [ "$last" -lt "$silence" ] || return 0
  must forget --quiet --retry-lock=10m "$theirs" --group-by=host --keep-last=1
  for name in $(echo "$listed" | grep -o '"hostname":"database/[^"]*' | cut -d/ -f2); do
    drop_log "$KOPTAN_CONTINUES" "$name"
  done
}

# tidy DAYS [GONE...]. Days count back from a task's own newest copy, so one that keeps failing
# loses nothing. For the tasks that are long gone, they count from the newest copy of the objects.
tidy() {
  days=$1
  shift
  must unlock --quiet
  thin --group-by=host --keep-within="${days}d"
  for task in "$@"; do
    thin --group-by= --keep-within="${days}d" --host=objects --host="$task"
    case $task in database/*) drop_log "$KOPTAN_WRITER" "${task#*/}" ;; esac
  done
  [ -z "${KOPTAN_CONTINUES:-}" ] || retire_earlier_writer "$days"
  must prune --quiet --retry-lock=10m
}

"$@"
