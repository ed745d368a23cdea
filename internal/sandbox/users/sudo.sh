#!/bin/sh
# Stands in for sudo in a sandbox whose only user is root. It keeps every variable, the proxy's included.
user=root shell= options=
while [ -n "$options" ] || [ $# -gt 0 ]; do
	if [ -z "$options" ]; then
		case $1 in
		--) shift; break ;;
		--user=*) user=${1#*=} ;;
		--user) options=u ;;
		--group | --prompt) options=g ;;
		--chdir=*) cd -- "${1#*=}" || exit 1 ;;
		--chdir) options=D ;;
		--login) options=i ;;
		--shell) options=s ;;
		--list) options=l ;;
		--version) options=V ;;
		--*) ;;
		-?*) options=${1#-} ;;
		[A-Za-z_]*=*) export "$1" ;;
		*) break ;;
		esac
		shift
		continue
	fi
	letter=${options%"${options#?}"} options=${options#?}
	case $letter in
	[ugpCDRTUrt])
		if [ -n "$options" ]; then value=$options options=; else value=$1; shift; fi
		case $letter in u) user=$value ;; D) cd -- "$value" || exit 1 ;; esac
		;;
	i) shell=-l; cd || exit 1 ;;
	s) shell=${shell:-+l} ;;
	l) echo "User root may run all commands."; exit ;;
	V) echo "reprise's stand-in for sudo"; exit ;;
	esac
done
case $user in root | '#0') ;; *) echo "sudo: this sandbox has one user, so the command runs as root and not as $user" >&2 ;; esac
if [ -n "$shell" ]; then
	[ $# = 0 ] || set -- -c 'exec "$@"' sudo "$@"
	[ "$shell" = +l ] || set -- -l "$@"
	exec bash "$@"
fi
[ $# = 0 ] || exec "$@"
