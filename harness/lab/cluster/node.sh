# A node's first process. It runs in fresh namespaces: no mount made here shows on the host.
# Arguments: busybox, the node's name, its folder, then pairs of a host folder and its name under /run/lab.
set -eu
busybox=$1 name=$2
cd "$3"
shift 3
for applet in hostname mkdir mount umount sleep; do
    eval "$applet() { \"\$busybox\" $applet \"\$@\"; }"
done
hostname "$name"

# The kubelet would set these for the whole machine. It is shown the values that it wants.
mask() {
    echo "$2" > "sysctl-${1##*/}"
    [ ! -e "/proc/sys/$1" ] || mount -o bind "sysctl-${1##*/}" "/proc/sys/$1"
}
mask vm/overcommit_memory 1
mask vm/panic_on_oom 0
mask kernel/panic 10
mask kernel/panic_on_oops 1
mask kernel/keys/root_maxkeys 1000000
mask kernel/keys/root_maxbytes 25000000

# containerd starts each pod's hosts file from this one, which a minimal system lacks.
if [ ! -e /etc/hosts ]; then
    mkdir etc
    mount -t tmpfs -o mode=755 tmpfs etc
    echo "127.0.0.1 localhost" > etc/hosts
    mount -t overlay -o lowerdir=etc:/etc overlay /etc
fi

# Nothing listens there, so an image pull fails at once.
echo "nameserver 127.0.0.1" > resolv.conf
[ ! -e /etc/resolv.conf ] || mount -o bind resolv.conf /etc/resolv.conf

# Mounted anew, the node's own cgroup is the root.
while read -r where kind options; do
    umount -l "$where"
    mount -t "$kind" -o "$options" "$kind" "$where"
done < cgroup-mounts

# The host's folders may lie under those that are about to be covered, so they are attached first.
mkdir run content
mount -t tmpfs -o mode=755 tmpfs run
mkdir -p run/lab/node
mount -o bind . run/lab/node
while [ $# -gt 0 ]; do
    mkdir "run/lab/$2"
    mount -o bind "$1" "run/lab/$2"
    shift 2
done
mount -o rbind run /run
busybox=/run/lab/system/bin/busybox
for folder in /var/lib /var/log; do
    mount -t tmpfs -o mode=755 tmpfs $folder
done
mkdir -p /var/lib/kubelet/plugins_registry /var/lib/containerd/io.containerd.content.v1.content
mount -o bind /run/lab/node/content /var/lib/containerd/io.containerd.content.v1.content
mount --make-rshared /

: > /run/lab/node/booted
# Waiting here also reaps the node's orphans.
while :; do sleep 2147483647; done
