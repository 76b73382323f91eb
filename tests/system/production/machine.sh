#!/bin/bash
# Usage: machine.sh FOLDER, as process 1 of new mount, network, host name, IPC and PID namespaces.
# Turns this machine into a throwaway Debian with nothing but loopback, and waits. Every change is lost with it.
# FOLDER becomes /srv/test. Its `dependencies` and `wheels` are links to folders, which stand in for PyPI.
set -euo pipefail
[[ $$ == 1 ]] || exit 125
here=$(dirname "$0")
exec 3<"$1" 4<"$1/dependencies" 5<"$1/wheels"
stand_in=$(<"$here/systemctl.py")
umask 022
hostname head
ip link set lo up

mount -t tmpfs -o mode=755 tmpfs /srv
mkdir /srv/{test,dependencies,wheels,borrowed}
mount --no-canonicalize --bind /proc/self/fd/3 /srv/test
mount --no-canonicalize --bind -o ro /proc/self/fd/4 /srv/dependencies
mount --no-canonicalize --bind -o ro /proc/self/fd/5 /srv/wheels
for folder in etc usr var; do
    mkdir -p /srv/layers/$folder/{upper,work}
    mount -t overlay overlay -o lowerdir=/$folder,upperdir=/srv/layers/$folder/upper,workdir=/srv/layers/$folder/work /$folder
done
for folder in /opt /run /root /tmp /dev/shm /var/lib/mysql /var/lib/redis /etc/systemd/system /etc/nginx/conf.d; do
    mount -t tmpfs -o mode="$(stat -c %a $folder)" tmpfs $folder
done
cd /
rm -f /etc/hosts /etc/pip.conf /etc/xdg/pip/pip.conf
echo 127.0.0.1 localhost head usage.example.org >/etc/hosts

# pip finds the dependencies installed, which saves half a minute each time. Celery it must install, for its program.
ln -s /srv/dependencies/* /srv/borrowed/
rm /srv/borrowed/celery*
echo 'import sys; sys.prefix.startswith("/opt/") and sys.path.append("/srv/borrowed")' >"$(echo /etc/python3.*/sitecustomize.py)"
printf '[global]\nno-index = true\nfind-links = /srv/wheels\n' >/etc/pip.conf

echo "$stand_in" >/usr/local/sbin/systemctl
chmod +x /usr/local/sbin/systemctl
mkdir -p /run/systemd/system /run/units
install -d -o mysql -g mysql /run/mysqld /var/lib/mysql
install -d -o redis -g redis /run/redis /var/lib/redis
# These make the tables quicker to create, and keep the server's threads from spinning on busy cores.
printf '%s\n' '[mysqld]' innodb_file_per_table=0 innodb_flush_log_at_trx_commit=0 innodb_use_native_aio=0 \
    innodb_sync_spin_loops=0 >/etc/mysql/mariadb.conf.d/99-quick.cnf
mariadb-install-db --user=mysql --skip-test-db >/dev/null
echo "The machine is up."
# While it waits, the shell also collects the services that have ended.
sleep infinity &
wait
