#!/usr/bin/env bash
# Asks the trial's gateway for a rehearsal, and prints its report. It needs only bash, which every sandbox has.
address=${REPRISE_GATEWAY#http://}
exec 3<>"/dev/tcp/${address%:*}/${address##*:}" || exit 2
printf 'POST /reprise/rehearse HTTP/1.0\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Length: 0\r\n\r\n' \
  "$address" "$REPRISE_TOKEN" >&3
read -r _ status _ <&3
while read -r line <&3 && [ "$line" != $'\r' ]; do :; done
cat <&3
[ "$status" = 200 ]
