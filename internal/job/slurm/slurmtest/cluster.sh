# Runs a command beside a Slurm cluster of two nodes with its files in a folder. It is the first
# process of namespaces of its own, so the cluster has no way to any network, and ends with it.
set -eu
dir=$1
shift
ip link set lo up
# Slurm resolves no address at all on a machine that has only loopback.
ip link add d0 type bridge
ip address add 10.99.0.1/32 dev d0
ip link set d0 up
hostname login
printf '127.0.0.1 localhost login n1 n2\n' >"$dir/hosts"
mount --bind "$dir/hosts" /etc/hosts

mkdir "$dir"/{state,n1,n2}
mungekey -c -k "$dir/key"
munged --force --key-file "$dir/key" --socket "$dir/munge" --pid-file "$dir/munge.pid" --log-file "$dir/munge.log" --seed-file "$dir/seed"
for i in 0 1; do ln -s /dev/null "$dir/gpu$i"; done
echo "NodeName=n[1-2] Name=gpu File=$dir/gpu[0-1]" >"$dir/gres.conf"
cat >"$dir/slurm.conf" <<END
ClusterName=test
SlurmctldHost=login
SlurmUser=root
AuthInfo=socket=$dir/munge,cred_expire=8
MpiDefault=none
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/%n
SlurmctldPidFile=$dir/controller.pid
SlurmdPidFile=$dir/%n.pid
SlurmctldLogFile=$dir/controller.log
SlurmdLogFile=$dir/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0,bf_interval=2
SlurmdTimeout=20
ReturnToService=2
MaxArraySize=4
GresTypes=gpu
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
NodeName=n1 NodeAddr=127.0.0.1 Port=17001 CPUs=8 RealMemory=32000 Gres=gpu:2
NodeName=n2 NodeAddr=127.0.0.1 Port=17002 CPUs=8 RealMemory=32000 Gres=gpu:2
PartitionName=main Nodes=ALL Default=YES MaxTime=2:00:00 State=UP
PartitionName=short Nodes=ALL MaxTime=1 State=UP
PartitionName=gpu Nodes=ALL State=UP
END
export SLURM_CONF=$dir/slurm.conf
slurmctld
# Each node has its own name and processes. Killing the one in NODE.machine is a power cut.
for node in n1 n2; do
	unshare --uts --pid --fork --kill-child --mount-proc tini -- sh -c "hostname $node; exec slurmd -D -N $node" </dev/null >/dev/null 2>&1 &
	echo $! >"$dir/$node.machine"
done
for _ in $(seq 600); do
	[ "$(sinfo --noheader --Node --partition=main --states=idle --responding 2>/dev/null | wc -l)" = 2 ] && exec "$@"
	sleep 0.2
done
tail "$dir"/*.log
exit 1
