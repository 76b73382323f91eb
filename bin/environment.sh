# Sourced by the scripts beside it, after they have set $root to the checkout.

# make_venv FOLDER PIP_ARGUMENT...: creates the environment, and installs into it unless it is up to date.
make_venv() {
    local venv=$1 wanted python
    shift
    wanted=$(cat "$root"/requirements*.txt "$root/pyproject.toml" <(echo "$root $*") | cksum)
    if [ "$(cat "$venv/installed" 2>/dev/null)" = "$wanted" ]; then
        return
    fi
    if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
        for python in python3 python3.14 python3.13 python3.12 python3.11 ""; do
            if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
                break
            fi
        done
        if [ -z "$python" ]; then
            echo "hpcreport needs Python 3.11 or later, and there is none on PATH." >&2
            exit 1
        fi
        "$python" -m venv "$venv" >&2
    fi
    echo "Installing Python packages into $venv" >&2
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$@" >&2
    echo "$wanted" >"$venv/installed"
}

# Installs the servers, the browser and the Python packages that tests and benchmarks need, and any
# further Debian packages that are named.
set_up_development() {
    local missing=("$@") sudo=() program
    PATH=$PATH:/usr/sbin
    command -v mariadbd >/dev/null || missing+=(mariadb-server)
    command -v redis-server >/dev/null || missing+=(redis-server)
    command -v chromium >/dev/null || command -v chromium-browser >/dev/null || missing+=(chromium)
    command -v git >/dev/null || missing+=(git)
    command -v perl >/dev/null || missing+=(perl)
    command -v ip >/dev/null || missing+=(iproute2)
    command -v curl >/dev/null || missing+=(curl)
    [ -e /usr/share/zoneinfo/UTC ] || missing+=(tzdata)
    for program in slurmctld slurmd slurmdbd slurmrestd; do
        command -v "$program" >/dev/null || missing+=("$program")
    done
    command -v sacct >/dev/null || missing+=(slurm-client)
    command -v munged >/dev/null || missing+=(munge)
    compgen -G '/usr/lib/*/slurm-wlm/auth_jwt.so' >/dev/null || missing+=(slurm-wlm-jwt-plugin)
    compgen -G '/usr/lib/*/slurm-wlm/accounting_storage_mysql.so' >/dev/null || missing+=(slurm-wlm-mysql-plugin)
    command -v cc >/dev/null || missing+=(build-essential python3-dev python3-venv)
    pkg-config --exists libmariadb 2>/dev/null || missing+=(libmariadb-dev pkg-config)
    if [ ${#missing[@]} -gt 0 ]; then
        if ! command -v apt-get >/dev/null; then
            echo "Install your system's equivalents of these Debian packages: ${missing[*]}" >&2
            exit 1
        fi
        [ "$(id -u)" = 0 ] || sudo=(sudo)
        echo "Installing ${missing[*]}" >&2
        "${sudo[@]}" apt-get update -qq
        "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
            apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
    fi
    make_venv "$root/.venv" -r "$root/requirements.txt" -r "$root/requirements-dev.txt"
    PATH=$root/.venv/bin:$PATH
    # As an installation does. Where Python may not write bytecode, each start would compile the source.
    python -m compileall -q "$root/hpcreport" "$root/accounting" "$root/scheduler"
}

# Debian has MariaDB in place of MySQL, so that comes from conda-forge.
install_mysql() {
    [ ! -x "$root/.mysql84/bin/mysqld" ] || return 0
    if ! command -v micromamba >/dev/null; then
        echo "The tests need MySQL 8.4, which is installed with micromamba. Put micromamba on PATH." >&2
        exit 1
    fi
    echo "Installing MySQL 8.4 into $root/.mysql84" >&2
    micromamba create -q -y -p "$root/.mysql84" -c conda-forge 'mysql-server=8.4' >&2
}
