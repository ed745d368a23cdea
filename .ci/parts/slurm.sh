# A real Slurm for internal/job/slurm/slurmtest.
apt_install slurm-wlm munge tini hostname
