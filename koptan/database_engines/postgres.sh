#!/bin/sh
# Runs, dumps and restores PostgreSQL. Usage: postgres.sh FUNCTION [ARGUMENT...]; see interface.py.
set -eu

alone() {
  # The setting keeps a failed statement, which may hold the password, out of the log.
  postgres --single -D "$1" -c exit_on_error=on -c log_min_error_statement=panic postgres >/dev/null
}

# Only a superuser may. Not with --single: pg_dump takes what that makes for built in, and omits it.
create_extensions() {
  pg_ctl start --silent --timeout=600 --options="-c listen_addresses="
  for extension in "$@"; do
    echo "CREATE EXTENSION IF NOT EXISTS $extension" | PGUSER=postgres sql template1
    # A server whose database was dropped must still start.
    echo "CREATE EXTENSION IF NOT EXISTS $extension" | PGUSER=postgres sql app || true
  done
  pg_ctl stop --silent --timeout=600
}

start() {
  # A Pod that was deleted by force may still be running, and two servers would corrupt the data.
  exec 9>/data/lock
  flock 9

  if [ ! -e "$PGDATA" ]; then
    # Renamed when it is whole, so that an interrupted first start leaves no half-made database.
    draft=$PGDATA.draft
    rm -rf "$draft"
    TZ=UTC initdb -D "$draft" --username=postgres --encoding=UTF8 --data-checksums \
      --auth-local=trust --auth-host=scram-sha-256 --no-instructions
    echo "host all all all scram-sha-256" >>"$draft/pg_hba.conf"
    printf '%s\n' "CREATE ROLE app LOGIN CREATEDB" "CREATE DATABASE app OWNER app" | alone "$draft"
    mv "$draft" "$PGDATA"
  fi

  # The kubelet may have opened the folder to the group, which PostgreSQL refuses.
  chmod 700 "$PGDATA"
  rm -f "$PGDATA/postmaster.pid"
  case $APP_PASSWORD in *[!A-Za-z0-9]*)
    echo "the password may hold only letters and digits" >&2
    exit 1
    ;;
  esac
  # A restore that was interrupted may have left connections off.
  printf '%s\n' "ALTER ROLE app PASSWORD '$APP_PASSWORD'" \
    "DO 'BEGIN IF to_regrole(''koptan_archive'') IS NULL THEN CREATE ROLE koptan_archive; END IF; END'" \
    "ALTER ROLE koptan_archive LOGIN REPLICATION PASSWORD '$APP_PASSWORD'" \
    "UPDATE pg_database SET datallowconn = true WHERE NOT (datallowconn OR datistemplate)" |
    alone "$PGDATA"
  # shellcheck disable=SC2086
  [ -z "${EXTENSIONS:-}" ] || create_extensions $EXTENSIONS
  archive="host replication koptan_archive all scram-sha-256"
  grep -qxF "$archive" "$PGDATA/pg_hba.conf" || echo "$archive" >>"$PGDATA/pg_hba.conf"

  # Apps that were written for a hosted database insist on TLS, and accept any certificate.
  # An admin's own image may lack openssl.
  if command -v openssl >/dev/null; then
    openssl req -x509 -config /dev/null -subj /CN=postgres -days 3650 -nodes \
      -newkey ec -pkeyopt ec_paramgen_curve:P-256 -keyout /tmp/tls.key -out /tmp/tls.crt
    set -- -c ssl=on -c ssl_cert_file=/tmp/tls.crt -c ssl_key_file=/tmp/tls.key "$@"
  fi
  exec postgres -c "listen_addresses=*" "$@"
}

# A name that is not plain is percent-encoded, so that it serves in a file's name and in a URI.
other_databases() {
  psql --no-psqlrc --dbname=app -At --set=ON_ERROR_STOP=1 <<'SQL'
SELECT CASE WHEN datname ~ '^[A-Za-z0-9_][A-Za-z0-9_-]*$' THEN datname
  ELSE regexp_replace(encode(convert_to(datname, 'UTF8'), 'hex'), '..', '%\&', 'g') END
FROM pg_database
WHERE datname NOT IN ('app', 'postgres', 'template0', 'template1') AND datname !~ '^koptan_re'
ORDER BY datname
SQL
}

dump_one() {
  pg_dump --dbname="postgresql:///$1" --format=custom --file="$2" --compress="$compression" &&
    pg_restore --file=/dev/null "$2"
}

