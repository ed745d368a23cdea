# The first process of a sandbox. It runs each line of its input, which starts a process in
# the background, reaps orphans, and ends with its input, which is when reprise does.
# Its arguments are the mounts in which the files of other users then go back to root, who is the host's user.
exec 8<&0 9>&1 2>/dev/null
trap : {1..16} {18..31} {34..64}
# Bash gives up when it cannot fork. It then starts over, and the host does not hear "started".
trap 'exec <&8 >&9; exec "$BASH" -pc "$BASH_EXECUTION_STRING" bash "$@"' EXIT
# Without job control, what runs in the background would ignore SIGINT.
set -m
unset "${!APPTAINER@}" "${!SINGULARITY@}" PS1 PROMPT_COMMAND
export HOME=/root
echo "reprise-ready $$"
while IFS= read -r request || { (($? > 128)) && request=; }; do
	[ -n "$request" ] || continue
	eval "$request"
	disown -a
	echo started
done
trap - EXIT
if (($#)); then
	kill -KILL -1
	chown -hR 0:0 -- "$@"
	chmod -R u+rwX -- "$@"
fi
