#!/bin/sh
# Runs in fresh namespaces. Lays out a small Debian system in memory, and boots systemd in it.
set -eu
mount -t tmpfs run /run
# The kernel refuses to mount a hierarchy right on top of itself.
mount -t tmpfs cover /sys/fs/cgroup
mount -t cgroup2 cgroup /sys/fs/cgroup
mkdir /run/root /run/upper /run/work
mount -t tmpfs -o mode=755 root /run/root
cd /run/root

mkdir -p usr etc/systemd/system opt var/log var/lib/dpkg/info var/lib/dpkg/updates
mount -t overlay -o lowerdir=/usr,upperdir=/run/upper,workdir=/run/work usr usr
for folder in bin sbin lib lib64; do ln -s "usr/$folder" "$folder"; done
cp /usr/share/base-passwd/passwd.master etc/passwd
cp /usr/share/base-passwd/group.master etc/group
# Without an id this would be a first boot, which enables every unit.
systemd-id128 new >etc/machine-id
dpkg-query --status libc6 libgcc-s1 >var/lib/dpkg/status
touch var/lib/dpkg/info/libc6:amd64.list var/lib/dpkg/info/libgcc-s1:amd64.list
echo 1 >var/lib/dpkg/info/format

# Container images forbid packages to start their services.
rm -f usr/sbin/policy-rc.d
# Of the early boot only the journal runs, so that nothing sets up the kernel that the host shares.
early=usr/lib/systemd/system/sysinit.target.wants
mount -t tmpfs early $early
ln -s ../systemd-journald.service $early/

SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1 exec systemd-nspawn --directory=/run/root --quiet \
    --register=no --keep-unit --private-network --link-journal=no --resolv-conf=off \
    --timezone=off --console=pipe --capability=CAP_BPF,CAP_PERFMON \
    --system-call-filter='bpf perf_event_open' --boot -- --unit=basic.target
