#!/bin/sh
# Runs `cargo test` with these arguments, then lists the tests that could not run here.
set -u
log=$(mktemp)
trap 'rm -f "$log" "$log.status"' EXIT

{ cargo test --no-fail-fast "$@" -- --nocapture 2>&1; echo $? >"$log.status"; } | tee "$log"
awk '/^test result:/ { passed += $4; failed += $6 }
     match($0, /SKIPPED.*/) { skips = skips "\n  " substr($0, RSTART); skipped++ }
     END { printf "\n%d passed, %d failed; %d skips%s\n", passed, failed, skipped, skips }' "$log"
exit "$(cat "$log.status")"
