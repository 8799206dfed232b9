# Runs in the virtual machine of test_fresh_machine.py, which reads the lines that begin with "= ".
cgroups=/sys/fs/cgroup

layout() {
    echo "hands down [$(cat $cgroups/cgroup.subtree_control)], the lab's [$(cd $cgroups; find . -name 'mlconform*' | xargs)]"
}

try() {
    place=$1
    shift
    echo "= $place before: $(layout)"
    "$@"
    code=$?
    echo "= $place exit: $code"
    echo "= $place after: $(layout)"
    grep ' s: ' ~/.local/state/mlconform/lab/logs/cluster/keeper.log
    [ $code = 0 ] || tail -n 8 ~/.local/state/mlconform/lab/logs/cluster/node-1*.log
}

# The lab is up only once a pod has run.
run_a_pod() {
    .venv/bin/mlconform lab up --only storage --nodes 1 && .venv/bin/mlconform lab down
}

# As an engine makes a privileged one: it has its own cgroup as its root, and its processes are in that root.
container() {
    systemd-run --quiet --scope --property=Delegate="$2" \
        unshare --cgroup --mount bash "$0" "$1"
}

if [ $# = 0 ]; then
    echo "= cgroups: $(stat --file-system --format=%T $cgroups)"
    try machine ./run_all.sh C12
    container without-cpu "memory pids"
    container container yes
    exit
fi
umount --lazy $cgroups
mount -t cgroup2 cgroup2 $cgroups
try "$1" run_a_pod
echo "= $1's first process: $(cat /proc/$$/cgroup)"