# With several databases, FILE is a tar of their dumps, after the list of their names.
save() {
  export PGHOST="$1" PGUSER="${PGUSER:-app}"
  [ "${3:-}" = plain ] && compression=none || compression=gzip
  others=$(other_databases)
  dump_one app "$2"
  parts=$(mktemp -d) saved='' left=''
  for name in $others; do
    # One that the app may not read, or has just dropped, must not cost the rest their copy.
    if dump_one "$name" "$parts/$name"; then saved="$saved $name"; else left="$left, $name"; fi
  done
  echo "${left#, }" | cut -c -300 >/tmp/left-out
  if [ -n "$saved" ]; then
    mv "$2" "$parts/app"
    # shellcheck disable=SC2086
    printf '%s\n' app $saved >"$parts/databases.txt"
    # shellcheck disable=SC2086
    tar -cf "$2" -C "$parts" databases.txt app $saved
  fi
  rm -rf "$parts"
}

sql() {
  psql --no-psqlrc --quiet --set=ON_ERROR_STOP=1 --dbname="$1" >/dev/null
}

clean_up() {
  sql postgres <<'SQL'
UPDATE pg_database SET datallowconn = true WHERE NOT (datallowconn OR datistemplate);
SELECT format('DROP DATABASE %I WITH (FORCE)', datname) FROM pg_database
WHERE datname ~ '^koptan_re(stored|placed)' \gexec
DROP ROLE IF EXISTS koptan_restore;
SQL
}

# Loads the dump on standard input beside the database TAR_FILENAME. tar runs it for each file.
load=$(
  cat <<'SH'
set -eu
# An orphan falls to the server, as process 1, which takes any code but 0 and 1 for a crash.
trap '[ $? = 0 ] || exit 1' EXIT
[ "$TAR_FILENAME" != databases.txt ] || exec cat >"$LISTS/wanted"
echo "$TAR_FILENAME" >>"$LISTS/loaded"
draft=koptan_restored_$(wc -l <"$LISTS/loaded")
psql --no-psqlrc --quiet --dbname=postgres -c "CREATE DATABASE $draft OWNER app TEMPLATE template0"
# An index that is built in its rows' own transaction does not write each of their pages again.
case $(pg_restore --version) in *") 16."*) batches= ;; *) batches=--transaction-size=1000 ;; esac
pg_restore --dbname="$draft" --role=koptan_restore --exit-on-error $batches \
  --no-owner --no-privileges --no-tablespaces --no-subscriptions
psql --no-psqlrc --quiet --dbname="$draft" -c "REASSIGN OWNED BY koptan_restore TO app; ANALYZE"
cat >/dev/null
SH
)

load_all() {
  start=$(dd bs=1 count=5 2>/dev/null)
  if [ "$start" = datab ]; then
    # At a cut, tar leaves its command running. Reading the output waits for that too.
    _=$({ printf %s "$start" && cat; } | tar -xf - --to-command="$load")
  else
    echo app >"$LISTS/wanted"
    { printf %s "$start" && cat; } | TAR_FILENAME=app sh -c "$load"
  fi
  [ "$(cat "$LISTS/wanted")" = "$(cat "$LISTS/loaded")" ] || {
    echo "the dump is cut short" >&2
    exit 1
  }
}

# All of them in one transaction.
switch() {
  psql --no-psqlrc --quiet --set=ON_ERROR_STOP=1 --set=loaded="$(cat "$LISTS/loaded")" \
    --dbname=postgres >/dev/null <<'SQL'
CREATE TEMP TABLE loaded AS SELECT number, CASE WHEN file !~ '^%' THEN file
  ELSE convert_from(decode(replace(file, '%', ''), 'hex'), 'UTF8') END AS name
FROM string_to_table(:'loaded', E'\n') WITH ORDINALITY AS files (file, number);
SELECT format('ALTER DATABASE %I ALLOW_CONNECTIONS false', name)
FROM loaded JOIN pg_database ON datname = name \gexec
SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity JOIN loaded ON datname = name;
BEGIN;
SELECT format('ALTER DATABASE %I RENAME TO koptan_replaced_%s', name, number)
FROM loaded JOIN pg_database ON datname = name \gexec
SELECT format('ALTER DATABASE koptan_restored_%s RENAME TO %I', number, name) FROM loaded \gexec
COMMIT;
SQL
}

restore() {
  export PGUSER=postgres PGOPTIONS="-c client_min_messages=error"

  exec 9>"${TMPDIR:-/tmp}/koptan-restore.lock"
  flock -n 9 || {
    echo "another restore is running" >&2
    exit 1
  }

  clean_up
  LISTS=$(mktemp -d)
  export LISTS
  trap 'rm -rf "$LISTS"; clean_up' EXIT

  # Extensions need a superuser. It is a role of its own, so that all it made can go to the app.
  echo "CREATE ROLE koptan_restore SUPERUSER" | sql postgres
  load_all
  switch
}

"$@"
